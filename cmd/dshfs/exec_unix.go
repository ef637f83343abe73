//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// execProgram replaces this process with program. It returns only if that cannot be started.
func execProgram(program string, args []string) error {
	return syscall.Exec(program, args, os.Environ())
}

// exitLike ends this process in the way that a child has ended. If a signal killed the child, this one dies of it too:
// a shell stops a loop at Ctrl-C only if its command has died of the signal.
func exitLike(child *os.ProcessState) {
	status := child.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	switch s := status.Signal(); s {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL: // for others, Go prints a stack trace
		signal.Reset(s)
		_ = syscall.Kill(os.Getpid(), s)
		time.Sleep(time.Second) // another thread may be the one to get it
	}
	os.Exit(128 + int(status.Signal()))
}
