//go:build linux

package fusefs

import (
	"math"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// modifyAs is modify for FALLOCATE and COPY_FILE_RANGE. Unlike WRITE, they have no flag that says when to clear
// set-user-id, and the disk does not clear it for a daemon that runs as root.
func (f *filesystem) modifyAs(caller fuse.Owner, h *handle, offset int64, change func(fd int) error) error {
	err := f.modify(h, offset, change)
	if err == nil && caller.Uid != 0 {
		f.dropPrivilegesOf(h.node)
	}
	return err
}

// Fallocate serves fallocate(2). It can punch holes and extend the file, so it is judged as a write.
func (f *filesystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h := f.handle(in.Fh)
	f.lockNode(h.node)
	defer f.unlockNode(h.node)
	return f.status(f.modifyAs(in.Owner, h, noOffset, func(fd int) error {
		return unix.Fallocate(fd, in.Mode, int64(in.Offset), int64(in.Length))
	}))
}

// CopyFileRange serves copy_file_range(2), which GNU cp and cat use in place of read and write. It counts as a read of
// one file and a write to the other. The source's descriptor is duplicated so that the two nodes, which may be the
// same, are never locked together.
func (f *filesystem) CopyFileRange(_ <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	from, to := f.handle(in.FhIn), f.handle(in.FhOut)
	f.findSource(to, in.Pid)
	if err := f.lockForReading(from.node); err != nil {
		return 0, f.status(err)
	}
	f.noteStagedRead(from, from.isolated())
	source, err := duplicate(from.readFD(from.isolated()))
	from.node.mu.RUnlock()
	if err != nil {
		return 0, f.status(err)
	}
	defer unix.Close(source)
	f.lockNode(to.node)
	defer f.unlockNode(to.node)
	copied := 0
	fromOffset, toOffset := int64(in.OffIn), int64(in.OffOut)
	err = f.modifyAs(in.Owner, to, toOffset, func(fd int) (err error) {
		copied, err = unix.CopyFileRange(source, &fromOffset, fd, &toOffset, int(min(in.Len, math.MaxInt32/16)), 0)
		return err
	})
	return uint32(max(copied, 0)), f.status(err)
}

// Lseek serves lseek(2) with SEEK_DATA or SEEK_HOLE. The kernel handles other seeks itself.
func (f *filesystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	h := f.handle(in.Fh)
	if err := f.lockForReading(h.node); err != nil {
		return f.status(err)
	}
	defer h.node.mu.RUnlock()
	// Moving the shared descriptor's position is harmless, since every read and write gives its own offset.
	offset, err := unix.Seek(h.readFD(h.isolated()), int64(in.Offset), int(in.Whence))
	out.Offset = uint64(offset)
	return f.status(err)
}
