//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/fusefs"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// A background daemon reports on this descriptor: readyWord, or why it failed.
const (
	readyFD   = 3
	readyWord = "ready"
)

func mountingCommands() []*cobra.Command {
	return []*cobra.Command{mountCommand(), unmountCommand(), demoCommand(), watchdogCommand()}
}

func mountCommand() *cobra.Command {
	var options fusefs.Options
	var foreground, child bool
	cmd := &cobra.Command{
		Use:   "mount DIR [MOUNTPOINT]",
		Short: "Guard a folder, by mounting it over itself or elsewhere",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if child {
				options.Dir, options.Mountpoint = args[0], args[1]
				return serveInBackground(options)
			}
			if options.Dir, options.Mountpoint, err = checkMount(args[0], args[len(args)-1]); err != nil {
				return err
			}
			if foreground {
				return serve(options, func() {
					announceMount(options)
					_, _ = systemd.SdNotify(false, systemd.SdNotifyReady) // if it fails, systemd says so
				})
			}
			if err := startDaemon(options); err != nil {
				return err
			}
			announceMount(options)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&foreground, "foreground", false, "serve until interrupted or unmounted")
	flags.BoolVar(&options.Strict, "strict", false,
		"count any change of version as stale, and let no file be overwritten unread")
	flags.BoolVar(&options.Merge, "merge", false, "let a stale whole-file save through if a three-way merge is clean")
	flags.BoolVar(&options.AllowOther, "allow-other", false, "let other users in, by the files' own permissions")
	flags.BoolVar(&child, "daemon", false, "")
	flags.Lookup("daemon").Hidden = true
	cmd.MarkFlagsMutuallyExclusive("strict", "merge")
	return cmd
}

func checkFUSE() error {
	if err := fusefs.CheckFUSE(false); err != nil {
		return fmt.Errorf("%w. Without FUSE, %s", err, useHooks)
	}
	return nil
}

// checkMount returns the real paths of a mount that can be made.
func checkMount(dirArg, mountpointArg string) (dir, mountpoint string, err error) {
	if err := checkFUSE(); err != nil {
		return "", "", err
	}
	if _, err := clearDeadMount(mountpointArg); err != nil {
		return "", "", err
	}
	if dir, err = unmountedFolder(dirArg); err != nil {
		return "", "", err
	}
	if mountpoint, err = unmountedFolder(mountpointArg); err != nil {
		return "", "", err
	}
	own, err := identity.RuntimeDir()
	if err != nil {
		return "", "", err
	}
	_, inDir := identity.Within(dir, mountpoint)
	entries, _ := os.ReadDir(mountpoint)
	_, hidesRuntime := identity.Within(mountpoint, own)
	switch {
	case hidesRuntime:
		err = fmt.Errorf("%s holds dshfs's own %s: mount a project folder instead", identity.Quote(mountpoint), own)
	case dir != mountpoint && inDir:
		err = fmt.Errorf("the mountpoint is inside %s: choose one outside it, or none", identity.Quote(dir))
	case dir != mountpoint && len(entries) > 0:
		err = fmt.Errorf("%s is not empty, and a mount would hide its files: choose an empty folder",
			identity.Quote(mountpoint))
	}
	return dir, mountpoint, err
}

// unmountedFolder returns the real path of a folder that is neither in a mount nor above one.
func unmountedFolder(arg string) (string, error) {
	dir, err := resolve(arg)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	place, _ := workspace.Locate(dir)
	switch name := identity.Quote(arg); {
	case errors.Is(err, os.ErrNotExist):
		return "", fmt.Errorf("%s does not exist: name a folder, or create it", name)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder: name the folder that holds it", name)
	case place.Mounted() || place.Foreign != "":
		return "", fmt.Errorf("%s is already mounted at %s: use that, or run `dshfs unmount` first",
			name, identity.Quote(cmp.Or(place.Foreign, place.Root)))
	}
	for _, mounted := range workspace.Mountpoints() {
		if _, inside := identity.Within(dir, mounted); inside {
			return "", fmt.Errorf("%s is already mounted, inside %s: run `dshfs unmount` on it first",
				identity.Quote(mounted), identity.Quote(arg))
		}
	}
	return dir, nil
}

