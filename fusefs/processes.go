//go:build linux

package fusefs

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// Underneath lists the processes whose working directory is in the workspace but not in its mount, such as a shell that
// was there before the mount. Their writes by relative paths are not guarded.
func Underneath(dir, mountpoint string) []Process {
	var mount unix.Stat_t
	if err := unix.Stat(mountpoint, &mount); err != nil {
		return nil
	}
	return findProcesses(func(proc string) bool {
		device, inside := deviceIfInside(dir, proc+"/cwd")
		return inside && device != mount.Dev
	})
}

// Holders lists the processes that keep a mount busy.
func Holders(mountpoint string) []Process {
	var mount unix.Stat_t
	_ = unix.Stat(mountpoint, &mount)
	return findProcesses(func(proc string) bool {
		links, _ := filepath.Glob(proc + "/fd/*")
		for _, link := range append(links, proc+"/cwd", proc+"/exe") {
			if device, inside := deviceIfInside(mountpoint, link); inside && device == mount.Dev {
				return true
			}
		}
		return false
	})
}

// deviceIfInside returns the device of the file that a link in /proc leads to, if that file's path is inside dir.
func deviceIfInside(dir, link string) (device uint64, inside bool) {
	target, err := os.Readlink(link)
	if _, inside := identity.Within(dir, target); err != nil || !inside {
		return 0, false
	}
	var st unix.Stat_t
	err = unix.Stat(link, &st)
	return st.Dev, err == nil
}

// findProcesses lists the other processes whose folder in /proc matches.
func findProcesses(matches func(proc string) bool) (users []Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if proc := "/proc/" + entry.Name(); err == nil && pid != os.Getpid() && matches(proc) {
			comm, _ := os.ReadFile(proc + "/comm")
			users = append(users, Process{pid, strings.TrimSuffix(string(comm), "\n")})
		}
	}
	return users
}

// EndDaemon ends a daemon that does not answer. One that was only stopped, as by SIGSTOP, is continued so that it can
// shut down in good order. Otherwise it is killed.
func EndDaemon(mountpoint string) error {
	const timeout = 5 * time.Second
	pid := daemonOf(mountpoint)
	if pid == 0 {
		return errors.New("it is not among this user's processes: run this as whoever mounted it, outside any sandbox")
	}
	// This holds a pidfd, so the signals cannot reach another process that gets the same pid.
	daemon, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer daemon.Release() //nolint:errcheck // it cannot fail on Linux
	if err := daemon.Signal(unix.SIGTERM); err != nil {
		return err
	}
	_ = daemon.Signal(unix.SIGCONT) // it may have ended already, here and below
	AwaitExit(pid, timeout)
	_ = daemon.Kill()
	AwaitExit(pid, timeout)
	return nil
}

// daemonOf finds a daemon without asking it, as the parent of the mount's watchdog. It returns 0 if there is none.
func daemonOf(mountpoint string) int {
	link := func(name string) string {
		target, _ := os.Readlink(name)
		return target
	}
	watchdogs := findProcesses(func(proc string) bool {
		if link(proc+"/cwd") != "/" || link(proc+"/ns/mnt") != link("/proc/self/ns/mnt") {
			return false
		}
		command, _ := os.ReadFile(proc + "/cmdline")
		return strings.Contains(string(command), "\x00watchdog\x00"+mountpoint+"\x00")
	})
	for _, watchdog := range watchdogs {
		proc := "/proc/" + strconv.Itoa(watchdog.PID)
		status, _ := os.ReadFile(proc + "/status")
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		parent, _, _ := strings.Cut(rest, "\n")
		// If the daemon has died, the watchdog's parent is now some other program, such as init.
		if program := link(proc + "/exe"); program != "" && program == link("/proc/"+parent+"/exe") {
			pid, _ := strconv.Atoi(parent)
			return pid
		}
	}
	return 0
}

// AwaitExit waits for a process to end, but no longer than timeout.
func AwaitExit(pid int, timeout time.Duration) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(process)
	ended := []unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}
	for deadline := time.Now().Add(timeout); ended[0].Revents == 0 && time.Now().Before(deadline); {
		_, _ = unix.Poll(ended, int(time.Until(deadline).Abs().Milliseconds())) // a signal cuts it short
	}
}
