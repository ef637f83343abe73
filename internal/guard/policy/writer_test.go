package policy

import "testing"

func TestIsBackup(t *testing.T) {
	for name, want := range map[string]bool{
		"App.js~": true, "App.jz~": true, "d/App.js.bak": true, "App.jsX4kq.bck": true, "App.js___jb_old___": true,
		"App.jsx": false, "App.js": false, "App.js.map": false, "Other.js~": false, "": false,
	} {
		if IsBackup("d/App.js", name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}

func TestLockCovers(t *testing.T) {
	for file, want := range map[string]bool{"db": true, "db-wal": true, "db-shm": true, "db-journal": true, "db-config.yml": false, "d": false} {
		if LockCovers("db", file) != want {
			t.Errorf("%q: want %t", file, want)
		}
	}
}
