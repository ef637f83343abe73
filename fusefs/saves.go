//go:build linux

package fusefs

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// When saves begin and end. Everything here needs its node entered.

// openSave is a guard.Save, and the handle that began it.
type openSave struct {
	*guard.Save
	handle *handle
	// stagedFD is a descriptor of its own, which becomes the node's when the save is published.
	stagedFD int
}

func (s *openSave) closed() bool { return s.State() == save.Closed }

// shares reports whether h sees and adds to the save: its opener, and their descendants.
func (s *openSave) shares(h *handle) bool { return h == s.handle || h.writer.Under(s.Writer()) }

var unstaged = map[save.Kind]save.Kind{save.Replace: save.Rewrite, save.Revise: save.Modify}

// begin asks the guard, and makes h the writer of the node's save, if it gets one.
func (f *filesystem) begin(h *handle, kind save.Kind) error {
	if h.writer == nil {
		return nil
	}
	path, named := f.guardedPath(h.node)
	if !named {
		return f.judgeStray(h, kind)
	}
	w := f.withLocks(h.writer)
	begun, err := f.guard.Begin(w, path, kind)
	if inPlace, stages := unstaged[kind]; stages && errors.Is(err, fs.ErrPermission) {
		kind = inPlace // the file has become read-only, which does not bind a handle that is open
		begun, err = f.guard.Begin(w, path, kind)
	}
	if begun == nil {
		return err
	}
	for _, other := range f.otherNames(h.node, path) {
		begun.AlsoAt(other)
	}
	return f.track(h, begun, kind == save.Replace || kind == save.Revise || kind == save.Modify && !h.wrote)
}

// guardedPath picks, of a node's names, the one that the guard cares most about.
func (f *filesystem) guardedPath(n *node) (best string, named bool) {
	for _, path := range f.tree.paths(n) {
		if !named || f.guard.Scope.Classify(path) > f.guard.Scope.Classify(best) {
			best, named = path, true
		}
	}
	return best, named
}

// track makes a save the node's. One that is a whole save, and not more of an earlier one, gets the timer.
func (f *filesystem) track(h *handle, begun *guard.Save, whole bool) error {
	n := h.node
	s := &openSave{Save: begun, handle: h, stagedFD: noFD}
	if staged := s.Staged(); staged != nil {
		fd, err := duplicate(int(staged.Fd()))
		if err != nil {
			s.Fail(err)
			_, err = s.Commit(false)
			return err
		}
		s.stagedFD = fd
		n.staged.Store(true)
	}
	if whole && (!s.Locked() || s.Holds()) {
		s.StartTimer(func() { f.expire(n, s) })
	}
	if s.Informed() {
		n.contended = time.Now()
	}
	n.open.save, h.informed = s, h.informed || !h.wrote && s.Informed()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saving[n] = s
	return nil
}

// expire is called when s has kept others waiting for long enough.
func (f *filesystem) expire(n *node, s *openSave) {
	f.enter(n)
	defer f.leave(n)
	if n.open == nil || n.open.save != s {
		return
	}
	switch expiry := s.Expire(); {
	case expiry == guard.Wait:
	case expiry == guard.Suspend && s.handle.direct && !s.closed(): // others could not be kept from a cached handle's bytes
		s.Suspend()
		s.handle.suspended = s
		f.untrack(n)
		f.showRealFile(n, false)
	default:
		f.endSaveQuietly(n)
	}
}

func (f *filesystem) untrack(n *node) {
	n.open.save = nil
	f.mu.Lock()
	delete(f.saving, n)
	f.mu.Unlock()
	n.open.wake()
}

// beginTruncation starts a save that replaces the whole content.
func (f *filesystem) beginTruncation(h *handle) error {
	o := h.node.open
	kind := save.Replace
	if len(o.locks) > 0 {
		kind = save.Rewrite // the locks are on the real inode
	}
	if err := f.begin(h, kind); err != nil {
		return err
	}
	h.node.touched = time.Now().Unix()
	if o.staged() {
		h.wrote = true
		return nil
	}
	if versionOf(o.writer).Size > 0 {
		f.changing(h)
	}
	return unix.Ftruncate(o.writer, 0)
}

