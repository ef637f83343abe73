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

// statOpen fills st for an open node, as its readers see it. During a staged save that is the staging file, with the
// real file's link count.
func (f *filesystem) statOpen(n *node, st *syscall.Stat_t) {
	_ = syscall.Fstat(n.open.realFD(), st) // cannot fail on an open file
	if n.open.staged() {
		links := st.Nlink
		_ = syscall.Fstat(n.open.visibleFD(), st)
		st.Nlink = links
	}
}

// statByName fills st for a node that has no descriptor. Usually its name still leads to it, and one system call is
// enough.
func (f *filesystem) statByName(n *node, st *syscall.Stat_t) error {
	if path, named := f.tree.path(n); named {
		if err := f.root.LstatUnconfined(path, st); err == nil && f.tree.is(n, st) {
			return nil
		}
	}
	return f.withFile(n, func(fd int) error { return syscall.Fstat(fd, st) })
}

// stat fills out with n's attributes. n must be locked.
func (f *filesystem) stat(n *node, out *fuse.AttrOut) error {
	var st syscall.Stat_t
	if n.open != nil && n.open.realFD() != noFD {
		f.statOpen(n, &st)
	} else if err := f.statByName(n, &st); err != nil {
		return err
	}
	out.SetTimeout(f.fillAttr(n, &st, &out.Attr))
	return nil
}

// GetAttr serves stat(2) when the kernel has no valid attributes cached. A read(2) causes it too, when the kernel needs
// to know where the file ends. The request then names the reader's handle, and may be the only sign of that read: the
// kernel sends no READ for a file that a staged save has just emptied.
func (f *filesystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	f.gitGuard.Await()
	n := f.tree.node(in.NodeId)
	f.lockNode(n)
	defer f.unlockNode(n)
	if in.Flags()&fuse.FUSE_GETATTR_FH != 0 {
		if h := f.handle(in.Fh()); h != nil {
			f.noteStagedRead(h, h.isolated())
		}
	}
	return f.status(f.stat(n, out))
}

// Access serves access(2) and chdir(2). With --allow-other the kernel checks permissions itself, and never sends it.
func (f *filesystem) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.lockNode(n)
	defer f.unlockNode(n)
	return f.status(f.withFile(n, func(fd int) error { return unix.Access(publish.FDPath(fd), in.Mask) }))
}

// SetAttr serves chmod(2), chown(2), utimensat(2), truncate(2) and ftruncate(2). The last two are changes of content,
// and begin a save. The truncation of an open with O_TRUNC does not come here, but to Open.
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
	f.lockNode(n)
	defer f.unlockNode(n)
	if truncates && h != nil {
		err = f.truncate(h, int64(size))
	} else if truncates {
		err = f.truncateByName(n, w, int64(size))
	}
	const metadata = fuse.FATTR_MODE | fuse.FATTR_UID | fuse.FATTR_GID |
		fuse.FATTR_ATIME | fuse.FATTR_MTIME | fuse.FATTR_KILL_SUIDGID
	if err == nil && in.Valid&metadata != 0 {
		err = f.updateMetadata(n, w, func(fd int) error { return f.applyAndRecord(n, w, fd, in) })
	}
	if err == nil {
		err = f.stat(n, out)
	}
	if err == nil && n.kind == syscall.S_IFDIR && out.Mode&0o500 != 0o500 {
		// The owner may no longer list or search the folder, but the kernel would serve what it has cached without
		// checking.
		go f.invalidateFolder(n)
	}
	return f.status(err)
}

// updateMetadata runs a change that gives n a new version but not new bytes, such as chmod or link. It tells the guard,
// so that a program which read the file before the change is not refused for it. n must be locked.
func (f *filesystem) updateMetadata(n *node, w *guard.Writer, change func(fd int) error) error {
	n.changedAt = time.Now().Unix()
	if n.open != nil && n.open.staged() && n.open.save.Pending().MustCopy() {
		// This save will be published by copying its bytes, as for a file with hard links, so a chmod of the staging
		// file would be lost.
		f.endSaveQuietly(n)
	}
	// Make any deferred open now: after `chmod 000` it would fail.
	_ = f.openReader(n)
	return f.withFile(n, func(fd int) error {
		before := versionOf(fd)
		err := f.updateMetadataAt(f.tree.paths(n), w, func() error { return change(fd) })
		if n.cached == before {
			n.cached = versionOf(fd)
		}
		return err
	})
}

// updateMetadataAt runs change once, and tells the guard of it under each of paths.
func (f *filesystem) updateMetadataAt(paths []string, w *guard.Writer, change func() error) error {
	if len(paths) == 0 {
		return change()
	}
	return f.guard.ChangeMetadata(w, paths[0], func() error { return f.updateMetadataAt(paths[1:], w, change) })
}

// otherNames lists all of n's names except one. Hard links share a version, so a change through that one name changes
// the version of these too.
func (f *filesystem) otherNames(n *node, except string) []string {
	return slices.DeleteFunc(f.tree.paths(n), func(path string) bool { return path == except })
}

func versionOf(fd int) identity.Version { return statOf(fd).Version }

func statOf(fd int) identity.Stat {
	var st syscall.Stat_t
	_ = syscall.Fstat(fd, &st) // cannot fail on an open file
	return identity.FromSyscall(&st)
}

// applyAndRecord is applySetAttr, and also records a chmod in history. One that comes during a save is left to that
// save's record. n must be locked.
func (f *filesystem) applyAndRecord(n *node, w *guard.Writer, fd int, in *fuse.SetAttrIn) error {
	path, named := f.tree.path(n)
	isChmod := in.Valid&fuse.FATTR_MODE != 0
	partOfSave := n.open != nil && n.open.save != nil && !n.open.save.closed()
	if w == nil || !named || !isChmod || partOfSave {
		return applySetAttr(fd, in)
	}
	before := statOf(fd)
	err := applySetAttr(fd, in)
	if err == nil {
		f.guard.ChangedMode(w, path, before, statOf(fd))
	}
	return err
}

// applySetAttr sets the owner, mode and times that a request asks for. The owner comes first, because changing it
// clears set-user-id.
func applySetAttr(fd int, in *fuse.SetAttrIn) error {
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
