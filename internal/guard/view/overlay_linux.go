package view

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// An ignored file or folder within these limits is copied into the view, and a larger one is mounted. A copy is better:
// it does not change when the checkout does, and `rm -rf dist` can remove it, which it cannot do to a mountpoint.
const (
	maxCopiedItems = 256
	maxCopiedBytes = 8 << 20
)

// openToSearch opens a folder without a request to the mount's daemon.
const openToSearch = unix.O_PATH

// plan tells the helper process what to mount and to run. Removed and the keys of Large are paths in the view, and the
// others are absolute.
type plan struct {
	Top, Base, Objects string
	Removed            []string
	// Large maps paths in the view to what is mounted there.
	Large map[string]string

	Dir  string
	Args []string
}

// outcome is the helper's report of why it could not exec the command. It leaves that in the scratch folder.
type outcome struct {
	Mount string
	NoDir bool
	Start *StartError
}

const (
	planName    = "plan"
	outcomeName = "outcome"
)

// runMounted starts this program again in a namespace, where it mounts the view and becomes the command.
func (v *View) runMounted(c Command) error {
	first := v.mounts == nil
	if first {
		if err := v.planMounts(); err != nil {
			return fmt.Errorf("cannot make the view: %w", err)
		}
	}
	v.mounts.Dir, v.mounts.Args = c.Dir, c.Args
	if err := save(v.scratch.path(planName), v.mounts); err != nil {
		return err
	}
	started, err := supervise(v.helper(), c)
	var failed outcome
	if started {
		if loadErr := load(v.scratch.path(outcomeName), &failed); loadErr != nil {
			return err // with no outcome, the command has run, and err is its own
		}
	}
	os.Remove(v.scratch.path(outcomeName))
	switch {
	case failed.Start != nil:
		return failed.Start
	case failed.NoDir:
		return missingDir(c.Dir)
	case started:
		err = errors.New(failed.Mount)
	default:
		err = fmt.Errorf("no namespace: %w", errors.Unwrap(err))
	}
	if first {
		return mountError{err}
	}
	return err // it is too late to fall back to a copy, which would lack what earlier commands wrote
}

func (v *View) helper() *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", helperArg, v.scratch.dir)
	cmd.SysProcAttr = childAttributes()
	cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWNS
	if mayMount() {
		return cmd
	}
	// An ordinary user may mount inside a user namespace. Their ids are mapped to themselves, so the helper is not root
	// there, and keeps the right to mount through its exec only as an ambient capability.
	uid, gid := os.Geteuid(), os.Getegid()
	cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE}
	return cmd
}

func mayMount() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && os.Geteuid() == 0 && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// childAttributes keeps a command from outliving a dshfs that was killed.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// planMounts copies the small inclusions into the upper layer, and makes a mountpoint there for each large one.
func (v *View) planMounts() error {
	v.mounts = &plan{
		Top: v.repo.Dir, Base: v.base.path(treeName), Objects: filepath.Join(v.repo.CommonDir, "objects"),
		Removed: v.removed, Large: map[string]string{},
	}
	for _, b := range v.included {
		to := v.scratch.path(upperName, b.path)
		items, small := listIfSmall(b.from)
		if !small {
			v.mounts.Large[b.path] = b.from
			if err := makeMountpoint(to, items[""].info.IsDir()); err != nil {
				return err
			}
			continue
		}
		for path, item := range items {
			if strings.HasPrefix(b.path, ".git/") && strings.HasSuffix(path, ".sample") {
				continue // git's examples of hooks would be half of the files that a view makes
			}
			if err := item.copyTo(to + path); err != nil {
				return err
			}
		}
	}
	return nil
}

func listIfSmall(dir string) (items map[string]item, small bool) {
	items = map[string]item{}
	var bytes int64
	for path, item := range walk(dir) {
		items[path] = item
		bytes += item.info.Size()
		if len(items) > maxCopiedItems || bytes > maxCopiedBytes {
			return items, false
		}
	}
	return items, true
}

func makeMountpoint(name string, isDir bool) error {
	if isDir {
		return os.MkdirAll(name, 0o777)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, nil, 0o600))
}

// isOpaque reports whether a folder of the upper layer has replaced the one below, as after `rm -r d; mkdir d`.
func isOpaque(dir string) bool {
	var value [1]byte
	_, err := unix.Getxattr(dir, "user.overlay.opaque", value[:])
	return err == nil && value[0] == 'y'
}
