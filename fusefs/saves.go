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

// When saves begin and end. Except for expireSave, everything here needs its node locked.

// openSave is a guard.Save, and the handle that began it.
type openSave struct {
	*guard.Save
	handle *handle
	// stagedFD is a descriptor of the staging file, or noFD if the save writes in place. It becomes the node's
	// descriptor when the save is published.
	stagedFD int
}

func (s *openSave) closed() bool { return s.State() == save.Closed }

// includes reports whether h sees the save's content and adds to it. That is so for the process that began the save,
// and its descendants.
func (s *openSave) includes(h *handle) bool {
	return h == s.handle || h.writer.IsOrDescendsFrom(s.Writer())
}

// inPlaceKinds maps each kind of save that may be staged to the kind that makes the same change in place.
var inPlaceKinds = map[save.Kind]save.Kind{save.Replace: save.Rewrite, save.Revise: save.Modify}

// beginSave gets the verdict on a change by h, and makes the save that the guard begins, if any, the node's open save.
func (f *filesystem) beginSave(h *handle, kind save.Kind) error {
	if h.writer == nil {
		return nil
	}
	path, named := f.guardedPath(h.node)
	if !named {
		return f.judgeUnlinkedWrite(h, kind)
	}
	w := f.withLocks(h.writer)
	begun, err := f.guard.Begin(w, path, kind)
	if inPlace, stages := inPlaceKinds[kind]; stages && errors.Is(err, fs.ErrPermission) {
		// The file has become read-only, so it cannot be replaced. But a handle that is already open may still write to
		// it.
		kind = inPlace
		begun, err = f.guard.Begin(w, path, kind)
	}
	if begun == nil {
		return err
	}
	for _, other := range f.otherNames(h.node, path) {
		begun.AddHardLink(other)
	}
	timed := kind == save.Replace || kind == save.Revise || kind == save.Modify && !h.wrote
	return f.trackSave(h, begun, timed)
}

// guardedPath picks the most strictly guarded of a node's names. A file may be linked both as src/a.js and in an
// ignored folder.
func (f *filesystem) guardedPath(n *node) (best string, named bool) {
	for _, path := range f.tree.paths(n) {
		if !named || f.guard.Scope.Classify(path) > f.guard.Scope.Classify(best) {
			best, named = path, true
		}
	}
	return best, named
}

