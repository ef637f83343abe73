//go:build linux

package fusefs

import (
	"cmp"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// readFD returns the descriptor that h reads. Its node must be locked.
func (h *handle) readFD(sheltered bool) int {
	if o := h.node.open; sheltered && o.staged() && !o.save.shares(h) {
		return o.real()
	}
	return h.node.open.view()
}

func (f *filesystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	h := f.handle(in.Fh)
	n := h.node
	if err := f.lockForReading(n); err != nil {
		return nil, f.status(err)
	}
	defer n.mu.RUnlock()
	if in.Offset == 0 && h.started.Load() {
		h.follows.Store(true)
	}
	// sendfile and mmap fill the cache that all share, even through a direct handle. Only a direct read names its owner.
	sheltered := h.sheltered() && in.ReadFlags&fuse.READ_LOCKOWNER != 0
	f.distrust(h, sheltered)
	fd := h.readFD(sheltered)
	if h.former != nil && sheltered && in.Offset > 0 {
		fd = int(h.former.Fd())
	}
	fromStart := in.Offset == 0 && h.writer != nil && n.open.save == nil && (h.direct || h.writer.Learns())
	var before syscall.Stat_t
	if fromStart {
		_ = syscall.Fstat(fd, &before) // cannot fail on an open file
	}
	size, err := unix.Pread(fd, buffer[:in.Size], int64(in.Offset))
	if err != nil {
		return nil, f.status(err)
	}
	if size == 0 {
		h.follows.Store(true)
	} else if !h.started.Swap(true) && n.open.save != nil && n.open.save.shares(h) {
		h.within.Store(n.open.save)
	}
	if fromStart {
		f.readWhole(h, fd, identity.FromSyscall(&before), buffer[:size])
	}
	return fuse.ReadResultData(buffer[:size]), fuse.OK
}

// readWhole reports whether content, just read from fd, is all of the version in stat. If so, it tells the guard.
func (f *filesystem) readWhole(h *handle, fd int, stat identity.Stat, content []byte) bool {
	if stat.Size != int64(len(content)) || versionOf(fd) != stat.Version {
		return false
	}
	if path, named := f.tree.path(h.node); named && (h.direct || h.writer.Learns()) {
		if h.direct && h.writes() && time.Since(h.opened) > readerGrace {
			f.guard.Observe(h.writer, path, stat) // it has gone back to read the file again
		}
		f.guard.Learn(path, stat.Version, content)
	}
	return true
}

// kindOfWrite classifies a change by h at an offset.
func (h *handle) kindOfWrite(offset int64) save.Kind {
	switch o := h.node.open; {
	case h.writer == nil:
		return save.Continue
	case !h.wrote && offset == 0 && len(o.locks) == 0:
		return save.Revise
	case !h.wrote:
		return save.Modify
	case (o.save == nil || o.save.Kind == save.Append) && offset == versionOf(o.writer).Size:
		return save.Append // a log that has outlasted its save
	case !h.reads() && !h.informed:
		return save.Continue
	}
	return save.Modify
}

func (f *filesystem) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	h := f.handle(in.Fh)
	if err := f.movingRef(h, in.Pid, data); err != nil {
		return 0, f.status(err)
	}
	if in.WriteFlags&fuse.WRITE_CACHE == 0 {
		f.findSource(h, in.Pid)
	}
	f.enter(h.node)
	defer f.leave(h.node)
	// An append whose file was replaced just after it opened counts as having opened later.
	if h.writer != nil && in.Flags&unix.O_APPEND != 0 && time.Since(h.opened) < save.LongestHold {
		if next := f.successor(h); next != nil {
			next.mu.Lock()
			defer next.mu.Unlock()
			defer f.dropAttributes(next)
			late, err := f.openBriefly(next, h.writer)
			if err != nil {
				return 0, f.status(err)
			}
			defer f.detach(late)
			h, late.direct, next.cached = late, true, identity.Version{}
		}
	}
	return f.write(h, in, data)
}

// findSource notes who first writes through a handle that a shell has opened. No lock may be held.
func (f *filesystem) findSource(h *handle, thread uint32) {
	if h.writer.Redirects() && h.source.Load() == nil {
		source, err := f.guard.Caller(int(thread), false)
		if err != nil {
			source = h.writer
		}
		h.source.Store(source)
	}
}

