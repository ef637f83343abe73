//go:build linux

package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/publish"
)

func (f *filesystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(_ *node, _ int, entry fuse.DirEntry) bool { return out.AddDirEntry(entry) })
}

func (f *filesystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(parent *node, dir int, entry fuse.DirEntry) bool {
		slot := out.AddDirLookupEntry(entry)
		// While the slot is empty, the kernel takes only the name.
		if slot != nil && entry.Name != "." && entry.Name != ".." && !f.isDescribed(parent, entry.Name) {
			_ = f.lookUp(parent, entry.Name, slot, func(st *syscall.Stat_t) error { return publish.LstatAt(dir, entry.Name, st) })
		}
		return slot != nil
	})
}

// isDescribed reports whether the kernel has the attributes of an entry, and the watcher keeps them true.
func (f *filesystem) isDescribed(parent *node, base string) bool {
	n := f.tree.child(parent, base)
	return n != nil && n.told.Load() > toldBeforeChange && parent.watched.Load()
}

func (f *filesystem) readDir(in *fuse.ReadIn, add func(parent *node, dir int, entry fuse.DirEntry) bool) fuse.Status {
	f.keeper.Await()
	n := f.tree.node(in.NodeId)
	f.moves.RLock()
	defer f.moves.RUnlock()
	n.listed.Store(true)
	var st syscall.Stat_t
	n.mu.RLock()
	dir, err := f.openNode(n, unix.O_RDONLY|unix.O_DIRECTORY, &st)
	n.mu.RUnlock()
	if err != nil {
		return f.status(err)
	}
	defer unix.Close(dir)
	return f.status(f.listings.read(dir, in, func(entry fuse.DirEntry) bool {
		if f.hidden(n, entry.Name) {
			return true
		}
		f.tree.mu.Lock()
		entry.Ino = f.tree.numbers.of(inode{inodeOf(&st).dev, entry.Ino})
		f.tree.mu.Unlock()
		return add(n, dir, entry)
	}))
}

func (f *filesystem) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.enter(n)
	var st syscall.Stat_t
	dir, err := f.openNode(n, unix.O_RDONLY|unix.O_DIRECTORY, &st)
	f.leave(n)
	if err != nil {
		return f.status(err)
	}
	defer unix.Close(dir)
	return f.status(unix.Fsync(dir))
}
