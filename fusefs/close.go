//go:build linux

package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Flush serves close(2). It comes for every descriptor, so many times for one open: `{ echo a; /bin/echo b; } > f`
// flushes first while f is still empty. So it ends no save. It reports a refusal while close can still return one,
// notes whether the writer is being killed, and releases the caller's fcntl locks.
//
// The caller may be closing its descriptors in execve(2), which blocks most reads of its /proc entry, so it is not
// identified here.
func (f *filesystem) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	h := f.handle(in.Fh)
	n := h.node
	f.lockNode(n)
	defer f.unlockNode(n)
	f.dropLocks(n, func(lock *heldLock) bool { return !lock.flock && lock.owner == in.LockOwner })
	if s := h.save(); s != nil && s.handle == h {
		return f.status(s.Flush(func() bool { return identity.IsBeingKilled(int(in.Pid)) }))
	}
	return f.status(h.failed)
}

// Release comes once for each handle, when its last descriptor is closed and its last mapping is gone. It ends the
// handle's save. The kernel sends it without making close(2) wait, so it can report no error, and the program's next
// request can be handled before it. See transport.awaitCloses.
func (f *filesystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	h := f.handle(in.Fh)
	f.lockNode(h.node)
	s := h.node.open.save
	// Only a save is ended in the background, and not even that if the file has locks to release, or is one such as
	// .gitignore, on which the next request's verdict may depend.
	if s == nil || s.handle != h || len(h.node.open.locks) > 0 || scope.DependsOn(s.Path()) {
		f.release(h)
		return
	}
	// The writer has moved on, so the commit can overlap with its next requests.
	s.Closing()
	f.unlockNode(h.node)
	f.runInBackground(func() {
		f.lockNode(h.node)
		f.release(h)
	})
}

// release ends h. Its node must be locked, and release unlocks it.
func (f *filesystem) release(h *handle) {
	defer f.unlockNode(h.node)
	f.detach(h)
	if path, named := f.tree.path(h.node); named && h.wrote {
		f.guard.Scope.Changed(path)
	}
}

// Fsync serves fsync(2) and fdatasync(2). The caller is promised that its bytes are in the file, so its save is
// published now, and a refusal is this call's error.
func (f *filesystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	h := f.handle(in.Fh)
	n := h.node
	f.transport.ensureReader()
	f.lockNode(n)
	err := h.failed
	staged := false
	if h.suspended != nil {
		staged = true
		err = f.endSuspended(h, true)
	} else if s := n.open.save; s != nil && s.includes(h) && (s.Timed() || s.Holds()) {
		staged = n.open.staged()
		err = f.endSave(n, true)
	}
	f.unlockNode(n)
	if err != nil || staged {
		return f.status(err) // a staged file was synced as it was published
	}
	if err := f.lockForReading(n); err != nil {
		return f.status(err)
	}
	defer n.mu.RUnlock()
	const dataOnly = 1
	if in.FsyncFlags&dataOnly != 0 {
		return f.status(unix.Fdatasync(n.open.realFD()))
	}
	return f.status(unix.Fsync(n.open.realFD()))
}