func (f *filesystem) write(h *handle, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	n := h.node
	offset := int64(in.Offset)
	kind := h.kindOfWrite(offset)
	switch {
	case in.WriteFlags&fuse.WRITE_CACHE != 0:
		// The kernel writes a mapping back through whichever handle it likes.
		kind = save.Continue
		if n.open.staged() {
			h = n.open.save.handle
		}
	case in.Flags&unix.O_APPEND != 0:
		kind = save.Append
	}
	appends, written := in.WriteFlags&fuse.WRITE_CACHE == 0 && in.Flags&unix.O_APPEND != 0, len(data)
	write := func() (err error) {
		written, err = writeAt(n.open.writer, data, offset, appends, h.direct && in.Flags&unix.O_DSYNC != 0)
		return err
	}
	var err error
	if appends && h.direct && h.suspended == nil && n.open.staged() && !n.open.save.shares(h) {
		err = n.open.save.Carry(h.writer, data, write)
		f.dropAttributes(n)
	} else if _, err = f.prepare(h, kind); err == nil && h.save() != nil && h.save().stagedFD != noFD {
		if appends {
			offset = versionOf(h.save().stagedFD).Size
		}
		err = h.save().Write(data, offset)
	} else if err == nil {
		err = write()
	}
	if err != nil {
		return 0, f.status(err)
	}
	if in.WriteFlags&fuse.WRITE_CACHE == 0 {
		n.told.Store(toldBeforeChange)
	}
	if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 && dropPrivileges(n.open.view()) {
		f.dropAttributes(n)
	}
	return uint32(written), fuse.OK
}

// modify runs any other change to the bytes. The node must be entered.
func (f *filesystem) modify(h *handle, offset int64, change func(fd int) error) error {
	fd, err := f.prepare(h, h.kindOfWrite(offset))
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

func (f *filesystem) truncate(h *handle, size int64) error {
	n := h.node
	// Emptying the file begins a save of h's own: the handle of its writer's last one may be closing.
	s := h.save()
	own := s != nil && (s.handle == h || size > 0 && n.open.staged() && s.shares(h))
	switch {
	case own || h.writer == nil:
	case size == 0 && h.failed == nil:
		if err := f.makeWay(n, h.writer, policy.Overwrite); err != nil {
			return err
		}
		// The kernel holds the file's lock, so only those who need none can be waited
		// for, and for one grace only: others keep opening.
		deadline := time.Now().Add(readerGrace)
		_ = f.await(n, nil, func() time.Duration { return min(n.open.readersNeed(h, false), time.Until(deadline)) })
		if err := f.makeWay(n, h.writer, policy.Overwrite); err != nil {
			return err
		}
		return f.beginTruncation(h)
	case size == versionOf(n.open.writer).Size && !n.open.staged():
		return f.retouch(n, h.writer, func(int) error { return unix.Ftruncate(n.open.writer, size) })
	}
	return f.modify(h, -1, func(fd int) error { return unix.Ftruncate(fd, size) })
}

// openBriefly gives w a write handle that the kernel does not know. n must be entered.
func (f *filesystem) openBriefly(n *node, w *guard.Writer) (*handle, error) {
	var st syscall.Stat_t
	fd, err := f.openNode(n, unix.O_WRONLY, &st)
	if err != nil {
		return nil, err
	}
	h := &handle{node: n, flags: unix.O_WRONLY, writer: w}
	f.attach(h, fd, false, true)
	return h, nil
}

// truncateByName is truncate(2): an open, a truncation and a close in one.
func (f *filesystem) truncateByName(n *node, w *guard.Writer, size int64) error {
	if n.open != nil && n.open.stagesMode(&handle{writer: w}) {
		f.endSaveQuietly(n)
	}
	h, err := f.openBriefly(n, w)
	if err != nil {
		return err
	}
	defer f.detach(h)
	if err := f.truncate(h, size); err != nil || n.open.save == nil || n.open.save.handle != h {
		return err
	}
	return f.endSave(n, false)
}

// Flush runs at every close of a descriptor, so many times for one open:
// `{ echo a; /bin/echo b; } > f` flushes first while f is empty. It ends no
// save. Its caller may be in exec, which blocks most reads of /proc.
func (f *filesystem) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	h := f.handle(in.Fh)
	n := h.node
	f.enter(n)
	defer f.leave(n)
	f.dropLocks(n, func(lock *heldLock) bool { return !lock.flock && lock.owner == in.LockOwner })
	if s := h.save(); s != nil && s.handle == h {
		return f.status(s.Flush(func() bool { return identity.IsBeingKilled(int(in.Pid)) }))
	}
	return f.status(h.failed)
}

func (f *filesystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	h := f.handle(in.Fh)
	n := h.node
	f.transport.standBy()
	f.enter(n)
	err, staged := h.failed, false
	if h.suspended != nil {
		err, staged = f.endSuspended(h, true), true
	} else if s := n.open.save; s != nil && s.shares(h) && (s.Timed() || s.Holds()) {
		staged = n.open.staged()
		err = f.endSave(n, true)
	}
	f.leave(n)
	if err != nil || staged {
		return f.status(err)
	}
	if err := f.lockForReading(n); err != nil {
		return f.status(err)
	}
	defer n.mu.RUnlock()
	const dataOnly = 1
	if in.FsyncFlags&dataOnly != 0 {
		return f.status(unix.Fdatasync(n.open.real()))
	}
	return f.status(unix.Fsync(n.open.real()))
}
