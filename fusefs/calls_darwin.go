package fusefs

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/publish"
)

// See calls_linux.go.

const (
	referOnly              = unix.O_EVTONLY | unix.O_SYMLINK
	linkReferent           = 0
	setOwnLock, getOwnLock = 90, 92 // F_OFD_SETLK and F_OFD_GETLK
	timeNow, timeOmit      = -1, -2 // UTIME_NOW and UTIME_OMIT
	renameExchange         = unix.RENAME_SWAP
	flagExec               = 0

	// kqueue needs a descriptor for every file, so the kernel's cache is kept short instead.
	watchesFolders = false
	bypassesCache  = false
)

var (
	syncData        = unix.Fsync
	changeOwner     = unix.Fchown
	changeMode      = unix.Fchmod
	getAttribute    = unix.Fgetxattr
	listAttributes  = unix.Flistxattr
	setAttribute    = unix.Fsetxattr
	removeAttribute = unix.Fremovexattr
)

func openNamed(root *publish.Root, path string, flags int) (fd int, err error) {
	if flags != referOnly {
		return root.OpenFD(path, flags|unix.O_NONBLOCK, 0)
	}
	err = root.At(path, func(dir int, base string) (err error) {
		fd, err = unix.Openat(dir, base, flags|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

// reopen can give a deleted file only the access that fd has.
func reopen(fd, flags int) (int, error) {
	var st syscall.Stat_t
	if syscall.Fstat(fd, &st) == nil && st.Nlink == 0 {
		return duplicate(fd)
	}
	return unix.Open(publish.FDPath(fd), flags|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

func writeAt(fd int, data []byte, offset int64, appends, durable bool) (int, error) {
	if appends {
		offset = versionOf(fd).Size
	}
	written, err := unix.Pwrite(fd, data, offset)
	if err == nil && durable {
		err = unix.Fsync(fd)
	}
	return written, err
}

func readLink(fd int, into []byte) (int, error) { return unix.Readlink(publish.FDPath(fd), into) }

func blockingInotify(func()) (unpoll func()) { return nil } // see watchesFolders

func spareAccessTime(int) {}

func changeTimes(fd int, times []unix.Timespec) error {
	return unix.UtimesNanoAt(unix.AT_FDCWD, publish.FDPath(fd), times, unix.AT_SYMLINK_NOFOLLOW)
}

func makeNode(dir int, base string, mode uint32, device int) error {
	if mode&unix.S_IFMT == unix.S_IFIFO {
		return unix.Mkfifo(publish.FDPath(dir)+"/"+base, mode)
	}
	return unix.Mknod(publish.FDPath(dir)+"/"+base, mode, device)
}

func renameAt(fromDir int, fromBase string, toDir int, toBase string, flags uint) error {
	return unix.RenameatxNp(fromDir, fromBase, toDir, toBase, uint32(flags))
}
