//go:build !linux

package workspace

import (
	"errors"
	"io"
)

// Nothing is ever mounted here.

const noFollow = 0

// Mountpoints lists the dshfs mounts.
func Mountpoints() []string { return nil }

func attribute(_, _ string) string                  { return "" }
func socketOf(string) (socket string, foreign bool) { return "", false }
func isFUSE(string) bool                            { return false }
func mountedByUs(string) bool                       { return false }
func offerProof(string) error                       { return errors.ErrUnsupported }
func openTunnel(string) (io.ReadWriteCloser, error) { return nil, errors.ErrUnsupported }
