package shell

import (
	"os"
	"syscall"
)

func ownSession() *syscall.SysProcAttr { return nil }

// signalGroup can end only the shell itself here.
func signalGroup(leader *os.Process, _ syscall.Signal) { _ = leader.Kill() }
