//go:build unix

package publish

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Space returns the free and the total bytes of r's disk. Both are 0 if it does not say.
func (r *Root) Space() (free, total int64) {
	var disk unix.Statfs_t
	if err := unix.Fstatfs(r.fd, &disk); err != nil {
		return 0, 0
	}
	block := uint64(disk.Bsize)
	return int64(disk.Bavail * block), int64(disk.Blocks * block)
}

// Allocated returns the disk space that rel takes, which for a sparse file is less than its size.
func (r *Root) Allocated(rel string) int64 {
	var st syscall.Stat_t
	_ = r.Lstat(rel, &st) // a missing file takes none
	return st.Blocks * 512
}

// IsHole reports whether the bytes between two offsets are known to lie in a hole of a sparse file.
func IsHole(file *os.File, from, to int64) bool {
	data, err := file.Seek(from, unix.SEEK_DATA)
	return errors.Is(err, unix.ENXIO) || err == nil && data >= to
}
