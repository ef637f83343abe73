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
)

// handle is one open(2) of a file, which dup(2) and fork(2) may share among many descriptors. node.mu guards the fields
// that change, except for the atomic ones.
type handle struct {
	id    uint64
	node  *node
	flags int
	// writer is who opened it, or nil if the guard has no interest in the file.
	writer *guard.Writer
	opened time.Time
	// direct is set if it bypasses the page cache. Each read then reaches the daemon, which can give it other bytes
	// than the cache has.
	direct bool
	// started is set once it has read some bytes.
	started atomic.Bool
	// following is set once it has reached the end of the file, or gone back to the start. See isolated.
	following atomic.Bool
	// startedInSave is the open save that included it when it began to read, if any.
	startedInSave atomic.Pointer[openSave]
	// oldFile is the file that a save replaced while this handle was halfway through reading it. It reads the rest from
	// there.
	oldFile *os.File
	// openDeferred is set from a deferred open until openDeferredFiles has seen to it.
	openDeferred atomic.Bool
	// noFlush is set if the kernel sends no FLUSH when one of its descriptors is closed. See fillOpen.
	noFlush bool
	// nextCached is the version that the page cache holds once this open has made the kernel drop the old pages. It
	// becomes node.cached when the handle ends.
	nextCached identity.Version

	// wrote is set once a write through it has been allowed.
	wrote bool
	// hasObservation is set if the verdict on its first write rested on an observation. Later writes then need
	// verdicts too.
	hasObservation bool
	// failed is why its staged save was not published.
	failed error
	// suspended is its save, if that has outlasted its timer and no longer holds the file. See expireSave.
	suspended *openSave
	// source is who first wrote through it, if a shell opened it. In `sed s/a/b/ g > f`, writer is the shell and source
	// is sed.
	source atomic.Pointer[guard.Writer]
	// refLock is its path until the first write, if it is the lock file of a ref.
	refLock atomic.Pointer[string]
	// orphaned is set once it writes to a file that another has replaced. orphanedAtSize is the file's size at that
	// moment.
	orphaned       bool
	orphanedAtSize int64
}

// save returns the one that h's writes go to, if any.
func (h *handle) save() *openSave { return cmp.Or(h.suspended, h.node.open.save) }

// inOpenSave reports whether the file has an open save that includes h.
func (h *handle) inOpenSave() bool {
	o := h.node.open
	return o != nil && o.save != nil && o.save.includes(h)
}

func (h *handle) reads() bool     { return h.flags&unix.O_ACCMODE != unix.O_WRONLY }
func (h *handle) writes() bool    { return h.flags&unix.O_ACCMODE != unix.O_RDONLY || h.truncates() }
func (h *handle) truncates() bool { return h.flags&unix.O_TRUNC != 0 }

// isolated reports whether h reads the file as it was, whatever others are saving. That lasts until h has read the file
// once, so that a slow reader does not get half of each version. After that it sees their saves, as `tail -f` must.
func (h *handle) isolated() bool { return h.direct && !h.following.Load() }

// openFile is what the handles of one node share. They share descriptors, so
// that all of them follow a save to its new inode.
type openFile struct {
	// reader and writer are descriptors of the real file. They may be the same, and either may be noFD.
	reader, writer int
	// needsReader is set if a handle's open of the real file was deferred. See openReader.
	needsReader bool
	handles     []*handle
	save        *openSave
	locks       []*heldLock
	// changed is what await waits on. wake closes it whenever a save, a handle or a lock has ended or changed.
	changed chan struct{}
}

func (o *openFile) staged() bool { return o.save != nil && o.save.stagedFD != noFD }

// hasStagedChmod reports whether a save that includes h has changed the staging file's mode. After
// `exec 3> f; chmod 444 f`, opening f to write must fail, although the real file still has its old mode. Such a save is
// therefore published before the open.
func (o *openFile) hasStagedChmod(h *handle) bool {
	if daemonUID == 0 || !o.staged() || !o.save.includes(h) || o.save.Pending().MustCopy() {
		return false
	}
	var published, staged syscall.Stat_t
	if err := syscall.Fstat(o.realFD(), &published); err != nil {
		return false
	}
	if err := syscall.Fstat(o.visibleFD(), &staged); err != nil {
		return false
	}
	return published.Mode != staged.Mode
}

// realFD returns a descriptor of the published file, a readable one if there is one.
func (o *openFile) realFD() int {
	if o.reader != noFD {
		return o.reader
	}
	return o.writer
}

// visibleFD returns a descriptor of the file that the kernel's cache shows: the staging file during a staged save, and
// otherwise the real one.
func (o *openFile) visibleFD() int {
	if o.staged() {
		return o.save.stagedFD
	}
	return o.realFD()
}

func (o *openFile) wake() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

func (o *openFile) closeDescriptors() {
	if o.realFD() != noFD {
		unix.Close(o.realFD())
	}
	if o.writer != noFD && o.writer != o.realFD() {
		unix.Close(o.writer)
	}
}

func (f *filesystem) handle(id uint64) *handle {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handles[id]
}

// attach makes h a handle of its node, and takes over fd, which is noFD for a deferred open. The node must be locked.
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
		o.needsReader = true
		h.openDeferred.Store(true)
	} else if fd != o.reader && fd != o.writer {
		unix.Close(fd)
	}
	o.handles = append(o.handles, h)
	h.opened = time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastHandle++
	h.id = f.lastHandle
	f.handles[h.id] = h
	if fd == noFD {
		f.scheduleDeferredOpens() // only now can the timer find h
	}
}

// detach ends h, with its save and its locks. The node must be locked.
func (f *filesystem) detach(h *handle) {
	n, o := h.node, h.node.open
	if o.save != nil && o.save.handle == h {
		f.endSaveQuietly(n)
	}
	_ = f.endSuspended(h, false) // a refusal is in history
	f.keepOrphanedWrites(h)
	f.dropLocks(n, func(lock *heldLock) bool { return lock.handle == h })
	o.handles = slices.DeleteFunc(o.handles, func(other *handle) bool { return other == h })
	h.oldFile.Close()
	if h.nextCached.Exists() {
		n.cached = h.nextCached
	}
	if h.wrote && h.failed == nil && !h.orphaned && n.cached.Exists() {
		n.cached = versionOf(o.visibleFD()) // the kernel has kept its cache in step with its own writes
	}
	o.wake()
	if len(o.handles) == 0 {
		o.closeDescriptors()
		n.open = nil
		f.tree.releaseHold(n)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.handles, h.id)
}

// openInternal gives w a write handle that the kernel does not know of. The caller detaches it. n must be locked.
func (f *filesystem) openInternal(n *node, w *guard.Writer) (*handle, error) {
	var st syscall.Stat_t
	fd, err := f.openNode(n, unix.O_WRONLY, &st)
	if err != nil {
		return nil, err
	}
	h := &handle{node: n, flags: unix.O_WRONLY, writer: w}
	f.attach(h, fd, false, true)
	return h, nil
}
