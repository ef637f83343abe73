package adapters

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// reminder is how long a failure that lasts goes unmentioned.
const reminder = 24 * time.Hour

// trouble is an empty file that says that a session's hook has failed, and has said so.
// It is in the user's cache, since the workspace may be what hangs.
type trouble string

func troubleOf(agent, session string) trouble {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	name := sha256.Sum256([]byte(agent + "\x00" + session))
	return trouble(filepath.Join(cache, "dshfs", "failed-hooks", fmt.Sprintf("%x", name[:12])))
}

func (t trouble) wasSaid() bool {
	info, err := os.Stat(string(t))
	return err == nil && time.Since(info.ModTime()) < reminder
}

func (t trouble) forget() { _ = os.Remove(string(t)) }

// remember also clears away the files of sessions long gone. If it fails, the warning is only repeated.
func (t trouble) remember() {
	dir := filepath.Dir(string(t))
	others, _ := os.ReadDir(dir)
	for _, entry := range others {
		if other := trouble(filepath.Join(dir, entry.Name())); !other.wasSaid() {
			other.forget()
		}
	}
	_ = os.MkdirAll(dir, 0o700)
	_ = os.WriteFile(string(t), nil, 0o600)
}
