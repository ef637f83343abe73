//go:build linux

package fusefs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// The daemon reads its requests itself (see transport), so it needs the connection's descriptor. go-fuse keeps that
// private when it mounts, but accepts a connection that is mounted already, as /dev/fd/N.

// ErrBusy is returned by Unmount while a process is using the mount.
var ErrBusy = errors.New("the mount is busy")

// mountConnection mounts a new FUSE connection, and returns its descriptor. That is closed on exec, because if git
// inherited it and the daemon died, requests to the mount would hang rather than fail.
func mountConnection(options Options) (fd int, err error) {
	settings := fmt.Sprintf("max_read=%d", maxTransfer)
	// default_permissions has the kernel check permissions, which costs a GETATTR after each change to a folder. If
	// only the owner can use the mount, the real files' own checks are enough.
	if options.AllowOther {
		settings += ",allow_other,default_permissions"
	}
	if os.Geteuid() != 0 {
		return mountWithHelper(options, settings)
	}
	fd, err = unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return noFD, err
	}
	settings += fmt.Sprintf(",fd=%d,rootmode=%o,user_id=0,group_id=%d", fd, unix.S_IFDIR, os.Getegid())
	err = unix.Mount(options.Dir, options.Mountpoint, "fuse."+fsType, unix.MS_NOSUID|unix.MS_NODEV, settings)
	if err != nil {
		unix.Close(fd)
		return noFD, err
	}
	return fd, nil
}

// mountWithHelper has fusermount3 mount for an ordinary user. It sends the descriptor over the socket
// that _FUSE_COMMFD names.
func mountWithHelper(options Options, settings string) (fd int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return noFD, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), helper)
	source := strings.NewReplacer(`\`, `\\`, `,`, `\,`).Replace(options.Dir)
	cmd := exec.Command(helper, "-o", settings+",subtype="+fsType+",fsname="+source, "--", options.Mountpoint)
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Env = []string{"_FUSE_COMMFD=3"}
	output, err := cmd.CombinedOutput()
	theirs.Close()
	if err != nil {
		return noFD, fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return receiveDescriptor(pair[0])
}

func receiveDescriptor(socket int) (fd int, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return noFD, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return noFD, errors.New(helper + " sent no descriptor")
}

// Unmount ends a mount. If lazy, it does so even while the mount is in use.
func Unmount(mountpoint string, lazy bool) error {
	flags := unix.UMOUNT_NOFOLLOW
	helperFlags := "-u"
	if lazy {
		flags |= unix.MNT_DETACH
		helperFlags = "-uz"
	}
	if os.Geteuid() == 0 {
		err := unix.Unmount(mountpoint, flags)
		if errors.Is(err, unix.EBUSY) {
			return ErrBusy
		}
		return err
	}
	cmd := exec.Command(helper, helperFlags, "--", mountpoint)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C"}
	output, err := cmd.CombinedOutput()
	if bytes.Contains(output, []byte("busy")) {
		return ErrBusy
	} else if err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

// abort makes all requests to a mount fail, and leaves the mount in place. It sends no request itself, since the daemon
// is not answering.
func abort(mountpoint string) {
	if !IsMounted(mountpoint) {
		return
	}
	root, err := unix.Open(mountpoint, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(root)
	// Root can abort with a forced unmount, which works even where there is no /sys. Our open descriptor keeps the
	// mount busy, so the unmount stops after the abort. Other users go through /sys.
	if err := unix.Unmount(mountpoint, unix.MNT_FORCE|unix.UMOUNT_NOFOLLOW); errors.Is(err, unix.EBUSY) {
		return
	}
	var st unix.Statx_t
	err = unix.Statx(root, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, 0, &st)
	if err == nil && st.Dev_major == 0 {
		_ = os.WriteFile(fmt.Sprintf("/sys/fs/fuse/connections/%d/abort", st.Dev_minor), []byte("1"), 0o200)
	}
}
