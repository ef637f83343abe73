package identity

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func openProc(pid int, name string) (int, error) {
	return unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// readProc reads one file of /proc/PID. It runs once for every process that
// opens a file, so it avoids the extra system calls of os.ReadFile.
func readProc(pid int, name string) ([]byte, error) {
	fd, err := openProc(pid, name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data := make([]byte, 1024)
	for size := 0; ; data = append(data, make([]byte, 7*len(data))...) {
		n, err := unix.Read(fd, data[size:])
		if err != nil {
			return nil, err
		}
		size += n
		if size < len(data) {
			return data[:size], nil
		}
	}
}

func readStat(pid int) (procStat, error) {
	data, err := readProc(pid, "stat")
	if err != nil {
		return procStat{}, err
	}
	// The name may hold spaces and brackets of its own.
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	fields := strings.Fields(string(data[end+1:]))
	if open < 0 || end < open || len(fields) < 20 {
		return procStat{}, fmt.Errorf("unreadable /proc/%d/stat", pid)
	}
	stat := procStat{comm: string(data[open+1 : end])}
	// fields[0] is the third field in proc(5), the state.
	stat.parent, _ = strconv.Atoi(fields[1])
	stat.session, _ = strconv.Atoi(fields[3])
	stat.start, _ = strconv.ParseUint(fields[19], 10, 64)
	if len(fields) > 49 {
		stat.exitStatus, _ = strconv.Atoi(fields[49])
	}
	return stat, nil
}

// startTime turns the clock ticks since boot at which a process started into Unix nanoseconds, rounding up.
func startTime(ticks uint64) int64 {
	const tick = int64(10 * time.Millisecond) // USER_HZ is 100 on every architecture that Go runs on
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) // cannot fail for this clock
	return time.Now().UnixNano() - max(0, sinceBoot.Nano()-int64(ticks+1)*tick)
}

// IsBeingKilled reports whether a thread is exiting because of a signal. It does not block on one that is in exec.
func IsBeingKilled(thread int) bool {
	// Reading stat would block during an exec, but reading statm does not. An exiting thread releases its memory
	// before it closes its files, so if it still has memory it is not exiting. If it has none, it is past any exec.
	if memory, _ := readProc(thread, "statm"); !bytes.HasPrefix(memory, []byte("0 ")) {
		return false
	}
	stat, err := readStat(thread)
	return err == nil && unix.WaitStatus(stat.exitStatus).Signaled()
}

// threadGroup returns the process that a thread belongs to.
func threadGroup(thread int) (int, error) {
	return strconv.Atoi(readStatus(thread, "Tgid"))
}

// IsInGroup reports whether a thread has a supplementary group.
func IsInGroup(thread int, group uint32) bool {
	return slices.Contains(strings.Fields(readStatus(thread, "Groups")), fmt.Sprint(group))
}

// readStatus returns one field of a thread's status, or "" if it is gone.
func readStatus(thread int, field string) string {
	status, _ := readProc(thread, "status")
	_, rest, _ := bytes.Cut(status, []byte("\n"+field+":\t"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(value)
}

// readProgram identifies what pid runs. Another user's process shows only its name.
func readProgram(table Programs, pid int, comm string) Program {
	cmdline, _ := readProc(pid, "cmdline")
	executable, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe")
	return table.Identify(comm, strings.Split(string(cmdline), "\x00"), executable)
}

func readEnvironment(pid int) environment {
	environ, _ := readProc(pid, "environ")
	return parseEnvironment(strings.SplitSeq(string(environ), "\x00"))
}

// BootID differs after each start of the machine.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// CommandLine returns a process's arguments, and the folder that it works in.
func CommandLine(pid int) (args []string, dir string) {
	cmdline, _ := readProc(pid, "cmdline")
	dir, _ = os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd")
	return strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00"), dir
}

// WriteToStderr writes a line to a process's stderr, if that is a pipe or a terminal with room for it. A regular file
// is left alone: the process has its own offset there, so the two would overwrite each other, and the file may be in
// the daemon's own mount.
func WriteToStderr(pid int, line string) {
	name := "/proc/" + strconv.Itoa(pid) + "/fd/2"
	target, _ := os.Readlink(name)
	if !strings.HasPrefix(target, "pipe:") && !strings.HasPrefix(target, "/dev/pts/") {
		return
	}
	if fd, err := unix.Open(name, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(fd, []byte(line+"\n"))
		unix.Close(fd)
	}
}

func threadName(pid, thread int) string {
	name, _ := readProc(pid, "task/"+strconv.Itoa(thread)+"/comm")
	return string(name)
}
