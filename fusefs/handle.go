//go:build linux

package fusefs

import (
	"cmp"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// handle is one open of a file. What changes in it is guarded by node.mu.
type handle struct {
	id    uint64
	node  *node
	flags int
	// writer is who opened it, or nil if the guard has no interest in the file.
	writer *guard.Writer
	opened time.Time
	// direct handles bypass the page cache, so they can be given other bytes than readers get.
	direct bool
	// started is set once it has read, and follows once it has met the end or begun again.
	started, follows atomic.Bool
	// within is the save that it shared when it began to read, if any.
	within atomic.Pointer[openSave]
	// former is the file that a save has replaced under it, for it to finish reading.
	former *os.File
	// lazy is set while it may lack a real file.
	lazy atomic.Bool
	// unflushed handles get no FLUSH.
	unflushed bool
	// refreshes is the version that the page cache holds once this open has dropped it.
	refreshes identity.Version

	// wrote is set once a write of its has been allowed.
	wrote bool
	// informed is set if that rested on an observation, which can go stale again.
	informed bool
	// failed is why its staged save was not published.
	failed error
	// suspended is its save, if others have been let in meanwhile.
	suspended *openSave
	// source is who has first written through it, if a shell has opened it.
	source atomic.Pointer[guard.Writer]
	// refLock is its path until the first write, if it is the lock file of a ref.
	refLock atomic.Pointer[string]
	// strayed is set once it writes to a file that another has replaced, which then had strayedAt bytes.
	strayed   bool
	strayedAt int64
}

// save returns the one that h's writes go to, if any.
func (h *handle) save() *openSave { return cmp.Or(h.suspended, h.node.open.save) }

func (h *handle) reads() bool     { return h.flags&unix.O_ACCMODE != unix.O_WRONLY }
func (h *handle) writes() bool    { return h.flags&unix.O_ACCMODE != unix.O_RDONLY || h.truncates() }
func (h *handle) truncates() bool { return h.flags&unix.O_TRUNC != 0 }

// sheltered reports whether h is kept from others' saves until it has read the
// file once. After that it follows them, as `tail -f` must.
func (h *handle) sheltered() bool { return h.direct && !h.follows.Load() }

// openFile is what the handles of one node share. They share descriptors, so
// that all of them follow a save to its new inode.
type openFile struct {
	reader, writer int
	// owesReader is set if a handle was opened to read without the real file.
	owesReader bool
	handles    []*handle
	save       *openSave
	locks      []*heldLock
	// changed is closed, and replaced, whenever something that is waited for may have happened.
	changed chan struct{}
}

func (o *openFile) staged() bool { return o.save != nil && o.save.stagedFD != noFD }

// stagesMode reports whether h's own save has changed the mode, which its open is to be checked against.
func (o *openFile) stagesMode(h *handle) bool {
	var published, staged syscall.Stat_t
	return daemonUID != 0 && o.staged() && o.save.shares(h) && !o.save.Pending().Copies() &&
		syscall.Fstat(o.real(), &published) == nil && syscall.Fstat(o.view(), &staged) == nil && published.Mode != staged.Mode
}

// real returns a descriptor of the published file, readable if any is.
func (o *openFile) real() int {
	if o.reader != noFD {
		return o.reader
	}
	return o.writer
}

// view returns the file as the kernel's cache sees it: the staged one, during a save.
func (o *openFile) view() int {
	if o.staged() {
		return o.save.stagedFD
	}
	return o.real()
}

func (o *openFile) wake() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

func (o *openFile) closeDescriptors() {
	if o.real() != noFD {
		unix.Close(o.real())
	}
	if o.writer != noFD && o.writer != o.real() {
		unix.Close(o.writer)
	}
}

func (f *filesystem) handle(id uint64) *handle {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handles[id]
}

// attach makes h a handle of its node, and takes over fd. The node must be entered.
func (f *filesystem) attach(h *handle, fd int, readable, writable bool) {
	n := h.node
	if n.open == nil {
		n.open = &openFile{reader: noFD, writer: noFD}
		n.held.Add(1)
	}
	o := n.open
	if readable && o.reader == noFD {
		o.reader = fd
	}
	if writable && o.writer == noFD {
		o.writer = fd
	}
	if fd == noFD {
		o.owesReader = true
		h.lazy.Store(true)
	} else if fd != o.reader && fd != o.writer {
		unix.Close(fd)
	}
	o.handles = append(o.handles, h)
	h.opened = time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastHandle++
	h.id, f.handles[f.lastHandle] = f.lastHandle, h
}

// detach ends h, and its save. The node must be entered.
func (f *filesystem) detach(h *handle) {
	n, o := h.node, h.node.open
	if o.save != nil && o.save.handle == h {
		f.endSaveQuietly(n)
	}
	_ = f.endSuspended(h, false) // a refusal is in history
	f.keepStray(h)
	f.dropLocks(n, func(lock *heldLock) bool { return lock.handle == h })
	o.handles = slices.DeleteFunc(o.handles, func(other *handle) bool { return other == h })
	h.former.Close()
	if h.refreshes.Exists() {
		n.cached = h.refreshes
	}
	if h.wrote && h.failed == nil && !h.strayed && n.cached.Exists() {
		n.cached = versionOf(o.view()) // the kernel has kept its cache in step with its own writes
	}
	o.wake()
	if len(o.handles) == 0 {
		o.closeDescriptors()
		n.open = nil
		f.tree.letGo(n)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.handles, h.id)
}

// await waits until pending, which says how much longer to wait at most,
// returns zero. n must be entered, and is left while waiting.
func (f *filesystem) await(n *node, cancel <-chan struct{}, pending func() time.Duration) error {
	for n.open != nil {
		if s := n.open.save; s != nil && s.closed() {
			f.endSaveQuietly(n) // sooner than its chore would
		}
		patience := pending()
		if patience <= 0 {
			break
		}
		if n.open.changed == nil {
			n.open.changed = make(chan struct{})
		}
		changed, timer := n.open.changed, time.NewTimer(patience)
		f.leave(n)
		f.transport.standBy()
		var err error
		select {
		case <-changed:
		case <-timer.C:
		case <-cancel:
			err = syscall.EINTR
		}
		timer.Stop()
		f.enter(n)
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitCloses lets the RELEASEs be handled that may end a lock or a save of n, and reports
// whether there can be any. n must be entered, and is left while waiting.
func (f *filesystem) awaitCloses(n *node) bool {
	if s := n.open.save; (s == nil || !s.Holds()) && !slices.ContainsFunc(n.open.locks, (*heldLock).endsAtRelease) {
		return false
	}
	f.leave(n)
	defer f.enter(n)
	f.transport.standBy()
	f.transport.awaitCloses(save.CloseGrace)
	return true
}
