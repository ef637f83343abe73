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
	// Fault, if set, is called before each named disk step, and fails it by
	// returning an error. It is for tests.
	Fault func(step Step) error
}

// ErrTooLarge is returned for a file that is over the caller's limit.
var ErrTooLarge = errors.New("file too large")

// Stat describes an open file.
func Stat(file *os.File) (identity.Stat, error) { return identity.StatFile(file) }
