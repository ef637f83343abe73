package guard

import (
	"errors"
	"os"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/publish"
)

// readTries is how often ReadFile reads a file that keeps changing while it is read.
const readTries = 5

// ReadFile returns a file's content, with a Mark of exactly those bytes. It needs no Guard, so reading does not create
// a state folder.
func ReadFile(root *publish.Root, path string, limit int64) ([]byte, Mark, error) {
	if stat, err := root.Stat(path); err == nil && stat.Exists() && !stat.Mode.IsRegular() {
		return nil, history.State{}, publish.ErrNotRegular // merely opening a device can have side effects
	}
	file, err := root.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, history.State{}, err
	}
	defer file.Close()
	for try := 1; ; try++ {
		before, statErr := publish.Stat(file)
		content, err := publish.ReadAll(file, limit)
		after, _ := publish.Stat(file)
		if err = errors.Join(statErr, err); err != nil {
			return nil, history.State{}, err
		}
		// If the file is still changing at the last try, the mark gets the version from before the read. A write that
		// relies on it is then refused as stale, which is right.
		if before.Version == after.Version || try == readTries {
			return content, history.State{Version: before.Version, Hash: history.Sum(content), Mode: before.Mode}, nil
		}
	}
}
