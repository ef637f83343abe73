//go:build linux

package fusefs

import (
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	// watchedTimeout is long, because the watcher invalidates whatever changes underneath the mount.
	watchedTimeout = time.Hour
	// unwatchedTimeout is for a folder without an inotify watch, as when the user's limit is reached.
	unwatchedTimeout = 50 * time.Millisecond
)

// timeoutIn returns how long the kernel may cache a folder's names and their attributes. While the git guard may put
// files back at any moment, it must cache nothing.
func (f *filesystem) timeoutIn(folder *node) time.Duration {
	if f.gitGuard.Busy() {
		return 0
	}
	if folder.watched.Load() {
		return watchedTimeout
	}
	return unwatchedTimeout
}

// hidden reports whether a name is the state folder, which the mount does not show.
func (f *filesystem) hidden(parent *node, base string) bool {
	return parent == f.tree.root && base == history.Dir
}

// Lookup serves each component of a path that the kernel has not cached, in any system call.
func (f *filesystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	f.gitGuard.Await()
	parent := f.tree.node(in.NodeId)
	f.pathsMu.RLock()
	defer f.pathsMu.RUnlock()
	path, err := f.tree.childPath(parent, base)
	if err == nil {
		err = f.lookUp(parent, base, out, func(st *syscall.Stat_t) error { return f.root.Lstat(path, st) })
	}
	if errors.Is(err, unix.ENOENT) {
		*out = fuse.EntryOut{} // a node id of 0 lets the kernel cache the absence
		out.SetEntryTimeout(f.timeoutIn(parent))
		return fuse.OK
	}
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return statusStale // the folder has been replaced underneath
	}
	return f.status(err)
}

// lookUp fills out for the file that lstat finds, and counts one lookup of its node. It needs pathsMu.
func (f *filesystem) lookUp(parent *node, base string, out *fuse.EntryOut, lstat func(*syscall.Stat_t) error) error {
	if f.hidden(parent, base) {
		return unix.ENOENT
	}
	known := f.tree.child(parent, base)
	if known != nil {
		// If a save published a new inode between the stat and register, the old one would be taken for another file.
		known.mu.RLock()
		defer known.mu.RUnlock()
	}
	var st syscall.Stat_t
	if err := lstat(&st); err != nil {
		if known != nil && errors.Is(err, unix.ENOENT) {
			f.tree.remove(parent, base)
		}
		return err
	}
	n := f.tree.register(parent, base, &st)
	if n == known && n.open != nil && n.open.staged() {
		f.statOpen(n, &st)
	}
	f.fillEntry(n, parent, &st, out)
	return nil
}

func (f *filesystem) fillEntry(n, parent *node, st *syscall.Stat_t, out *fuse.EntryOut) {
	out.NodeId = n.id
	out.SetEntryTimeout(f.timeoutIn(parent))
	out.SetAttrTimeout(f.fillAttr(n, st, &out.Attr))
}

// fillAttr fills attr from st, notes that the kernel has these attributes, and returns how long it may cache them.
func (f *filesystem) fillAttr(n *node, st *syscall.Stat_t, attr *fuse.Attr) time.Duration {
	attr.FromStat(st)
	n.kernelAttrs.Store(attrDigest(st))
	f.tree.mu.RLock()
	defer f.tree.mu.RUnlock()
	attr.Ino = n.number
	switch {
	case n.staged.Load():
		// With nothing cached, each read must ask where the file ends, and GetAttr then calls noteStagedRead.
		n.kernelAttrs.Store(attrsNotCached)
	case n == f.tree.root && attr.Nlink > 2:
		attr.Nlink-- // the hidden folder's ".."
		return f.timeoutIn(n)
	case n.kind == syscall.S_IFDIR:
		return f.timeoutIn(n)
	case len(n.names) > 0:
		return f.timeoutIn(n.names[0].parent)
	}
	return 0
}

// Readlink serves readlink(2), and any path that leads through a symlink. The kernel caches the target.
func (f *filesystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, _ fuse.Status) {
	n := f.tree.node(in.NodeId)
	f.lockNode(n)
	defer f.unlockNode(n)
	err := f.withFile(n, func(fd int) error {
		target = make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, "", target)
		target = target[:max(size, 0)]
		return err
	})
	return target, f.status(err)
}
