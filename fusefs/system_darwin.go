package fusefs

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// What mounting needs from the machine.

const helper = "/Library/Filesystems/macfuse.fs/Contents/Resources/mount_macfuse"

// CheckFUSE returns why this user cannot mount, with the remedy.
func CheckFUSE(bool) error {
	if _, err := os.Stat(helper); err != nil {
		return errors.New("no FUSE: macFUSE is not installed: install it, or use dsh and `dshfs write`, which are guarded without a mount")
	}
	return nil
}

// checkPlace wants the files within reach by name: here no path leads under a mount.
func checkPlace(options Options) error {
	if options.Dir == options.Mountpoint {
		return errors.New("on macOS a folder cannot be mounted over itself: name an empty folder as the mountpoint")
	}
	return nil
}

// Mountpoints lists the dshfs mounts, dead ones included. It touches none of them.
func Mountpoints() (mountpoints []string) {
	count, _ := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	mounts := make([]unix.Statfs_t, max(count, 0))
	count, _ = unix.Getfsstat(mounts, unix.MNT_NOWAIT)
	for _, mount := range mounts[:min(max(count, 0), len(mounts))] {
		if strings.HasSuffix(unix.ByteSliceToString(mount.Fstypename[:]), fsType) {
			mountpoints = append(mountpoints, unix.ByteSliceToString(mount.Mntonname[:]))
		}
	}
	return mountpoints
}

// Unmount ends a mount. If lazy, it does so even while the mount is in use.
func Unmount(mountpoint string, lazy bool) error {
	flags := 0
	if lazy {
		flags = unix.MNT_FORCE
	}
	err := unix.Unmount(mountpoint, flags)
	if errors.Is(err, unix.EBUSY) {
		return ErrBusy
	}
	return err
}

// No signal tells of a parent's death here, so abort is never due.
func watchdogAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func abort(string) {}

// Underneath is empty: other processes' working directories cannot be read without cgo.
func Underneath(_, _ string) []User { return nil }

// Holders is empty, as Underneath is.
func Holders(string) []User { return nil }

// AwaitExit waits for a process to end, but no longer than patience.
func AwaitExit(pid int, patience time.Duration) {
	for deadline := time.Now().Add(patience); pid > 0 && unix.Kill(pid, 0) == nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func peerOf(socket int) (uid, pid int, err error) {
	peer, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, err = unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return int(peer.Uid), pid, err
}

// EndDaemon ends a daemon that does not answer.
func EndDaemon(string) error { return errors.ErrUnsupported }
