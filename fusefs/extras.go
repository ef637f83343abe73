//go:build linux

package fusefs

import (
	"math"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

func (f *filesystem) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	parent, mode := f.tree.node(in.NodeId), f.masked(in.NodeId, in.Mode, in.Umask)
	h := &handle{flags: int(in.Flags) &^ unix.O_TRUNC}
	// The file may be given a name while it is still being written.
	path, err := f.tree.childPath(parent, "-")
	if err == nil {
		h.writer, err = f.guard.Access(int(in.Pid), true, path)
	}
	if err != nil {
		return f.status(err)
	}
	f.enter(parent)
	defer f.leave(parent)
	return f.status(f.withFile(parent, func(dir int) error {
		fd, err := unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC|int(in.Flags)&unix.O_EXCL, mode&0o7777)
		if err != nil {
			return err
		}
		if f.forOthers {
			keepingPrivileges(fd, mode, func() { _ = unix.Fchown(fd, int(in.Uid), groupFor(in.Owner, dir)) })
		}
		f.openNew(h, nil, "", fd, nil, out)
		return nil
	}))
}

// modifyAs is modify for the requests that do not say when to drop privileges. The disk never does that for root.
func (f *filesystem) modifyAs(caller fuse.Owner, h *handle, offset int64, change func(fd int) error) error {
	err := f.modify(h, offset, change)
	if err == nil && caller.Uid != 0 && dropPrivileges(h.node.open.view()) {
		f.dropAttributes(h.node)
	}
	return err
}

func (f *filesystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h := f.handle(in.Fh)
	f.enter(h.node)
	defer f.leave(h.node)
	return f.status(f.modifyAs(in.Owner, h, -1, func(fd int) error { return unix.Fallocate(fd, in.Mode, int64(in.Offset), int64(in.Length)) }))
}

func (f *filesystem) CopyFileRange(_ <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	from, to := f.handle(in.FhIn), f.handle(in.FhOut)
	f.findSource(to, in.Pid)
	if err := f.lockForReading(from.node); err != nil {
		return 0, f.status(err)
	}
	f.distrust(from, from.sheltered())
	source, err := duplicate(from.readFD(from.sheltered()))
	from.node.mu.RUnlock()
	if err != nil {
		return 0, f.status(err)
	}
	defer unix.Close(source)
	f.enter(to.node)
	defer f.leave(to.node)
	copied := 0
	fromOffset, toOffset := int64(in.OffIn), int64(in.OffOut)
	err = f.modifyAs(in.Owner, to, toOffset, func(fd int) (err error) {
		copied, err = unix.CopyFileRange(source, &fromOffset, fd, &toOffset, int(min(in.Len, math.MaxInt32/16)), 0)
		return err
	})
	return uint32(max(copied, 0)), f.status(err)
}

func (f *filesystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	h := f.handle(in.Fh)
	if err := f.lockForReading(h.node); err != nil {
		return f.status(err)
	}
	defer h.node.mu.RUnlock()
	offset, err := unix.Seek(h.readFD(h.sheltered()), int64(in.Offset), int(in.Whence)) // reads and writes never use the position
	out.Offset = uint64(offset)
	return f.status(err)
}
