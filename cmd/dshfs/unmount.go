//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/fusefs"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

func unmountCommand() *cobra.Command {
	var lazy bool
	cmd := &cobra.Command{
		Use:   "unmount [DIR]",
		Short: "Stop guarding a folder",
		Args:  cobra.MaximumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return unmount(append(args, ".")[0], lazy) },
	}
	cmd.Flags().BoolVar(&lazy, "lazy", false, "detach now; programs that are inside stay guarded until they leave")
	return cmd
}

// samePlace compares an argument with a mountpoint without looking into the mount.
func samePlace(arg, mountpoint string) bool {
	full := filepath.Clean(arg)
	if !filepath.IsAbs(arg) {
		cwd, _ := unix.Getwd()
		full = filepath.Join(cwd, arg)
	}
	if _, inside := identity.Within(mountpoint, full); inside {
		return full == mountpoint
	}
	parent, _ := workspace.Resolve("/", filepath.Dir(full))
	return filepath.Join(parent.Key, filepath.Base(full)) == mountpoint
}

// unmount ends a mount. A daemon that does not answer is killed.
func unmount(arg string, lazy bool) error {
	err := unmountAnswering(arg, lazy)
	stalled, ok := errors.AsType[*workspace.StalledError](err)
	if !ok {
		return err
	}
	if err := fusefs.EndDaemon(stalled.Mountpoint); err != nil {
		return fmt.Errorf("the daemon of %s does not answer, and cannot be ended from here: %w",
			identity.Quote(stalled.Mountpoint), err)
	}
	return awaitUnmount(stalled.Mountpoint)
}

func unmountAnswering(arg string, lazy bool) error {
	if cleared, err := clearDeadMount(arg); cleared || err != nil {
		return err
	}
	t, err := openTarget(arg)
	switch {
	case err != nil:
		return err
	case t.Foreign != "":
		return fmt.Errorf("%s was mounted by another user, who has to unmount it", identity.Quote(t.Foreign))
	case !t.Mounted():
		return fmt.Errorf("%s is not mounted: `dshfs doctor` lists the mounts", identity.Quote(arg))
	}
	pid, _ := workspace.PID.Do(t.Workspace, workspace.None{})
	t.Close()
	if err := os.Chdir("/"); err != nil {
		return err
	}
	// A file that has just been closed keeps the mount busy until its RELEASE is answered.
	err = fusefs.Unmount(t.Root, lazy)
	for try := 0; try < 10 && errors.Is(err, fusefs.ErrBusy); try++ {
		time.Sleep(20 * time.Millisecond)
		err = fusefs.Unmount(t.Root, lazy)
	}
	if errors.Is(err, fusefs.ErrBusy) {
		return unmountBusy(t.Root)
	}
	if err == nil && !lazy {
		// The daemon is done in a moment, unless the mount lives on in another namespace.
		fusefs.AwaitExit(pid, 5*time.Second)
	}
	return err
}

// unmountBusy names the programs that keep a mount busy. If the only cause is that this program's own file is in the
// mount, it detaches the mount lazily instead.
func unmountBusy(mountpoint string) error {
	holders := fusefs.Holders(mountpoint)
	self, _ := os.Executable()
	if _, runsFromMount := identity.Within(mountpoint, self); runsFromMount && len(holders) == 0 {
		return fusefs.Unmount(mountpoint, true)
	}
	who := "some process"
	if len(holders) > 0 {
		who = describeProcesses(processes(holders))
	}
	return fmt.Errorf("%s is busy, in use by %s: leave the folder and close its files, or use --lazy",
		identity.Quote(mountpoint), who)
}
