//go:build !linux

package view

import (
	"errors"
	"syscall"
)

const openToSearch = syscall.O_RDONLY

type plan struct{}

func (*View) runMounted(Command) error {
	return mountError{errors.New("only Linux has mount namespaces")}
}

func childAttributes() *syscall.SysProcAttr { return nil }

func isOpaque(string) bool { return false }
