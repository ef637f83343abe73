package fusefs

import (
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

// AwaitExit waits for a process to end, but no longer than patience.
func AwaitExit(pid int, patience time.Duration) {
	if process, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(process)
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, int(patience.Milliseconds()))
	}
}
