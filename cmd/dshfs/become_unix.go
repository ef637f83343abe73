//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// become returns only if program cannot be started.
func become(program string, args []string) error { return syscall.Exec(program, args, os.Environ()) }

// exitLike ends this process as a child has ended. A shell stops a loop at Ctrl-C only if the signal was the cause.
func exitLike(child *os.ProcessState) {
	status := child.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	switch s := status.Signal(); s {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL: // Go would answer others with a stack trace
		signal.Reset(s)
		_ = syscall.Kill(os.Getpid(), s)
		time.Sleep(time.Second) // another thread may be the one to get it
	}
	os.Exit(128 + int(status.Signal()))
}
