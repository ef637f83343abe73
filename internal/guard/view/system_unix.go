//go:build unix

package view

import (
	"iter"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// forwarded are the signals that are passed on to the command.
var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
}

// fromTerminal reports whether s probably came from a key such as Ctrl-C. The terminal has then sent it to the command
// too, and many programs take a second one as an order to stop without cleaning up.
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

// mtimes yields the index and the mtime of each file that exists. It stats each from a descriptor of its folder, since
// resolving whole paths through a mount would take most of a view's start.
func mtimes(top string, files []string) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		dir, fd := "", -1
		defer func() { unix.Close(fd) }()
		for i, file := range files {
			if parent(file) != dir {
				unix.Close(fd)
				dir = parent(file)
				fd, _ = unix.Open(top+"/"+dir, openToSearch|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) // Fstatat then fails
			}
			var stat unix.Stat_t
			if err := unix.Fstatat(fd, path.Base(file), &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
				continue
			}
			if !yield(i, stat.Mtim.Nano()) {
				return
			}
		}
	}
}
