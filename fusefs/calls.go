//go:build linux

package fusefs

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/publish"
)

// System calls on a descriptor, which may be referOnly.

const (
	// referOnly opens a file of any kind without access to it.
	referOnly = unix.O_PATH
	// linkReferent makes a link to a descriptor's path name the file that it refers to, even a symlink.
	linkReferent   = unix.AT_SYMLINK_FOLLOW
	renameExchange = unix.RENAME_EXCHANGE
	// flagExec is set by the kernel when it opens a program to run it.
	flagExec = 0x20
)

var (
	makeNode = unix.Mknodat
	renameAt = unix.Renameat2
)

func openNamed(root *publish.Root, path string, flags int) (int, error) {
	if flags != referOnly {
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

// spareAccessTime does nothing for a file of another user's.
func spareAccessTime(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NOATIME) }

func readLink(fd int, into []byte) (int, error) { return unix.Readlinkat(fd, "", into) }
func changeOwner(fd, uid, gid int) error        { return unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH) }

// The frequent calls try the descriptor first: its path takes several times as long.

func changeMode(fd int, mode uint32) error {
	if err := unix.Fchmod(fd, mode); !errors.Is(err, unix.EBADF) {
		return err
	}
	return unix.Chmod(publish.FDPath(fd), mode)
}

func changeTimes(fd int, times []unix.Timespec) error {
	if err := unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH); !errors.Is(err, unix.EINVAL) { // before Linux 5.8
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, publish.FDPath(fd), times, 0)
}

func getAttribute(fd int, name string, into []byte) (int, error) {
	if size, err := unix.Fgetxattr(fd, name, into); !errors.Is(err, unix.EBADF) {
		return size, err
	}
	return unix.Getxattr(publish.FDPath(fd), name, into)
}

func listAttributes(fd int, into []byte) (int, error) {
	return unix.Listxattr(publish.FDPath(fd), into)
}

func setAttribute(fd int, name string, value []byte, flags int) error {
	return unix.Setxattr(publish.FDPath(fd), name, value, flags)
}

func removeAttribute(fd int, name string) error { return unix.Removexattr(publish.FDPath(fd), name) }
