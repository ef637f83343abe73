//go:build unix

package shell

import (
	"os"
	"syscall"
)

// signalGroup ignores the error, which says only that the group has already gone.
func signalGroup(leader *os.Process, signal syscall.Signal) { _ = syscall.Kill(-leader.Pid, signal) }
