//go:build linux

package fusefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The values of node.umask.
const (
	umaskUnknown = iota
	umaskAsking
	umaskApplies
)

// masked returns the mode for a new entry of a folder. A default access list
// takes the place of the umask, and the disk applies it. No lock may be held.
func (f *filesystem) masked(folder uint64, mode, umask uint32) uint32 {
	n := f.tree.node(folder)
	if mode&umask == 0 || n.umask.Load() == umaskApplies {
		return mode &^ umask
	}
	f.enter(n)
	defer f.leave(n)
	n.umask.Store(umaskAsking)
	err := f.withFile(n, func(fd int) error {
		_, err := getAttribute(fd, "system.posix_acl_default", nil)
		return err
	})
	if err == nil {
		return mode
	}
	if n.watched.Load() && (errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP)) {
		n.umask.CompareAndSwap(umaskAsking, umaskApplies) // unless the folder has just changed
	}
	return mode &^ umask
}
