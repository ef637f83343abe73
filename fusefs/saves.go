package fusefs

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
)

// When saves begin and end, and who waits for them. Everything here needs its node entered.

const (
	// longestHold is how long a save may keep others waiting. It is then
	// published as it stands, and goes on in place.
	longestHold = time.Second
	// readerGrace is how long a truncation waits for someone who has just opened
	// to read. The kernel has one size and one cache for both of them.
	readerGrace = 100 * time.Millisecond
	// releaseGrace is how long a flushed save is given to end. RELEASE is sent
	// after close has returned, so the next request can overtake it.
	releaseGrace = 100 * time.Millisecond
)

// openSave is a guard.Save, and the handle that began it.
type openSave struct {
	*guard.Save
	handle   *handle
	stagedFD int
	// whole saves end within longestHold, and keep others out once holds is set.
	whole, holds bool
	timer        *time.Timer
	// active is its latest write or flush; flushed is zero if that was a write.
	active, flushed time.Time
	// released is set if its handle is closed, and it is about to be committed.
	released bool
	// rejected is set if its writer was given an error by its latest write or flush.
	rejected bool
}

// shares reports whether h sees and adds to the save: its opener, and their descendants.
func (s *openSave) shares(h *handle) bool { return h == s.handle || h.writer.Under(s.Writer()) }

// mustQueue reports whether h has to wait its turn to open.
func (f *filesystem) mustQueue(h *handle) bool {
	if h.writer == nil || !h.truncates() && !h.reads() {
		return false
	}
	if o := h.node.open; o != nil && o.save != nil && o.save.shares(h) {
		if !h.truncates() && !o.save.released && !o.save.rejected {
			return false
		}
		// One writer's saves must leave gaps for the others, and it must not read back what was refused.
		f.endSaveQuietly(h.node)
	}
	return true
}

// obstacle returns how long h may still have to wait before it opens.
func (o *openFile) obstacle(h *handle) time.Duration {
	if o.save != nil && o.save.holds && !o.save.shares(h) {
		return longestHold
	}
	if h.truncates() {
		return o.readersNeed(h, true)
	}
	return 0
}

// readersNeed returns how long those who have just opened the file may still need to read it.
func (o *openFile) readersNeed(truncating *handle, writersToo bool) (longest time.Duration) {
	for _, h := range o.handles {
		if h.reads() && (writersToo || !h.writes()) && !h.wrote && h.writer != nil && !h.writer.Beside(truncating.writer) {
			longest = max(longest, readerGrace-time.Since(h.opened))
		}
	}
	if longest > 0 && truncating.node.cached.Size == 0 && versionOf(o.real()).Size == 0 {
		return 0 // a lock file: nothing can be torn
	}
	return longest
}

