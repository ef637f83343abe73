//go:build linux

package fusefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// What mounting needs from the machine.

const (
	fsType = "dshfs"
	device = "/dev/fuse"
	helper = "fusermount3"
)

// Process is a process that uses a workspace or its mount.
type Process struct {
	PID     int
	Program string
}

// IsMounted reports whether there is a dshfs mount, alive or dead, at a real path.
func IsMounted(mountpoint string) bool { return slices.Contains(workspace.Mountpoints(), mountpoint) }

// IsDead reports whether a mount's daemon is gone.
func IsDead(mountpoint string) bool {
	var st unix.Statfs_t
	err := unix.Statfs(mountpoint, &st)
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED)
}

// CheckFUSE returns why this user cannot mount, and what to do about it, or nil.
func CheckFUSE(allowOther bool) error {
	if _, err := unix.Openat2(-1, "", &unix.OpenHow{}); errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		return errors.New("this system has no openat2: dshfs needs Linux 5.6 or later")
	}
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return errors.New("no FUSE: " + device + " is closed to this user: have root run `chmod 666 " + device + "`")
	case err != nil:
		return fmt.Errorf("no FUSE: %s: %w: run `modprobe fuse`, or start the container with `--device %[1]s`",
			device, err)
	}
	unix.Close(fd)
	if os.Geteuid() == 0 {
		return nil
	}
	if _, err := exec.LookPath(helper); err != nil {
		return errors.New("no FUSE: " + helper + " is not installed: install the fuse3 package")
	}
	if allowOther {
		conf, _ := os.ReadFile("/etc/fuse.conf")
		if !regexp.MustCompile(`(?m)^\s*user_allow_other\s*$`).Match(conf) {
			return errors.New("--allow-other is switched off: " +
				"have root add the line user_allow_other to /etc/fuse.conf")
		}
	}
	return nil
}

// checkProc makes sure that /proc is that of our pid namespace. Requests name their callers by pids of that namespace,
// which are looked up there.
func checkProc() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is not that of this pid namespace, so writers cannot be told apart: " +
			"mount one that is (unshare --mount-proc)")
	}
	return nil
}
