//go:build unix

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
)

// When saves begin and end. Everything here needs its node entered.

// longestHold is how long a save may keep others waiting. It is then published
// as it stands, and goes on in place.
const longestHold = time.Second

// openSave is a guard.Save, and the handle that began it.
type openSave struct {
	*guard.Save
	handle *handle
	// stagedFD is a descriptor of its own, which becomes the node's when the save is published.
	stagedFD int
	// whole saves end within longestHold, and keep others out once holds is set.
	whole, holds bool
	timer        *time.Timer
	// active is its latest write or flush; flushed is zero if that was a write.
	active, flushed time.Time
	everFlushed     bool
	// released is set if its handle is closed, and it is about to be committed.
	released bool
	// rejected is set if its writer was given an error by its latest write or flush.
	rejected bool
}

// shares reports whether h sees and adds to the save: its opener, and their descendants.
func (s *openSave) shares(h *handle) bool { return h == s.handle || h.writer.Under(s.Writer()) }

var unstaged = map[guard.Kind]guard.Kind{guard.Replace: guard.Rewrite, guard.Revise: guard.Modify}

// begin asks the guard, and makes h the writer of the node's save, if it gets one.
func (f *filesystem) begin(h *handle, kind guard.Kind) error {
	if h.writer == nil {
		return nil
	}
	path, named := f.guardedPath(h.node)
	if err := f.judgeStray(h, kind); err != nil || !named {
		return err
	}
	w := f.withLocks(h.writer, path)
	save, err := f.guard.Begin(w, path, kind)
	if inPlace, stages := unstaged[kind]; stages && errors.Is(err, fs.ErrPermission) {
		kind = inPlace // the file has become read-only, which does not bind a handle that is open
		save, err = f.guard.Begin(w, path, kind)
	}
	if save != nil {
		for _, other := range f.otherNames(h.node, path) {
			save.AlsoAt(other)
		}
		return f.track(h, save, !w.Locked && (kind == guard.Replace || kind == guard.Revise || kind == guard.Modify && !h.wrote))
	}
	return err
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

func (f *filesystem) track(h *handle, save *guard.Save, whole bool) error {
	n := h.node
	s := &openSave{Save: save, handle: h, active: time.Now(), stagedFD: noFD, whole: whole && !save.Writer().Locked, holds: save.Resumes() && !save.Writer().Locked}
	if staged := save.Staged(); staged != nil {
		fd, err := duplicate(int(staged.Fd()))
		if err != nil {
			save.Fail(err)
			_, err = save.Commit(false)
			return err
		}
		s.stagedFD, s.holds = fd, true
		n.staged.Store(true)
	}
	if whole {
		s.timer = time.AfterFunc(longestHold, func() {
			f.enter(n)
			defer f.leave(n)
			switch idle := time.Since(s.active); {
			case n.open == nil || n.open.save != s:
			case s.Announced() && idle < longestHold:
				s.timer.Reset(longestHold - idle) // it cannot be published in part, and has a known end
			default:
				f.endSaveQuietly(n)
			}
		})
	}
	if save.Informed() {
		n.contended = time.Now()
	}
	n.open.save, h.informed = s, h.informed || !h.wrote && save.Informed()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saving[n] = s
	return nil
}

// beginTruncation starts a save that replaces the whole content.
func (f *filesystem) beginTruncation(h *handle) error {
	o := h.node.open
	kind := guard.Replace
	if len(o.locks) > 0 {
		kind = guard.Rewrite // the locks are on the real inode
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
	if s := h.node.open.save; s != nil {
		s.Changing()
		s.holds, s.active, s.flushed = s.holds || s.whole, time.Now(), time.Time{}
	}
}

// prepare gets the verdict on a change by h, and returns the descriptor to make it on.
func (f *filesystem) prepare(h *handle, kind guard.Kind) (int, error) {
	n := h.node
	if h.failed != nil {
		return noFD, h.failed
	}
	if !f.joins(h, kind) {
		if kind == guard.Revise || kind == guard.Modify {
			if err := f.makeWay(n, h.writer, stepWrite); err != nil {
				return noFD, err
			}
		}
		f.endSaveQuietly(n)
		if err := f.begin(h, kind); err != nil {
			return noFD, err
		}
	}
	if f.changing(h); n.open.staged() {
		return n.open.view(), nil
	}
	return n.open.writer, nil
}

// joins reports whether a change belongs to the save that is open.
func (f *filesystem) joins(h *handle, kind guard.Kind) bool {
	s := h.node.open.save
	switch {
	case s == nil || s.Appends() && kind != guard.Append:
		return false
	case s.handle == h:
		return true
	case s.released:
		return false
	case s.stagedFD != noFD:
		return s.shares(h)
	}
	// The writers of a database take turns under its lock; its content is kept once, not at each turn.
	path, _ := f.tree.path(h.node)
	return h.writer != nil && s.Writer().Locked && f.withLocks(h.writer, path).Locked
}

// endSaveQuietly is endSave where nobody can be told the outcome. A refusal is
// in history, and its writer meets it at its next write.
func (f *filesystem) endSaveQuietly(n *node) { _ = f.endSave(n, false) }

// endSave commits the node's save, if it has one.
func (f *filesystem) endSave(n *node, durable bool) error {
	if n.open == nil || n.open.save == nil {
		return nil
	}
	o, s := n.open, n.open.save
	if s.timer != nil {
		s.timer.Stop()
	}
	asWritten, err := s.Commit(durable || s.handle.flags&unix.O_DSYNC != 0)
	o.save = nil
	f.mu.Lock()
	delete(f.saving, n)
	f.mu.Unlock()
	o.wake()
	if s.stagedFD != noFD {
		f.followSave(n, s, asWritten)
	}
	if err != nil {
		s.handle.failed = err
	}
	return err
}

// followSave moves the node to the inode that a save has published, if it has.
func (f *filesystem) followSave(n *node, s *openSave, asWritten bool) {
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
	if n.staged.Store(false); !asWritten || n.told.Load() > toldBeforeChange {
		f.dropAttributes(n)
	}
	for _, h := range o.handles {
		h.refreshes = identity.Version{}
	}
	if n.cached = versionOf(o.real()); !asWritten {
		n.cached = identity.Version{}
		go f.dropContent(n)
	}
}
