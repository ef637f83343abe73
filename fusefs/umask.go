//go:build linux

package fusefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The values of node.umask. Only the absence of a default access list is cached.
const (
	umaskUnknown = iota
	umaskChecking
	umaskApplies
)

// applyUmask returns the mode for a new entry of a folder. The kernel leaves the caller's umask to us (CAP_DONT_MASK),
// because it must be ignored in a folder that has a default access list, which the disk applies instead. No lock may be
// held.
func (f *filesystem) applyUmask(folder uint64, mode, umask uint32) uint32 {
	n := f.tree.node(folder)
	if mode&umask == 0 || n.umask.Load() == umaskApplies {
		return mode &^ umask
	}
	f.lockNode(n)
	defer f.unlockNode(n)
	n.umask.Store(umaskChecking)
	err := f.withFile(n, func(fd int) error {
		_, err := getXattr(fd, "system.posix_acl_default", nil)
		return err
	})
	if err == nil {
		return mode
	}
	if n.watched.Load() && (errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP)) {
		n.umask.CompareAndSwap(umaskChecking, umaskApplies) // unless the folder has just changed
	}
	return mode &^ umask
}
