package adapters

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// warnAgainAfter is how often a session is warned of a failure that lasts.
const warnAgainAfter = 24 * time.Hour

// failureMarker is the path of an empty file that records that a session's hook has failed, and has warned of it. It is
// in the user's cache folder, since the workspace may be what hangs.
type failureMarker string

func failureMarkerOf(agent, session string) failureMarker {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	name := sha256.Sum256([]byte(agent + "\x00" + session))
	return failureMarker(filepath.Join(cache, "dshfs", "failed-hooks", fmt.Sprintf("%x", name[:12])))
}

func (m failureMarker) isRecent() bool {
	info, err := os.Stat(string(m))
	return err == nil && time.Since(info.ModTime()) < warnAgainAfter
}

func (m failureMarker) remove() { _ = os.Remove(string(m)) }

// create makes the marker, and removes those of other sessions that have expired. Errors are ignored: without the
// marker, the warning is only repeated.
func (m failureMarker) create() {
	dir := filepath.Dir(string(m))
	others, _ := os.ReadDir(dir)
	for _, entry := range others {
		if other := failureMarker(filepath.Join(dir, entry.Name())); !other.isRecent() {
			other.remove()
		}
	}
	_ = os.MkdirAll(dir, 0o700)
	_ = os.WriteFile(string(m), nil, 0o600)
}
