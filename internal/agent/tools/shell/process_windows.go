package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

// ownSession keeps a command away from the user's console.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// signalGroup ends a running shell and its descendants at once, as there are no signals here.
func signalGroup(leader *os.Process, _ syscall.Signal) {
	// While the handle is held, no other process can get the id.
	_ = leader.WithHandle(func(uintptr) {
		if system, err := windows.GetSystemDirectory(); err == nil {
			_ = exec.Command(filepath.Join(system, "taskkill.exe"), "/F", "/T", "/PID", strconv.Itoa(leader.Pid)).Run()
		}
	})
	_ = leader.Kill()
}
