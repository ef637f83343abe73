package publish

import (
	"errors"
	"os"

	"github.com/dshfs/dshfs/identity"
)

// Root is an open folder. Its methods take slash-separated relative paths and
// follow no symlink. On Unix nothing outside can be reached even by a race, and
// it keeps working when a filesystem is mounted over the folder.
type Root struct {
	handle
	// fault is set by tests. It is called before each disk step, and fails the step by returning an error.
	fault func(step) error
}

// ErrTooLarge is returned for a file that is over the caller's limit.
var ErrTooLarge = errors.New("file too large")

// Stat describes an open file.
func Stat(file *os.File) (identity.Stat, error) { return identity.StatFile(file) }
