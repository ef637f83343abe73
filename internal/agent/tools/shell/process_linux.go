package shell

import "syscall"

// ownSession keeps a command away from the user's terminal, and ends it if dsh is killed.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