// trackSave makes begun the node's open save. timed is set for the start of a program's save, and clear for an append
// or the continuation of an earlier save. The timer bounds how long a save holds the file.
func (f *filesystem) trackSave(h *handle, begun *guard.Save, timed bool) error {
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
	if timed && (!s.Locked() || s.Holds()) {
		s.StartTimer(func() { f.expireSave(n, s) })
	}
	if s.HasObservation() {
		n.contendedAt = time.Now()
	}
	n.open.save = s
	if !h.wrote && s.HasObservation() {
		h.hasObservation = true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saving[n] = s
	return nil
}

// expireSave is called when s has kept others waiting for save.LongestHold. Usually it is published as it stands, and
// goes on in place, as `make > log` must. If its content has yet to be judged, it is suspended instead: it stays
// staged, and others get the old file back.
func (f *filesystem) expireSave(n *node, s *openSave) {
	f.lockNode(n)
	defer f.unlockNode(n)
	if n.open == nil || n.open.save != s {
		return
	}
	switch expiry := s.Expire(); {
	case expiry == guard.Wait:
	// Only a direct handle's save can be suspended. Any other has put its bytes in the page cache, where all readers
	// see them.
	case expiry == guard.Suspend && s.handle.direct && !s.closed():
		s.Suspend()
		s.handle.suspended = s
		f.untrackSave(n)
		f.showRealFile(n, false)
	default:
		f.endSaveQuietly(n)
	}
}

func (f *filesystem) untrackSave(n *node) {
	n.open.save = nil
	f.mu.Lock()
	delete(f.saving, n)
	f.mu.Unlock()
	n.open.wake()
}

// noteChange must be called before each change to the bytes, once that is allowed.
func (f *filesystem) noteChange(h *handle) {
	h.wrote = true
	h.node.hasPages = false
	h.node.changedAt = time.Now().Unix()
	if s := h.save(); s != nil {
		s.Changing(h.source.Load())
	}
}

// prepareChange gets the verdict on a change by h, and returns the descriptor to make it on. Unless the change belongs
// to the open save, it ends that and begins another.
func (f *filesystem) prepareChange(h *handle, kind save.Kind) (int, error) {
	n := h.node
	if h.failed != nil {
		return noFD, h.failed
	}
	if h.suspended == nil && !f.joinsOpenSave(h, kind) {
		if kind == save.Revise || kind == save.Modify {
			if err := f.endOrYieldToSave(n, h.writer, policy.Overwrite); err != nil {
				return noFD, err
			}
		}
		f.endSaveQuietly(n)
		if err := f.beginSave(h, kind); err != nil {
			return noFD, err
		}
	}
	f.noteChange(h)
	if s := h.save(); s != nil && s.stagedFD != noFD {
		return s.stagedFD, nil
	}
	return n.open.writer, nil
}

// joinsOpenSave reports whether a change by h belongs to the save that is open.
func (f *filesystem) joinsOpenSave(h *handle, kind save.Kind) bool {
	s := h.node.open.save
	switch {
	case s == nil || s.Kind == save.Append && kind != save.Append:
		return false
	case s.handle == h:
		return true
	case s.closed():
		return false
	case s.stagedFD != noFD:
		return s.includes(h)
	}
	// Processes that write to a database under its lock all join one save, so that history stores its content once, and
	// not for each transaction.
	path, _ := f.tree.path(h.node)
	return h.writer != nil && s.Locked() && f.withLocks(h.writer).HoldsLock(path)
}

// endSaveQuietly is endSave where no system call can return the outcome. A refusal is recorded in history, and the
// writer gets it at its next write.
func (f *filesystem) endSaveQuietly(n *node) { _ = f.endSave(n, false) }

// endSave commits the node's save, if it has one.
func (f *filesystem) endSave(n *node, durable bool) error {
	if n.open == nil || n.open.save == nil {
		return nil
	}
	s := n.open.save
	asWritten, err := s.commit(durable)
	f.untrackSave(n)
	if s.stagedFD != noFD {
		f.followPublishedInode(n, s)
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
	f.followPublishedInode(n, s)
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

// followPublishedInode moves n and its handles to the staging file's inode, if s was published by rename. If it was
// refused or copied in place, they stay with the real file.
func (f *filesystem) followPublishedInode(n *node, s *openSave) {
	o := n.open
	path, _ := f.guardedPath(n)
	if published, ok := f.inodeIfAt(s.stagedFD, path); ok {
		f.tree.rebind(n, published)
		for _, h := range o.handles {
			midRead := h.isolated() && h.started.Load() && !h.wrote
			readsOldContent := h.startedInSave.Load() != s
			if midRead && readsOldContent && h.oldFile == nil {
				if fd, err := duplicate(o.reader); err == nil {
					h.oldFile = os.NewFile(uintptr(fd), path)
				}
			}
		}
		o.closeDescriptors()
		o.reader, o.writer = s.stagedFD, s.stagedFD
	} else {
		unix.Close(s.stagedFD)
	}
	f.guard.Scope.Changed(path)
}

// inodeIfAt returns the inode of fd, and whether that is the file at path.
func (f *filesystem) inodeIfAt(fd int, path string) (inode, bool) {
	var atPath, opened syscall.Stat_t
	if err := f.root.LstatUnconfined(path, &atPath); err != nil {
		return inode{}, false
	}
	if err := syscall.Fstat(fd, &opened); err != nil {
		return inode{}, false
	}
	return inodeOf(&opened), inodeOf(&opened) == inodeOf(&atPath)
}

// showRealFile makes the kernel show the real file again, in place of the staging file. Its cached pages are still
// right if the save was published as written, but not if that was refused, merged or suspended.
func (f *filesystem) showRealFile(n *node, asWritten bool) {
	o := n.open
	n.staged.Store(false)
	if !asWritten || n.hasCachedAttrs() {
		f.invalidateAttrs(n)
	}
	for _, h := range o.handles {
		h.nextCached = identity.Version{}
	}
	n.cached = versionOf(o.realFD())
	if !asWritten {
		n.cached = identity.Version{}
		go f.invalidateContent(n)
	}
}
