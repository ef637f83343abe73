//go:build linux

package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/publish"
)

// OpenDir would serve opendir(3). Answering ENOSYS once makes the kernel open folders without asking, and cache their
// listings.
func (f *filesystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.ENOSYS
}

// ReadDir serves getdents(2) when the kernel has no listing cached, and wants only names.
func (f *filesystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(_ *node, _ int, entry fuse.DirEntry) bool { return out.AddDirEntry(entry) })
}

// ReadDirPlus is ReadDir with a lookup of each entry, which spares `ls -l` a request for each file. Attributes that the
// kernel already has are left out, so that listing takes 2 rather than 11 µs a file.
func (f *filesystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(parent *node, dir int, entry fuse.DirEntry) bool {
		slot := out.AddDirLookupEntry(entry)
		// If the slot is left empty, the kernel takes only the name.
		if slot != nil && entry.Name != "." && entry.Name != ".." && !f.kernelHasAttrs(parent, entry.Name) {
			lstat := func(st *syscall.Stat_t) error { return publish.LstatAt(dir, entry.Name, st) }
			_ = f.lookUp(parent, entry.Name, slot, lstat)
		}
		return slot != nil
	})
}

// kernelHasAttrs reports whether the kernel has an entry's attributes, and the watcher keeps them up to date.
func (f *filesystem) kernelHasAttrs(parent *node, base string) bool {
	n := f.tree.child(parent, base)
	return n != nil && n.hasCachedAttrs() && parent.watched.Load()
}

// readDir calls add for each entry that the mount shows, until add reports that the reply is full.
func (f *filesystem) readDir(in *fuse.ReadIn, add func(parent *node, dir int, entry fuse.DirEntry) bool) fuse.Status {
	f.gitGuard.Await()
	n := f.tree.node(in.NodeId)
	f.pathsMu.RLock()
	defer f.pathsMu.RUnlock()
	n.listed.Store(true)
	var st syscall.Stat_t
	n.mu.RLock()
	dir, err := f.openNode(n, unix.O_RDONLY|unix.O_DIRECTORY, &st)
	n.mu.RUnlock()
	if err != nil {
		return f.status(err)
	}
	defer unix.Close(dir)
	return f.status(readEntries(dir, in, func(entry fuse.DirEntry) bool {
		if f.hidden(n, entry.Name) {
			return true
		}
		f.tree.mu.Lock()
		entry.Ino = f.tree.numbers.of(inode{inodeOf(&st).dev, entry.Ino})
		f.tree.mu.Unlock()
		return add(n, dir, entry)
	}))
}

// FsyncDir serves fsync(2) on a folder, with which a program makes a rename durable.
func (f *filesystem) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	n := f.tree.node(in.NodeId)
	f.lockNode(n)
	var st syscall.Stat_t
	dir, err := f.openNode(n, unix.O_RDONLY|unix.O_DIRECTORY, &st)
	f.unlockNode(n)
	if err != nil {
		return f.status(err)
	}
	defer unix.Close(dir)
	return f.status(unix.Fsync(dir))
}

// readEntries calls add for the entries of dir from the request's offset on, until add returns false. The offsets are
// the real folder's own, so nothing is kept from one request to the next.
func readEntries(dir int, in *fuse.ReadIn, add func(fuse.DirEntry) bool) error {
	if _, err := unix.Seek(dir, int64(in.Offset), unix.SEEK_SET); err != nil {
		return err
	}
	space := scratch.Get().(*[scratchSize]byte)
	defer scratch.Put(space)
	buffer := space[:min(max(in.Size/4, 1024), 16<<10)]
	for {
		size, err := unix.Getdents(dir, buffer)
		if err != nil || size == 0 {
			return err
		}
		for rest := buffer[:size]; len(rest) > 0; {
			var entry fuse.DirEntry
			rest = rest[entry.Parse(rest):]
			if fits := add(entry); !fits {
				return nil
			}
		}
	}
}