// startDaemon returns once a background daemon serves the mount.
func startDaemon(options fusefs.Options) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	outcome, report, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outcome.Close()
	daemon := exec.Command(self, slices.Concat([]string{"mount", "--daemon", options.Dir, options.Mountpoint},
		modeFlags(options.Strict, options.Merge, options.AllowOther))...)
	daemon.Dir = "/"
	daemon.Stderr, daemon.ExtraFiles = report, []*os.File{report}
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = daemon.Start()
	report.Close()
	if err != nil {
		return err
	}
	said, _ := io.ReadAll(outcome)
	if strings.HasSuffix(string(said), readyWord) {
		return daemon.Process.Release()
	}
	_ = daemon.Wait()
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(said), "dshfs: ", "")), "\n")
	return errors.New(strings.Join(lines, "; "))
}

// serveInBackground is the daemon that startDaemon starts. Until it is serving, its stderr is the pipe to its parent,
// which so learns why a mount has failed. From then on it logs to a file.
func serveInBackground(options fusefs.Options) error {
	unix.CloseOnExec(readyFD)
	options.LogFile = true
	return serve(options, func() {
		report := os.NewFile(readyFD, "ready")
		fmt.Fprint(report, readyWord)
		report.Close()
	})
}

func serve(options fusefs.Options, ready func()) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	options.Watchdog = []string{self, "watchdog"}
	options.Log = log.New(os.Stderr, "dshfs: ", log.LstdFlags|log.Lmsgprefix)
	if err := os.Chdir("/"); err != nil {
		return err
	}
	unix.Umask(0)
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2) // for the reader that polls, and a handler that waits for the disk
	// The heap may grow by half between collections, and by 32 MiB more, so that a small heap is not collected all the
	// time. The 64 MiB below count as live, but take no memory, since they are never touched.
	debug.SetGCPercent(50)
	defer runtime.KeepAlive(make([]byte, 64<<20))
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE)
	daemon, err := fusefs.Mount(options)
	if err != nil {
		return err
	}
	defer daemon.Close()
	ready()
	select {
	case <-stop:
	case <-daemon.Unmounted():
	}
	return nil
}

func processes(users []fusefs.Process) []process {
	return convert(users, func(u fusefs.Process) process { return process{u.PID, exact(u.Program)} })
}

func underneath(dir, mountpoint string) []process {
	return processes(fusefs.Underneath(dir, mountpoint))
}

func announceMount(options fusefs.Options) {
	if options.Dir == options.Mountpoint {
		fmt.Printf("Guarding %s\n", identity.Quote(options.Dir))
	} else {
		fmt.Printf("Guarding %s at %s\n", identity.Quote(options.Dir), identity.Quote(options.Mountpoint))
	}
	if _, err := os.Lstat(filepath.Join(options.Mountpoint, ".git")); err != nil {
		if top := gitrepo.Enclosing(options.Mountpoint); top != "" {
			fmt.Printf("git does not look above a mount: mount %s instead, or export %s\n",
				identity.Quote(top), remedy.AcrossMounts)
		}
	}
	if users := underneath(options.Dir, options.Mountpoint); len(users) > 0 {
		fmt.Println(printable(describeUnderneath(users, options.Dir, options.Mountpoint)))
	}
	if programs := agentsWithoutHooks(options.Dir); len(programs) > 0 {
		fmt.Println(describeWithoutHooks(programs))
	}
}

// clearDeadMount removes the mount at arg if its daemon has died, and reports whether there was one.
func clearDeadMount(arg string) (bool, error) {
	for _, mountpoint := range workspace.Mountpoints() {
		switch {
		case !samePlace(arg, mountpoint):
		case !workspace.Answers(mountpoint):
			return false, &workspace.StalledError{Mountpoint: mountpoint}
		case fusefs.IsDead(mountpoint):
			err := awaitUnmount(mountpoint)
			return err == nil, nil
		}
	}
	return false, nil
}

// awaitUnmount gives the watchdog a second to remove the mount of a daemon that has died, and then does so itself.
func awaitUnmount(mountpoint string) error {
	deadline := time.Now().Add(time.Second)
	for fusefs.IsMounted(mountpoint) {
		if time.Now().After(deadline) {
			return fusefs.Unmount(mountpoint, true)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}

func watchdogCommand() *cobra.Command {
	return &cobra.Command{
		Use: "watchdog MOUNTPOINT SOCKET", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP) // it ends with the daemon
			return fusefs.Watch(args[0], args[1])
		},
	}
}
