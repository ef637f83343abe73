//go:build unix

package view

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

var forwarded = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// fromTerminal reports whether s is taken for a key such as Ctrl-C, which the command has got
// too. Many programs take a second one as an order to stop without cleaning up.
func fromTerminal(s os.Signal) bool {
	if s != syscall.SIGINT && s != syscall.SIGQUIT {
		return false
	}
	for fd := range 3 {
		if foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && foreground == syscall.Getpgrp() {
			return true
		}
	}
	return false
}

func isPrivate(dir string) bool {
	stat, err := identity.Lstat(dir)
	return err == nil && stat.Mode.IsDir() && int(stat.UID) == os.Geteuid() && stat.Mode.Perm()&0o077 == 0
}
