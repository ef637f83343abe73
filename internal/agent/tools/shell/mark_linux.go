package shell

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// mark tells one command's processes from all others. It is a random value for the limit on file locks, which Linux
// has not enforced since 2.4. Every descendant inherits it, and keeps it through what defeats other marks: timeout
// leaves the process group, setsid the session, a double fork the tree, and env -i or redis the environment.
type mark uint64

func newMark() mark { return mark(1<<30 + rand.Uint64N(1<<30)) }

// prefix is the start of a script that takes the mark.
// It has no newline, so that bash's messages keep their line numbers.
func (m mark) prefix() string { return fmt.Sprintf("ulimit -Sx %d 2>/dev/null; ", m) }

// processes returns those with the mark that are still running.
func (m mark) processes() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1) // what is not listed cannot be found
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err == nil && m.isOn(pid) && isRunning(name) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return err == nil && mark(limit.Cur) == m
}

// isRunning is false for a zombie, which stays for ever in a container whose first process reaps nothing.
func isRunning(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
