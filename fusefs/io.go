//go:build linux

package fusefs

import (
	"cmp"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// readFD returns the descriptor that h reads. It needs node.mu, at least shared.
func (h *handle) readFD(isolated bool) int {
	if o := h.node.open; isolated && o.staged() && !o.save.includes(h) {
		return o.realFD()
	}
	return h.node.open.visibleFD()
}

// Read serves read(2) on a direct handle, and otherwise fills the page cache. A read of cached pages never gets here,
// which is why the observation is recorded in Open.
func (f *filesystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	h := f.handle(in.Fh)
	n := h.node
	if err := f.lockForReading(n); err != nil {
		return nil, f.status(err)
	}
	defer n.mu.RUnlock()
	if in.Offset == 0 && h.started.Load() {
		h.following.Store(true)
	}
	// sendfile(2) and mmap(2) fill the page cache even through a direct handle. All readers share that cache, so it
	// must not get the old bytes. Only a read that really bypasses it has READ_LOCKOWNER.
	isolated := h.isolated() && in.ReadFlags&fuse.READ_LOCKOWNER != 0
	f.noteStagedRead(h, isolated)
	fd := h.readFD(isolated)
	if h.oldFile != nil && isolated && in.Offset > 0 {
		fd = int(h.oldFile.Fd())
	}
	fromStart := in.Offset == 0 && h.writer != nil && n.open.save == nil && (h.direct || h.writer.WorthHashing())
	var before syscall.Stat_t
	if fromStart {
		_ = syscall.Fstat(fd, &before) // cannot fail on an open file
	}
	size, err := unix.Pread(fd, buffer[:in.Size], int64(in.Offset))
	if err != nil {
		return nil, f.status(err)
	}
	if size == 0 {
		h.following.Store(true)
	} else if first := h.started.CompareAndSwap(false, true); first && h.inOpenSave() {
		h.startedInSave.Store(n.open.save)
	}
	if fromStart {
		f.noteWholeRead(h, fd, identity.FromSyscall(&before), buffer[:size])
	}
	return fuse.ReadResultData(buffer[:size]), fuse.OK
}

// noteWholeRead reports whether content, just read from fd, is all of the version in stat. If so, it gives the content
// to the guard, which can then recognise the same bytes in a later version.
func (f *filesystem) noteWholeRead(h *handle, fd int, stat identity.Stat, content []byte) bool {
	if stat.Size != int64(len(content)) || versionOf(fd) != stat.Version {
		return false
	}
	if path, named := f.tree.path(h.node); named && (h.direct || h.writer.WorthHashing()) {
		if h.direct && h.writes() && time.Since(h.opened) > readerGrace {
			// A program that keeps the file open to read and write has gone back to the start. That counts as a new
			// read.
			f.guard.Observe(h.writer, path, stat)
		}
		f.guard.HashContent(path, stat.Version, content)
	}
	return true
}

// noOffset stands for the offset of a change that is no write, such as a truncation.
const noOffset = -1

// kindOfWrite classifies a change by h at an offset.
func (h *handle) kindOfWrite(offset int64) save.Kind {
	switch o := h.node.open; {
	case h.writer == nil:
		return save.Continue
	case !h.wrote && offset == 0 && len(o.locks) == 0:
		// It may be saving the whole file: gofmt writes first, and truncates afterwards.
		return save.Revise
	case !h.wrote:
		return save.Modify
	case (o.save == nil || o.save.Kind == save.Append) && offset == versionOf(o.writer).Size:
		// A log such as `make > log` has outlasted its first save.
		return save.Append
	case !h.reads() && !h.hasObservation:
		return save.Continue
	}
	return save.Modify
}

// Write serves write(2), and the writeback of a shared mapping, which has WRITE_CACHE and comes from no particular
// process. If the open did not truncate the file, the first write begins a save.
func (f *filesystem) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	h := f.handle(in.Fh)
	if err := f.judgeRefUpdate(h, in.Pid, data); err != nil {
		return 0, f.status(err)
	}
	if in.WriteFlags&fuse.WRITE_CACHE == 0 {
		f.findSource(h, in.Pid)
	}
	f.lockNode(h.node)
	defer f.unlockNode(h.node)
	// If `sed -i` replaces f between the open and the write of `echo x >> f`, the line would go to a file that has no
	// name. Append it to the new file, as if the open had come a moment later.
	if h.writer != nil && in.Flags&unix.O_APPEND != 0 && time.Since(h.opened) < save.LongestHold {
		if next := f.replacement(h); next != nil {
			next.mu.Lock()
			defer next.mu.Unlock()
			defer f.invalidateAttrs(next)
			late, err := f.openInternal(next, h.writer)
			if err != nil {
				return 0, f.status(err)
			}
			defer f.detach(late)
			late.direct = true
			next.cached = identity.Version{} // the kernel does not know that next is being written
			h = late
		}
	}
	return f.write(h, in, data)
}

// findSource sets h.source at the first write through a handle that a shell has opened. No lock may be held.
func (f *filesystem) findSource(h *handle, thread uint32) {
	if h.writer.IsShell() && h.source.Load() == nil {
		source, err := f.guard.Caller(int(thread), false)
		if err != nil {
			source = h.writer
		}
		h.source.Store(source)
	}
}

// write sends data to the staging file of h's save, or else to the real file. The node must be locked.
func (f *filesystem) write(h *handle, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	n := h.node
	offset := int64(in.Offset)
	fromMapping := in.WriteFlags&fuse.WRITE_CACHE != 0
	appends := !fromMapping && in.Flags&unix.O_APPEND != 0
	kind := h.kindOfWrite(offset)
	switch {
	case fromMapping:
		// The kernel writes a mapping back through any handle of the file, so h says nothing about who made the change.
		kind = save.Continue
		if n.open.staged() {
			h = n.open.save.handle
		}
	case appends:
		kind = save.Append
	}
	written := len(data)
	writeRealFile := func() (err error) {
		written, err = writeAt(n.open.writer, data, offset, appends, h.direct && in.Flags&unix.O_DSYNC != 0)
		return err
	}
	var err error
	if appends && h.direct && h.suspended == nil && n.open.staged() && !n.open.save.includes(h) {
		// An append does not wait for another writer's save. It goes to the old file now, and the save adds it to
		// the new content when that is published.
		err = n.open.save.Carry(h.writer, data, writeRealFile)
		f.invalidateAttrs(n)
	} else {
		if _, err := f.prepareChange(h, kind); err != nil {
			return 0, f.status(err)
		}
		if s := h.save(); s != nil && s.stagedFD != noFD {
			if appends {
				offset = versionOf(s.stagedFD).Size
			}
			err = s.Write(data, offset)
		} else {
			err = writeRealFile()
		}
	}
	if err != nil {
		return 0, f.status(err)
	}
	if !fromMapping {
		n.kernelAttrs.Store(attrsOutdated)
	}
	if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
		f.dropPrivilegesOf(n)
	}
	return uint32(written), fuse.OK
}

// modify runs a change to the bytes that is not a write(2), such as a truncation. If the disk fails or fills, a staged
// save is not published. The node must be locked.
func (f *filesystem) modify(h *handle, offset int64, change func(fd int) error) error {
	fd, err := f.prepareChange(h, h.kindOfWrite(offset))
	if err != nil {
		return err
	}
	err = change(fd)
	s := h.save()
	if s == nil {
		return err
	}
	if err == unix.ENOSPC || err == unix.EDQUOT || err == unix.EIO { //nolint:errorlint // bare errnos
		s.Fail(err)
	}
	return cmp.Or(err, s.Failure())
}
