//go:build linux

package fusefs

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/gitguard"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// caller identifies who sent a request about n. No lock may be held.
func (f *filesystem) caller(in *fuse.InHeader, n *node, writing bool) (*guard.Writer, error) {
	paths := f.tree.paths(n)
	if len(paths) == 0 {
		last, _ := f.tree.path(n)
		paths = []string{last}
		if last == "" {
			return nil, nil
		}
	}
	return f.guard.Access(int(in.Pid), writing, paths...)
}

func (f *filesystem) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	f.keeper.Await()
	n := f.tree.node(in.NodeId)
	h := &handle{node: n, flags: int(in.Flags), opened: time.Now()}
	if h.flags&flagExec == 0 {
		var err error
		if h.writer, err = f.caller(&in.InHeader, n, h.writes()); err != nil {
			return f.status(err)
		}
	}
	f.enter(n)
	if f.mustQueue(h) {
		if !f.turns.TryAcquire(n) {
			f.leave(n)
			f.transport.standBy()
			// Every wait in the queue is short, and most interrupts are only Go's SIGURG.
			_ = f.turns.Acquire(context.Background(), n)
			f.enter(n)
		}
		defer f.turns.Release(n)
		_ = f.await(n, nil, func() time.Duration {
			patience := n.open.obstacle(h)
			if patience > 0 {
				n.contended = time.Now()
			}
			return patience
		})
	}
	defer f.leave(n)
	if err := f.open(h, out); err != nil {
		return f.status(err)
	}
	// Mode holds the request's FUSE flags.
	if in.Mode&fuse.OPEN_KILL_SUIDGID != 0 && dropPrivileges(n.open.view()) {
		f.dropAttributes(n)
	}
	return fuse.OK
}

func (f *filesystem) open(h *handle, out *fuse.OpenOut) error {
	n := h.node
	access := h.flags & unix.O_ACCMODE
	if h.writes() && h.reads() {
		access = unix.O_RDWR
	}
	if n.open != nil && (h.truncates() || n.open.stagesMode(h)) {
		f.endSaveQuietly(n)
	}
	var st syscall.Stat_t
	paths, fd := f.tree.paths(n), noFD
	if h.writes() || !f.isCached(n, paths, &st) {
		var err error
		if fd, err = f.openNode(n, access, &st); err != nil {
			return err
		}
		if err := affordable(fd); err != nil {
			unix.Close(fd)
			return err
		}
		if len(paths) > 1 {
			paths = f.tree.paths(n) // some may have proved wrong
		}
	}
	if h.flags&flagExec != 0 && daemonUID != 0 && st.Uid == daemonUID && st.Mode&syscall.S_IXUSR == 0 {
		unix.Close(fd)
		return unix.EACCES // the kernel has asked only whether anyone may run it
	}
	stat := identity.FromSyscall(&st)
	if len(paths) == 0 && h.writer != nil && h.writes() && (n.open == nil && !h.writer.Beside(n.remover) || f.displaced(h)) {
		unix.Close(fd)
		last, _ := f.tree.path(n)
		if last == "" {
			return unix.ESTALE
		}
		return f.guard.Misdirected(h.writer, last, true) // it was replaced while we waited
	}
	current := stat.Version == n.cached || n.open != nil && n.open.save != nil
	alone := n.open == nil
	f.attach(h, fd, h.reads(), h.writes())
	if h.truncates() {
		if err := f.beginTruncation(h); err != nil {
			f.detach(h)
			return err
		}
		n.cached, current = stat.Version, true // the kernel empties its cache itself
	} else if h.writer != nil && h.reads() {
		f.observe(h, paths, stat)
	} else if h.writer != nil && h.flags&unix.O_APPEND == 0 && len(paths) > 0 && n.open.save == nil {
		if err := f.guard.Opening(f.withLocks(h.writer), paths[0]); err != nil {
			f.detach(h)
			return err
		}
	}
	// The observation must name the bytes that the reader gets.
	switch {
	case current && (n.paged || h.writes()):
	case alone && !h.writes() && n.told.Load() == digest(&st) && f.preload(h, stat):
		n.cached, current = stat.Version, true
	case !current:
		h.refreshes = stat.Version
		if n.told.Load() != digest(&st) {
			f.dropAttributes(n)
		}
	}
	n.paged = n.paged || !h.writes()
	f.fillOpen(h, current, out)
	return nil
}

