package guard

import (
	"errors"
	"os"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/publish"
)

// readTries bounds the re-reading of a file that is being written in place.
const readTries = 5

// ReadFile returns a file's content with a mark of exactly those bytes. It
// needs no Guard, so reading leaves no state behind.
func ReadFile(root *publish.Root, path string, limit int64) ([]byte, Mark, error) {
	if stat, err := root.Stat(path); err == nil && stat.Exists() && !stat.Mode.IsRegular() {
		return nil, Mark{}, publish.ErrNotRegular // opening a device can have effects
	}
	file, err := root.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, Mark{}, err
	}
	defer file.Close()
	for try := 1; ; try++ {
		before, statErr := publish.Stat(file)
		content, err := publish.ReadAll(file, limit)
		after, _ := publish.Stat(file)
		if err = errors.Join(statErr, err); err != nil {
			return nil, Mark{}, err
		}
		// If it never holds still, the older version makes the next write stale, as it should be.
		if before.Version == after.Version || try == readTries {
			return content, Mark{Version: before.Version, Hash: history.Sum(content), Mode: before.Mode}, nil
		}
	}
}
