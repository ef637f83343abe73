package history

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate sets disk space aside for a stretch of file, and leaves its size.
func allocate(file *os.File, offset, length int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, length)
}