// changing must come before each change to the bytes, once it is allowed.
func (f *filesystem) changing(h *handle) {
	h.wrote, h.node.paged, h.node.touched = true, false, time.Now().Unix()
	if s := h.save(); s != nil {
		s.Changing(h.source.Load())
	}
}

// prepare gets the verdict on a change by h, and returns the descriptor to make it on.
func (f *filesystem) prepare(h *handle, kind save.Kind) (int, error) {
	n := h.node
	if h.failed != nil {
		return noFD, h.failed
	}
	if h.suspended == nil && !f.joins(h, kind) {
		if kind == save.Revise || kind == save.Modify {
			if err := f.makeWay(n, h.writer, policy.Overwrite); err != nil {
				return noFD, err
			}
		}
		f.endSaveQuietly(n)
		if err := f.begin(h, kind); err != nil {
			return noFD, err
		}
	}
	f.changing(h)
	if s := h.save(); s != nil && s.stagedFD != noFD {
		return s.stagedFD, nil
	}
	return n.open.writer, nil
}

// joins reports whether a change belongs to the save that is open.
func (f *filesystem) joins(h *handle, kind save.Kind) bool {
	s := h.node.open.save
	switch {
	case s == nil || s.Kind == save.Append && kind != save.Append:
		return false
	case s.handle == h:
		return true
	case s.closed():
		return false
	case s.stagedFD != noFD:
		return s.shares(h)
	}
	// The writers of a database take turns under its lock; its content is kept once, not at each turn.
	path, _ := f.tree.path(h.node)
	return h.writer != nil && s.Locked() && f.withLocks(h.writer).Locks(path)
}

// endSaveQuietly is endSave where nobody can be told the outcome. A refusal is
// in history, and its writer meets it at its next write.
func (f *filesystem) endSaveQuietly(n *node) { _ = f.endSave(n, false) }

// endSave commits the node's save, if it has one.
func (f *filesystem) endSave(n *node, durable bool) error {
	if n.open == nil || n.open.save == nil {
		return nil
	}
	s := n.open.save
	asWritten, err := s.commit(durable)
	f.untrack(n)
	if s.stagedFD != noFD {
		f.followSave(n, s)
		f.showRealFile(n, asWritten)
	}
	return err
}

// endSuspended commits h's suspended save, if it has one.
func (f *filesystem) endSuspended(h *handle, durable bool) error {
	s, n := h.suspended, h.node
	if s == nil {
		return nil
	}
	h.suspended = nil
	_, err := s.commit(durable)
	f.followSave(n, s)
	if err == nil {
		f.showRealFile(n, false)
	}
	return err
}

func (s *openSave) commit(durable bool) (asWritten bool, err error) {
	asWritten, err = s.Commit(durable || s.handle.flags&unix.O_DSYNC != 0)
	if err != nil {
		s.handle.failed = err
	}
	return asWritten, err
}

// followSave moves the node to the inode that a save has published, if it has.
func (f *filesystem) followSave(n *node, s *openSave) {
	o, successor := n.open, s.stagedFD
	path, _ := f.guardedPath(n)
	var there, staged syscall.Stat_t
	if f.root.Peek(path, &there) == nil && syscall.Fstat(successor, &staged) == nil && inodeOf(&there) == inodeOf(&staged) {
		f.tree.rebind(n, inodeOf(&there))
		for _, h := range o.handles {
			if h.sheltered() && h.started.Load() && h.within.Load() != s && h.former == nil && !h.wrote {
				if fd, err := duplicate(o.reader); err == nil {
					h.former = os.NewFile(uintptr(fd), path)
				}
			}
		}
		o.closeDescriptors()
		o.reader, o.writer = successor, successor
	} else {
		unix.Close(successor)
	}
	f.guard.Scope.Changed(path)
}

// showRealFile ends the kernel's view of a staged file. Its cache is still right if that was published as written.
func (f *filesystem) showRealFile(n *node, asWritten bool) {
	o := n.open
	n.staged.Store(false)
	if !asWritten || n.told.Load() > toldBeforeChange {
		f.dropAttributes(n)
	}
	for _, h := range o.handles {
		h.refreshes = identity.Version{}
	}
	n.cached = versionOf(o.real())
	if !asWritten {
		n.cached = identity.Version{}
		go f.dropContent(n)
	}
}
