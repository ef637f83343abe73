//go:build unix

package team

import "syscall"

// detached keeps a process out of reach of what is sent to dsh's terminal or process group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
