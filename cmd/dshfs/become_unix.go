//go:build unix

package main

import (
	"os"
	"syscall"
)

// become returns only if program cannot be started.
func become(program string, args []string) error { return syscall.Exec(program, args, os.Environ()) }
