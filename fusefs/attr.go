//go:build linux

package fusefs

import (
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// statOpen describes an open node as its readers see it.
func (f *filesystem) statOpen(n *node, st *syscall.Stat_t) {
	_ = syscall.Fstat(n.open.real(), st) // cannot fail on an open file
	if links := st.Nlink; n.open.staged() {
		_ = syscall.Fstat(n.open.view(), st)
		st.Nlink = links
	}
}

func (f *filesystem) stat(n *node, out *fuse.AttrOut) error {
	var st syscall.Stat_t
	if n.open != nil && n.open.real() != noFD {
		f.statOpen(n, &st)
	} else if path, named := f.tree.path(n); !named || f.root.Peek(path, &st) != nil || !f.tree.is(n, &st) {
		if err := f.withFile(n, func(fd int) error { return syscall.Fstat(fd, &st) }); err != nil {
			return err
		}
	}
	out.SetTimeout(f.fillAttr(n, &st, &out.Attr))
	return nil
}

func (f *filesystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	f.keeper.Await()
	n := f.tree.node(in.NodeId)
	f.enter(n)
	defer f.leave(n)
	if in.Flags()&fuse.FUSE_GETATTR_FH != 0 { // a read is asking where the file ends
		if h := f.handle(in.Fh()); h != nil {
			f.distrust(h, h.sheltered())
		}
	}
	return f.status(f.stat(n, out))
}

// Access is asked only of a mount for its owner alone.
func (f *filesystem) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	defer f.leave(n)
	return f.status(f.withFile(n, func(fd int) error { return unix.Access(publish.FDPath(fd), in.Mask) }))
}

func (f *filesystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	n := f.tree.node(in.NodeId)
	size, truncates := in.GetSize()
	var h *handle
	if id, ok := in.GetFh(); ok {
		h = f.handle(id)
	}
	var w *guard.Writer
	var err error
	if h != nil {
		w = h.writer
	} else if truncates || in.Valid&fuse.FATTR_MODE != 0 || f.guard.Options().Strict {
		if w, err = f.caller(&in.InHeader, n, true); err != nil {
			return f.status(err)
		}
	}
	f.enter(n)
	defer f.leave(n)
	if truncates && h != nil {
		err = f.truncate(h, int64(size))
	} else if truncates {
		err = f.truncateByName(n, w, int64(size))
	}
	const metadata = fuse.FATTR_MODE | fuse.FATTR_UID | fuse.FATTR_GID | fuse.FATTR_ATIME | fuse.FATTR_MTIME | fuse.FATTR_KILL_SUIDGID
	if err == nil && in.Valid&metadata != 0 {
		err = f.retouch(n, w, func(fd int) error { return f.setMetadata(n, w, fd, in) })
	}
	if err == nil {
		err = f.stat(n, out)
	}
	if err == nil && n.kind == syscall.S_IFDIR && out.Mode&0o500 != 0o500 {
		go f.dropFolder(n) // what is cached would be served with no check of the new mode
	}
	return f.status(err)
}

// retouch runs a change that gives n a new version, but not new bytes. n must be entered.
func (f *filesystem) retouch(n *node, w *guard.Writer, change func(fd int) error) error {
	n.touched = time.Now().Unix()
	if n.open != nil && n.open.staged() && n.open.save.Pending().Copies() {
		f.endSaveQuietly(n) // only the staged bytes will reach the file
	}
	_ = f.openReader(n) // while its mode still allows
	return f.withFile(n, func(fd int) error {
		before := versionOf(fd)
		err := f.retouchAt(f.tree.paths(n), w, func() error { return change(fd) })
		if n.cached == before {
			n.cached = versionOf(fd)
		}
		return err
	})
}

func (f *filesystem) retouchAt(paths []string, w *guard.Writer, change func() error) error {
	if len(paths) == 0 {
		return change()
	}
	return f.guard.Retouch(w, paths[0], func() error { return f.retouchAt(paths[1:], w, change) })
}

// otherNames lists the names of n, but for one. A change to that one changes their version too.
func (f *filesystem) otherNames(n *node, except string) []string {
	return slices.DeleteFunc(f.tree.paths(n), func(path string) bool { return path == except })
}

func versionOf(fd int) identity.Version { return statOf(fd).Version }

func statOf(fd int) identity.Stat {
	var st syscall.Stat_t
	_ = syscall.Fstat(fd, &st) // cannot fail on an open file
	return identity.FromSyscall(&st)
}

// setMetadata also records a chmod, unless that is part of a save. n must be entered.
func (f *filesystem) setMetadata(n *node, w *guard.Writer, fd int, in *fuse.SetAttrIn) error {
	path, named := f.tree.path(n)
	if w == nil || !named || in.Valid&fuse.FATTR_MODE == 0 || n.open != nil && n.open.save != nil && !n.open.save.closed() {
		return changeMetadata(fd, in)
	}
	before := statOf(fd)
	err := changeMetadata(fd, in)
	if err == nil {
		f.guard.ChangedMode(w, path, before, statOf(fd))
	}
	return err
}

func changeMetadata(fd int, in *fuse.SetAttrIn) error {
	uid, hasUID := in.GetUID()
	gid, hasGID := in.GetGID()
	if hasUID || hasGID {
		if err := changeOwner(fd, int(int32(uid)), int(int32(gid))); err != nil {
			return err
		}
	}
	if mode, ok := in.GetMode(); ok {
		if err := changeMode(fd, mode); err != nil {
			return err
		}
	} else if in.Valid&fuse.FATTR_KILL_SUIDGID != 0 {
		dropPrivileges(fd)
	}
	if in.Valid&(fuse.FATTR_ATIME|fuse.FATTR_MTIME) == 0 {
		return nil
	}
	pick := func(set, now uint32, sec uint64, nsec uint32) unix.Timespec {
		switch {
		case in.Valid&set == 0:
			return unix.Timespec{Nsec: unix.UTIME_OMIT}
		case in.Valid&now != 0:
			return unix.Timespec{Nsec: unix.UTIME_NOW}
		}
		return unix.Timespec{Sec: int64(sec), Nsec: int64(nsec)}
	}
	return changeTimes(fd, []unix.Timespec{
		pick(fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		pick(fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
	})
}

// dropPrivileges clears set-user-id and set-group-id, as an unprivileged write
// must. It reports whether there were any.
func dropPrivileges(fd int) bool {
	var st syscall.Stat_t
	if syscall.Fstat(fd, &st) != nil {
		return false
	}
	mode := st.Mode &^ syscall.S_ISUID
	if mode&syscall.S_IXGRP != 0 {
		mode &^= syscall.S_ISGID
	}
	return mode != st.Mode && changeMode(fd, mode&0o7777) == nil
}

// keepingPrivileges gives a new file the set-user-id and set-group-id of its mode back, after a change of owner has cleared them.
func keepingPrivileges(fd int, mode uint32, changeOwner func()) {
	changeOwner()
	var st syscall.Stat_t
	if bits := mode & (syscall.S_ISUID | syscall.S_ISGID); bits != 0 && syscall.Fstat(fd, &st) == nil {
		_ = changeMode(fd, st.Mode&0o777|mode&syscall.S_ISVTX|bits)
	}
}
