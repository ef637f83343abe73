package fusefs

import (
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/publish"
)

const (
	// The watcher tells the kernel of every change, so it may cache for long.
	watchedTimeout = time.Hour
	// Where no watch was to be had, the cache simply expires.
	unwatchedTimeout = 50 * time.Millisecond
)

func timeoutIn(folder *node) time.Duration {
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
	parent := f.tree.node(in.NodeId)
	f.moves.RLock()
	defer f.moves.RUnlock()
	path, err := f.tree.childPath(parent, base)
	if err == nil {
		err = f.lookUp(parent, base, out, func(st *syscall.Stat_t) error { return f.root.Lstat(path, st) })
	}
	if errors.Is(err, unix.ENOENT) {
		*out = fuse.EntryOut{} // a node id of 0 lets the kernel cache the absence
		out.SetEntryTimeout(timeoutIn(parent))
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
	out.SetEntryTimeout(timeoutIn(parent))
	out.SetAttrTimeout(f.fillAttr(n, st, &out.Attr))
}

// fillAttr returns how long the attributes may be cached.
func (f *filesystem) fillAttr(n *node, st *syscall.Stat_t, attr *fuse.Attr) time.Duration {
	attr.FromStat(st)
	f.tree.mu.RLock()
	defer f.tree.mu.RUnlock()
	attr.Ino = n.number
	switch {
	case n == f.tree.root && attr.Nlink > 2:
		attr.Nlink-- // the hidden folder's ".."
		return timeoutIn(n)
	case n.kind == syscall.S_IFDIR:
		return timeoutIn(n)
	case len(n.names) > 0:
		return timeoutIn(n.names[0].parent)
	}
	return 0
}

func (f *filesystem) Forget(id, lookups uint64) {
	n := f.tree.forget(id, lookups)
	if n == nil || n.held.Load() == 0 {
		return
	}
	f.offload(func() { // the disk frees a deleted file at its last close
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
	unix.Close(n.pin)
	n.pin = noFD
	f.tree.letGo(n)
}

// pin keeps n's file reachable after it loses its name. A request that found
// the name just before can still arrive for it. n must be entered.
func (f *filesystem) pin(n *node) {
	var st syscall.Stat_t
	if fd, err := f.openNode(n, unix.O_PATH, &st); err == nil {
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

// OpenDir's ENOSYS makes the kernel stop asking, and cache listings.
func (f *filesystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.ENOSYS
}

func (f *filesystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(_ *node, _ int, entry fuse.DirEntry) bool { return out.AddDirEntry(entry) })
}

func (f *filesystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(parent *node, dir int, entry fuse.DirEntry) bool {
		slot := out.AddDirLookupEntry(entry)
		if slot != nil && entry.Name != "." && entry.Name != ".." {
			// On failure the slot stays empty, and the kernel takes only the name.
			_ = f.lookUp(parent, entry.Name, slot, func(st *syscall.Stat_t) error { return publish.LstatAt(dir, entry.Name, st) })
		}
		return slot != nil
	})
}

// readDir keeps no state: the offsets are the real folder's own.
func (f *filesystem) readDir(in *fuse.ReadIn, add func(parent *node, dir int, entry fuse.DirEntry) bool) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.moves.RLock()
	defer f.moves.RUnlock()
	var st syscall.Stat_t
	n.mu.RLock()
	dir, err := f.openNode(n, unix.O_RDONLY|unix.O_DIRECTORY, &st)
	n.mu.RUnlock()
	if err != nil {
		return f.status(err)
	}
	defer unix.Close(dir)
	if _, err := unix.Seek(dir, int64(in.Offset), unix.SEEK_SET); err != nil {
		return f.status(err)
	}
	buffer := make([]byte, min(max(in.Size/4, 1024), 16<<10))
	for {
		size, err := unix.Getdents(dir, buffer)
		if err != nil || size == 0 {
			return f.status(err)
		}
		for rest := buffer[:size]; len(rest) > 0; {
			var entry fuse.DirEntry
			if rest = rest[entry.Parse(rest):]; f.hidden(n, entry.Name) {
				continue
			}
			f.tree.mu.Lock()
			entry.Ino = f.tree.numbers.of(inode{st.Dev, entry.Ino})
			f.tree.mu.Unlock()
			if !add(n, dir, entry) {
				return fuse.OK
			}
		}
	}
}

func (f *filesystem) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	var st syscall.Stat_t
	dir, err := f.openNode(n, unix.O_RDONLY|unix.O_DIRECTORY, &st)
	if f.leave(n); err != nil {
		return f.status(err)
	}
	defer unix.Close(dir)
	return f.status(unix.Fsync(dir))
}

func (f *filesystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, _ fuse.Status) {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	defer f.leave(n)
	err := f.withFile(n, func(fd int) error {
		target = make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, "", target)
		target = target[:max(size, 0)]
		return err
	})
	return target, f.status(err)
}
