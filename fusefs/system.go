//go:build unix

package fusefs

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const fsType = "dshfs"

// ErrBusy is returned by Unmount while a process is using the mount.
var ErrBusy = errors.New("the mount is busy")

// User is a process that has to do with a mount.
type User struct {
	PID     int
	Program string
}

// IsMounted reports whether there is a dshfs mount, alive or dead, at a real path.
func IsMounted(mountpoint string) bool { return slices.Contains(Mountpoints(), mountpoint) }

// IsDead reports whether a mount's daemon is gone.
func IsDead(mountpoint string) bool {
	var st unix.Statfs_t
	err := unix.Statfs(mountpoint, &st)
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED) || errors.Is(err, unix.ENXIO)
}
