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

// Underneath lists the processes whose working directory is in the workspace,
// but not in its mount. Their writes by relative paths are not guarded.
func Underneath(dir, mountpoint string) []User {
	var mount unix.Stat_t
	if unix.Stat(mountpoint, &mount) != nil {
		return nil
	}
	return findProcesses(func(proc string) bool {
		var cwd unix.Stat_t
		return leadsInto(dir, proc+"/cwd") && unix.Stat(proc+"/cwd", &cwd) == nil && cwd.Dev != mount.Dev
	})
}

// Holders lists the processes that keep a mount busy.
func Holders(mountpoint string) []User {
	var mount unix.Stat_t
	_ = unix.Stat(mountpoint, &mount)
	return findProcesses(func(proc string) bool {
		links, _ := filepath.Glob(proc + "/fd/*")
		for _, link := range append(links, proc+"/cwd", proc+"/exe") {
			var st unix.Stat_t
			if leadsInto(mountpoint, link) && unix.Stat(link, &st) == nil && st.Dev == mount.Dev {
				return true
			}
		}
		return false
	})
}

func leadsInto(dir, link string) bool {
	target, err := os.Readlink(link)
	_, inside := identity.Within(dir, target)
	return err == nil && inside
}

func findProcesses(matches func(proc string) bool) (users []User) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if proc := "/proc/" + entry.Name(); err == nil && pid != os.Getpid() && matches(proc) {
			comm, _ := os.ReadFile(proc + "/comm")
			users = append(users, User{pid, strings.TrimSuffix(string(comm), "\n")})
		}
	}
	return users
}

// EndDaemon ends a daemon that does not answer. If it was only stopped, it ends in good order.
func EndDaemon(mountpoint string) error {
	const patience = 5 * time.Second
	pid := daemonOf(mountpoint)
	if pid == 0 {
		return errors.New("it is not among this user's processes: run this as whoever mounted it, outside any sandbox")
	}
	daemon, err := os.FindProcess(pid) // from here on, no other process can be taken for it
	if err != nil {
		return err
	}
	defer daemon.Release() //nolint:errcheck // it cannot fail on Linux
	if err := daemon.Signal(unix.SIGTERM); err != nil {
		return err
	}
	_ = daemon.Signal(unix.SIGCONT) // it may have ended already, here and below
	AwaitExit(pid, patience)
	_ = daemon.Kill()
	AwaitExit(pid, patience)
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
		// The parent of one whose daemon has died is some other program.
		if program := link(proc + "/exe"); program != "" && program == link("/proc/"+parent+"/exe") {
			pid, _ := strconv.Atoi(parent)
			return pid
		}
	}
	return 0
}

// AwaitExit waits for a process to end, but no longer than patience.
func AwaitExit(pid int, patience time.Duration) {
	if process, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(process)
		ended := []unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}
		for deadline := time.Now().Add(patience); ended[0].Revents == 0 && time.Now().Before(deadline); {
			_, _ = unix.Poll(ended, int(time.Until(deadline).Abs().Milliseconds())) // a signal cuts it short
		}
	}
}
