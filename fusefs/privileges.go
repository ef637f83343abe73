//go:build linux

package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The daemon makes every change with its own credentials, so the disk cannot apply the rules that depend on the
// caller's: who owns a new file, and when set-user-id and set-group-id are cleared.

// chownToCaller gives a new file to the user who created it, when root serves other users.
func (f *filesystem) chownToCaller(owner fuse.Owner, at location) {
	if f.servesOthers && owner != (fuse.Owner{}) {
		_ = f.root.At(at.path, func(dir int, base string) error {
			return unix.Fchownat(dir, base, int(owner.Uid), groupFor(owner, dir), unix.AT_SYMLINK_NOFOLLOW)
		})
	}
}

// groupFor returns the group for owner's new file in dir. In a set-group-id folder the file already has the right one,
// and the result is -1, which chown(2) takes for no change.
func groupFor(owner fuse.Owner, dir int) int {
	var st syscall.Stat_t
	if err := syscall.Fstat(dir, &st); err == nil && st.Mode&syscall.S_ISGID != 0 {
		return -1
	}
	return int(owner.Gid)
}

// keepingPrivileges runs changeOwner on a new file, and then restores the set-user-id and set-group-id bits of mode,
// which a change of owner clears.
func keepingPrivileges(fd int, mode uint32, changeOwner func()) {
	changeOwner()
	bits := mode & (syscall.S_ISUID | syscall.S_ISGID)
	if bits == 0 {
		return
	}
	var st syscall.Stat_t
	if err := syscall.Fstat(fd, &st); err == nil {
		_ = changeMode(fd, st.Mode&0o777|mode&syscall.S_ISVTX|bits)
	}
}

// dropPrivileges clears set-user-id and set-group-id, as an unprivileged write
// must. It reports whether there were any.
func dropPrivileges(fd int) bool {
	var st syscall.Stat_t
	if err := syscall.Fstat(fd, &st); err != nil {
		return false
	}
	mode := st.Mode &^ syscall.S_ISUID
	if mode&syscall.S_IXGRP != 0 {
		mode &^= syscall.S_ISGID
	}
	if mode == st.Mode {
		return false
	}
	return changeMode(fd, mode&0o7777) == nil
}

// dropPrivilegesOf is dropPrivileges for an open node, whose mode the kernel may have cached. n must be locked.
func (f *filesystem) dropPrivilegesOf(n *node) {
	if dropped := dropPrivileges(n.open.visibleFD()); dropped {
		f.invalidateAttrs(n)
	}
}
