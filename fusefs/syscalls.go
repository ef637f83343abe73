//go:build linux

package fusefs

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/publish"
)

// System calls on a descriptor, which may have been opened with O_PATH. Many calls reject such a descriptor, and are
// then made on its path in /proc/self/fd. That takes several times as long, so the frequent ones try the descriptor
// first.

func openNamed(root *publish.Root, path string, flags int) (int, error) {
	if flags != unix.O_PATH {
		flags |= unix.O_NONBLOCK // a pipe may have taken the file's place
	}
	return root.OpenFD(path, flags, 0)
}

func reopen(fd, flags int) (int, error) {
	return unix.Open(publish.FDPath(fd), flags|unix.O_CLOEXEC, 0)
}

func writeAt(fd int, data []byte, offset int64, appends, durable bool) (int, error) {
	flags := 0
	if appends {
		flags |= unix.RWF_APPEND
	}
	if durable {
		flags |= unix.RWF_DSYNC
	}
	return unix.Pwritev2(fd, [][]byte{data}, offset, flags)
}

// setNoAtime keeps reads of fd from updating the access time. The kernel allows that only to the file's owner, and a
// failure does no harm.
func setNoAtime(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NOATIME) }

func changeOwner(fd, uid, gid int) error { return unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH) }

func changeMode(fd int, mode uint32) error {
	if err := unix.Fchmod(fd, mode); !errors.Is(err, unix.EBADF) {
		return err
	}
	return unix.Chmod(publish.FDPath(fd), mode)
}

func changeTimes(fd int, times []unix.Timespec) error {
	// Before Linux 5.8, AT_EMPTY_PATH gives EINVAL here.
	if err := unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, publish.FDPath(fd), times, 0)
}

func getXattr(fd int, name string, into []byte) (int, error) {
	if size, err := unix.Fgetxattr(fd, name, into); !errors.Is(err, unix.EBADF) {
		return size, err
	}
	return unix.Getxattr(publish.FDPath(fd), name, into)
}

func listXattrs(fd int, into []byte) (int, error) {
	return unix.Listxattr(publish.FDPath(fd), into)
}

func setXattr(fd int, name string, value []byte, flags int) error {
	return unix.Setxattr(publish.FDPath(fd), name, value, flags)
}

func removeXattr(fd int, name string) error { return unix.Removexattr(publish.FDPath(fd), name) }
