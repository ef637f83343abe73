package team

import "syscall"

func detached() *syscall.SysProcAttr { return nil }