// begin asks the guard, and makes h the writer of the node's save, if it gets one.
func (f *filesystem) begin(h *handle, kind guard.Kind) error {
	if h.writer == nil {
		return nil
	}
	path, named := f.guardedPath(h.node)
	if !named {
		// It was replaced between the open and this first write, which would go nowhere.
		if last, _ := f.tree.path(h.node); !h.wrote && kind <= guard.Modify && f.successor(h) != nil {
			return f.guard.Judge(h.writer, last)
		}
		return nil
	}
	w := f.withLocks(h.writer, path)
	save, err := f.guard.Begin(w, path, kind)
	if save != nil {
		for _, other := range f.otherNames(h.node, path) {
			save.AlsoAt(other)
		}
		f.track(h, save, !w.Locked && (kind == guard.Replace || kind == guard.Revise || kind == guard.Modify && !h.wrote))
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

func (f *filesystem) track(h *handle, save *guard.Save, whole bool) {
	n := h.node
	s := &openSave{Save: save, handle: h, active: time.Now(), stagedFD: noFD, whole: whole && !save.Writer().Locked, holds: save.Resumes() && !save.Writer().Locked}
	if staged := save.Staged(); staged != nil {
		s.stagedFD, s.holds = int(staged.Fd()), true
	}
	if whole {
		s.timer = time.AfterFunc(longestHold, func() {
			f.enter(n)
			defer f.leave(n)
			if n.open != nil && n.open.save == s {
				f.endSaveQuietly(n)
			}
		})
	}
	n.open.save, h.informed = s, h.informed || !h.wrote && save.Informed()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saving[n] = s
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
	h.wrote, h.node.touched = true, time.Now().Unix()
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
	case s.stagedFD != noFD:
		return s.shares(h)
	}
	// The writers of a database take turns under its lock; its content is kept once, not at each turn.
	path, _ := f.tree.path(h.node)
	return h.writer != nil && s.Writer().Locked && f.withLocks(h.writer, path).Locked
}

// step is what a writer is about to do to a node.
type step uint8

const (
	stepWrite step = iota
	stepReplace
	stepRemove
)

// makeWay ends another writer's save so that w can take a step, or refuses w.
// The kernel holds locks that the other may need, so it waits only for a RELEASE.
func (f *filesystem) makeWay(n *node, w *guard.Writer, step step) error {
	stranger := func() *openSave {
		if n.open == nil || n.open.save == nil || !n.open.save.holds || w == nil || w.Under(n.open.save.Writer()) {
			return nil
		}
		return n.open.save
	}
	first := stranger()
	_ = f.await(n, nil, func() time.Duration {
		if first == nil || stranger() != first {
			return 0
		}
		return first.patience()
	})
	if s := stranger(); s != nil {
		if step != stepWrite && s.Doubtful() {
			return nil // see overtake
		}
		path, _ := f.tree.path(n)
		if err := s.Interrupt(f.withLocks(w, path), step == stepRemove); err != nil {
			return err
		}
	}
	f.endSaveQuietly(n)
	return nil
}

// patience returns how much longer a flushed save is given to end. A shell
// flushes before it writes, and that write may need the lock that the waiter holds.
func (s *openSave) patience() time.Duration {
	if s.released {
		return longestHold
	}
	if !s.Wrote() || s.handle.unflushed {
		return releaseGrace/20 - time.Since(s.active)
	}
	return releaseGrace - time.Since(s.flushed)
}

// overtake ends the save that makeWay left open, if w has now taken the node's name.
func (f *filesystem) overtake(n *node, w *guard.Writer, stepErr error) {
	if stepErr == nil && n.open != nil && n.open.save != nil {
		n.open.save.Overtaken(w)
		f.endSaveQuietly(n)
	}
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
	successor := noFD
	if s.stagedFD != noFD {
		var err error
		if successor, err = unix.FcntlInt(uintptr(s.stagedFD), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			s.Fail(err)
		}
	}
	asWritten, err := s.Commit(durable || s.handle.flags&unix.O_DSYNC != 0)
	o.save = nil
	f.mu.Lock()
	delete(f.saving, n)
	f.mu.Unlock()
	o.wake()
	if s.stagedFD != noFD {
		f.followSave(n, successor, asWritten)
	}
	if err != nil {
		s.handle.failed = err
	}
	return err
}

// followSave moves the node to the inode that a save has published, if it has.
func (f *filesystem) followSave(n *node, successor int, asWritten bool) {
	o := n.open
	path, _ := f.guardedPath(n)
	var there, staged syscall.Stat_t
	if f.root.Lstat(path, &there) == nil && syscall.Fstat(successor, &staged) == nil && inodeOf(&there) == inodeOf(&staged) {
		f.tree.rebind(n, inodeOf(&there))
		for _, h := range o.handles {
			if h.midway.Load() && h.former == nil && !h.wrote {
				if fd, err := unix.FcntlInt(uintptr(o.reader), unix.F_DUPFD_CLOEXEC, 0); err == nil {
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
	f.dropAttributes(n)
	for _, h := range o.handles {
		h.refreshes = identity.Version{}
	}
	if n.cached = versionOf(o.real()); !asWritten {
		n.cached = identity.Version{}
		go f.dropContent(n)
	}
}

// Settled implements workspace.Daemon.
func (f *filesystem) Settled(path string, do func()) {
	if n := f.tree.find(path); path != "" && n != nil && n.kind == syscall.S_IFREG {
		f.enter(n)
		defer f.leave(n)
		var first *openSave
		if n.open != nil {
			first = n.open.save
		}
		_ = f.await(n, nil, func() time.Duration {
			if first == nil || n.open.save != first || !first.holds {
				return 0
			}
			return longestHold
		})
		if n.open != nil && n.open.save != nil && !n.open.save.holds {
			f.endSaveQuietly(n)
		}
		do()
		return
	}
	for _, n := range f.savingNodes() {
		f.enter(n)
		_ = f.await(n, nil, func() time.Duration {
			if n.open.save == nil {
				return 0
			}
			return n.open.save.patience()
		})
		f.leave(n)
	}
	do()
}

func (f *filesystem) savingNodes() (nodes []*node) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for n := range f.saving {
		nodes = append(nodes, n)
	}
	return nodes
}
