//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// isTyped reports whether somebody has typed this command at a terminal. A shell gives such a command a
// process group of its own. One in a script shares the script's, and must not stop to ask.
func isTyped() bool {
	foreground, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == os.Getpid() && isTerminal(os.Stdout)
}
