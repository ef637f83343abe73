//go:build linux

package fusefs

import (
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	// The watcher tells the kernel of every change, so it may cache for long.
	watchedTimeout = time.Hour
	// Where no watch was to be had, the cache simply expires.
	unwatchedTimeout = 50 * time.Millisecond
)

func (f *filesystem) timeoutIn(folder *node) time.Duration {
	if f.keeper.Busy() {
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

func (f *filesystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	f.keeper.Await()
	parent := f.tree.node(in.NodeId)
	f.moves.RLock()
	defer f.moves.RUnlock()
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

// lookUp fills out for the file that lstat finds. It needs moves.
func (f *filesystem) lookUp(parent *node, base string, out *fuse.EntryOut, lstat func(*syscall.Stat_t) error) error {
	if f.hidden(parent, base) {
		return unix.ENOENT
	}
	known := f.tree.child(parent, base)
	if known != nil {
		// A save must not swap its inode between the stat and the adoption.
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
	n := f.tree.adopt(parent, base, &st)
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

// fillAttr returns how long the attributes may be cached.
func (f *filesystem) fillAttr(n *node, st *syscall.Stat_t, attr *fuse.Attr) time.Duration {
	attr.FromStat(st)
	n.told.Store(digest(st))
	f.tree.mu.RLock()
	defer f.tree.mu.RUnlock()
	attr.Ino = n.number
	switch {
	case n.staged.Load():
		// Each read must then ask where the file ends, which is how distrust learns of it.
		n.told.Store(toldNothing)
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

func (f *filesystem) Forget(id, lookups uint64) {
	n := f.tree.forget(id, lookups)
	if n == nil || n.held.Load() == 0 {
		return
	}
	f.offload(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if f.tree.forget(id, 0) != nil { // unless another name has led to it since
			f.unpin(n)
		}
	})
}

func (f *filesystem) unpin(n *node) {
	if n.pin == noFD {
		return
	}
	var st syscall.Stat_t
	if syscall.Fstat(n.pin, &st) == nil && st.Nlink == 0 {
		f.tree.mu.Lock()
		f.tree.numbers.release(inodeOf(&st))
		f.tree.mu.Unlock()
	}
	f.dead.close(n.pin, &st)
	n.pin = noFD
	f.tree.letGo(n)
}

// pin keeps n's file reachable after it loses its name. A request that found
// the name just before can still arrive for it. n must be entered.
func (f *filesystem) pin(n *node) {
	var st syscall.Stat_t
	if fd, err := f.openNode(n, referOnly, &st); err == nil {
		f.unpin(n)
		n.pin = fd
		n.held.Add(1)
	}
}

// unlink runs a step that takes a name from n, with n pinned if it was the last.
func (f *filesystem) unlink(n *node, w *guard.Writer, step func() error) error {
	f.pin(n)
	err := step()
	if _, named := f.tree.path(n); named {
		f.unpin(n)
	} else {
		n.remover, n.removed = w, time.Now()
	}
	return err
}

func (f *filesystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, _ fuse.Status) {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	defer f.leave(n)
	err := f.withFile(n, func(fd int) error {
		target = make([]byte, unix.PathMax)
		size, err := readLink(fd, target)
		target = target[:max(size, 0)]
		return err
	})
	return target, f.status(err)
}
