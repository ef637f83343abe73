//go:build unix

package identity

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestKeyIsStableAcrossCreation(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	must(t, os.MkdirAll(dir+"/real/sub", 0o755))
	must(t, os.Symlink("real/sub", dir+"/link"))
	must(t, os.Symlink("nowhere", dir+"/dangling"))
	want := Target{Display: dir + "/link/a/b/f", Key: dir + "/real/sub/a/b/f"}
	for range 2 {
		if got, err := Resolve(dir, "link/a/./b/f"); got != want || err != nil {
			t.Fatalf("got %v, %v", got, err)
		}
		must(t, os.MkdirAll(dir+"/link/a/b", 0o755))
		must(t, os.WriteFile(want.Display, nil, 0o644))
	}
	for path, key := range map[string]string{"link/../x": "/real/x", "dangling": "/dangling", "link/": "/real/sub"} {
		if got, err := Resolve(dir, path); got.Key != dir+key || err != nil {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
	for path, want := range map[string]error{" ": ErrBlankPath, "link/a/b/f/g": syscall.ENOTDIR, "missing/../x": syscall.ENOENT} {
		if _, err := Resolve(dir, path); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", path, err, want)
		}
	}
}