func (f *filesystem) observe(h *handle, paths []string, stat identity.Stat) {
	if stat.Links > 1 {
		h.node.linked.Store(true)
	}
	for _, path := range paths {
		f.guard.Observe(h.writer, path, stat)
	}
	if len(paths) > 0 {
		return
	}
	// One that reads through /dev/fd a file which it has removed itself learns nothing of the name.
	if last, _ := f.tree.path(h.node); last != "" && !h.writer.Beside(h.node.remover) {
		f.guard.ObserveUnknown(h.writer, last)
	}
}

func (f *filesystem) fillOpen(h *handle, keepCache bool, out *fuse.OpenOut) {
	out.Fh = h.id
	if keepCache {
		out.OpenFlags |= fuse.FOPEN_KEEP_CACHE
	}
	// FLUSH tells how a staged save's writer ended, reports a verdict, and releases fcntl locks. Without it they go at RELEASE.
	plainSave := !h.reads() && h.flags&(unix.O_TRUNC|unix.O_CREAT) != 0 && !h.node.open.staged()
	h.unflushed = len(h.node.open.locks) == 0 && (!h.writes() || plainSave)
	if h.unflushed {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH
	}
	// On a contended file readers bypass the cache too, so that even one that outstays its grace is not torn.
	contended := time.Since(h.node.contended) < 2*save.LongestHold && h.node.cached.Size < maxTransfer
	h.direct = h.writer != nil && (h.writes() || contended) && (f.mapsDirect || !h.reads())
	if h.direct {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
}

func (f *filesystem) Create(_ <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	h := &handle{flags: int(in.Flags) &^ unix.O_TRUNC}
	kind := save.Replace
	if h.flags&unix.O_APPEND != 0 {
		kind = save.Append
	}
	mode := f.masked(in.NodeId, in.Mode, in.Umask)
	err := f.withName(&in.InHeader, base, func(at place) error {
		fd := noFD
		create := func() (created identity.Version, err error) {
			if fd, err = f.root.OpenFD(at.path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
				return created, err
			}
			if err = affordable(fd); err != nil {
				return created, errors.Join(err, f.root.Remove(at.path))
			}
			keepingPrivileges(fd, mode, func() { f.giveTo(in.Owner, at) })
			return versionOf(fd), nil
		}
		var begun *guard.Save
		var err error
		h.writer = at.writer
		if h.writer == nil {
			_, err = create()
		} else {
			begun, err = f.guard.Create(f.withLocks(h.writer), at.path, kind, create)
		}
		if err != nil {
			if fd != noFD {
				unix.Close(fd)
				go f.dropName(at.parent, base) // a failing disk may not have let the file go again
			}
			return err
		}
		if gitguard.IsRefLock(at.path) {
			h.refLock.Store(&at.path)
		}
		f.openNew(h, at.parent, base, fd, begun, out)
		return nil
	})
	if errors.Is(err, fs.ErrExist) && h.flags&unix.O_EXCL == 0 {
		return statusStale // it has just appeared underneath; the kernel will find it and open it
	}
	return f.status(err)
}

// openNew makes h the first handle of a file that has just been created. It needs moves.
func (f *filesystem) openNew(h *handle, parent *node, base string, fd int, begun *guard.Save, out *fuse.CreateOut) {
	var st syscall.Stat_t
	_ = syscall.Fstat(fd, &st) // cannot fail on an open file
	f.dead.noteBirth()
	n := f.tree.adopt(parent, base, &st)
	n.mu.Lock()
	defer n.mu.Unlock()
	h.node, n.cached, n.touched = n, identity.FromSyscall(&st).Version, time.Now().Unix()
	f.attach(h, fd, true, true)
	if begun != nil {
		h.failed = f.track(h, begun, true)
	}
	if parent == nil {
		parent = f.tree.root
		f.pin(n)
	}
	f.fillEntry(n, parent, &st, &out.EntryOut)
	f.fillOpen(h, true, &out.OpenOut)
}

func (f *filesystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	h := f.handle(in.Fh)
	f.enter(h.node)
	s := h.node.open.save
	if s == nil || s.handle != h || len(h.node.open.locks) > 0 || scope.RestsOn(s.Path()) {
		f.release(h)
		return
	}
	// Its writer has moved on, so the commit can overlap with its next requests.
	s.Closing()
	f.leave(h.node)
	f.offload(func() {
		f.enter(h.node)
		f.release(h)
	})
}

// release ends h, and leaves its node.
func (f *filesystem) release(h *handle) {
	defer f.leave(h.node)
	f.detach(h)
	if path, named := f.tree.path(h.node); named && h.wrote {
		f.guard.Scope.Changed(path)
	}
}
