//go:build linux

package fusefs

import (
	"cmp"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// What happens when a process needs a file while another's save of it is open. An open can wait for the save to end. A
// write, rename or unlink cannot, so it either ends the save or is refused.

// readerGrace is how long a truncation waits for someone who has just opened the file to read it. The kernel has one
// size and one page cache for both of them, so the reader would find the file empty.
const readerGrace = 100 * time.Millisecond

// prepareToQueue reports whether h has to wait its turn to open. An open that only writes never does, and neither does
// a read within the opener's own save. In other cases, the opener's own save is ended here.
func (f *filesystem) prepareToQueue(h *handle) bool {
	if h.writer == nil || !h.truncates() && !h.reads() {
		return false
	}
	if h.inOpenSave() {
		if s := h.node.open.save; !h.truncates() && !s.closed() && !s.WriterGotError() {
			return false
		}
		// A loop of `echo x > f` must let others in between its saves, and a writer must not read back content that was
		// refused.
		f.endSaveQuietly(h.node)
	}
	return true
}

// waitBeforeOpen returns how long h may still have to wait before it opens, or 0 if nothing is in its way.
func (o *openFile) waitBeforeOpen(h *handle) time.Duration {
	if o.save != nil && o.save.Holds() && !o.save.includes(h) {
		return save.LongestHold
	}
	if h.truncates() {
		return o.readerGraceLeft(h, true)
	}
	return 0
}

// readerGraceLeft returns how much is left of readerGrace for the other processes that have opened the file to read.
// Handles that may also write count only if writersToo is set.
func (o *openFile) readerGraceLeft(truncating *handle, writersToo bool) (longest time.Duration) {
	for _, h := range o.handles {
		isReader := h.reads() && !h.wrote && (writersToo || !h.writes())
		if isReader && h.writer != nil && !h.writer.SameProcess(truncating.writer) {
			longest = max(longest, readerGrace-time.Since(h.opened))
		}
	}
	if longest > 0 && truncating.node.cached.Size == 0 && versionOf(o.realFD()).Size == 0 {
		// An empty file, such as a lock file, cannot be read in part.
		return 0
	}
	return longest
}

// endOrYieldToSave ends n's open save so that w can overwrite, replace or remove the file, or else refuses w, which
// cannot have seen what that save will leave. It does not wait for the save to be written, because during w's request
// the kernel holds locks that the other writer may need. It waits only briefly, for a close that may be on its way.
//
// One save is left open: if it is likely to be refused anyway, w should not be refused for its sake. n must be locked,
// and is unlocked while waiting.
func (f *filesystem) endOrYieldToSave(n *node, w *guard.Writer, route policy.Route) error {
	othersSave := func() *openSave {
		if n.open == nil || n.open.save == nil || !n.open.save.Holds() {
			return nil
		}
		if w == nil || w.IsOrDescendsFrom(n.open.save.Writer()) {
			return nil
		}
		return n.open.save
	}
	first := othersSave()
	if first != nil && !first.closed() {
		f.awaitCloses(n)
	}
	_ = f.await(n, nil, func() time.Duration {
		if first == nil || othersSave() != first {
			return 0
		}
		return first.closeTimeout()
	})
	if s := othersSave(); s != nil {
		if route != policy.Overwrite && s.LikelyRefused() {
			return nil // the caller refuses the save instead, with refuseOpenSave
		}
		if err := s.JudgeOtherWriter(f.withLocks(w), route); err != nil {
			return err
		}
	}
	f.endSaveQuietly(n)
	return nil
}

// closeTimeout returns how much longer it is worth waiting for the RELEASE of s.
func (s *openSave) closeTimeout() time.Duration { return s.WaitTime(!s.handle.noFlush) }

// refuseOpenSave refuses the save that endOrYieldToSave left open, once w's step has replaced or removed the file. If
// the step failed, the save goes on.
func (f *filesystem) refuseOpenSave(n *node, w *guard.Writer, stepErr error) {
	if stepErr == nil && n.open != nil && n.open.save != nil {
		n.open.save.RefuseOvertaken(w)
		f.endSaveQuietly(n)
	}
}

// endSaveBeforeMove ends n's open save before w renames the file, or refuses w. vim saves by first renaming f to f~,
// and deletes that afterwards. Another writer's save that followed the file there would be lost.
func (f *filesystem) endSaveBeforeMove(n *node, w *guard.Writer) error {
	beingStaged := n.open != nil && n.open.staged() && !n.open.save.closed()
	if beingStaged && w != nil && !w.IsOrDescendsFrom(n.open.save.Writer()) {
		if s := n.open.save; s.LikelyRefused() || s.HasObservation() && !s.Wrote() {
			s.RefuseOvertaken(w)
		} else if err := s.JudgeOtherWriter(w, policy.Remove); err != nil {
			return err
		}
	}
	f.endSaveQuietly(n)
	return nil
}

// noteStagedRead is called when h reads. Unless h is isolated, it gets the bytes of another writer's staged save, which
// are not those that it observed at its open and may never be published. Its observation is then marked unknown, so
// that a write based on them is refused.
func (f *filesystem) noteStagedRead(h *handle, isolated bool) {
	if h.writer != nil && !isolated && h.node.open.staged() && !h.node.open.save.includes(h) {
		for _, path := range f.tree.paths(h.node) {
			f.guard.ObserveUnknown(h.writer, path)
		}
	}
}

// Settled implements workspace.Daemon. It runs do once the open save of path has ended, with the node locked so that no
// other begins. Without a path, it only lets the saves that have been closed end first.
func (f *filesystem) Settled(path string, do func()) {
	if n := f.tree.find(path); path != "" && n != nil && n.kind == syscall.S_IFREG {
		f.lockNode(n)
		defer f.unlockNode(n)
		f.finishSave(n)
	} else {
		f.awaitClosedSaves()
	}
	do()
}

// finishSave waits for n's save if that holds the file, and ends a save that does not. n must be locked.
func (f *filesystem) finishSave(n *node) {
	var first *openSave
	if n.open != nil {
		first = n.open.save
	}
	_ = f.await(n, nil, func() time.Duration {
		if first == nil || n.open.save != first || !first.Holds() {
			return 0
		}
		return save.LongestHold
	})
	if n.open != nil && n.open.save != nil && !n.open.save.Holds() {
		f.endSaveQuietly(n)
	}
}

// awaitClosedSaves lets the saves end whose writers have closed the file. In `echo x > f; dshfs log`, the query can
// arrive before the save's RELEASE has been handled, and must still list the save.
func (f *filesystem) awaitClosedSaves() {
	saving := f.savingNodes()
	if len(saving) > 0 {
		f.transport.awaitCloses(save.CloseGrace)
	}
	for _, n := range saving {
		f.lockNode(n)
		_ = f.await(n, nil, func() time.Duration {
			if n.open.save == nil {
				return 0
			}
			return n.open.save.closeTimeout()
		})
		f.unlockNode(n)
	}
}

// savingNodes returns the nodes that have an open save, in the order of their opens. History lists saves as they end,
// so ending them in map order would shuffle it.
func (f *filesystem) savingNodes() []*node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(f.saving), func(a, b *node) int {
		return cmp.Compare(f.saving[a].handle.id, f.saving[b].handle.id)
	})
}

// await waits until pending returns zero or less. pending says how much longer to wait at most, and is asked again
// whenever n's saves, handles or locks change. It is not called if n has no handle. n must be locked, and is unlocked
// while waiting. The only error is EINTR, from cancel.
func (f *filesystem) await(n *node, cancel <-chan struct{}, pending func() time.Duration) error {
	for n.open != nil {
		if s := n.open.save; s != nil && s.closed() {
			// Do not wait for the background task that Release has queued.
			f.endSaveQuietly(n)
		}
		timeout := pending()
		if timeout <= 0 {
			break
		}
		if n.open.changed == nil {
			n.open.changed = make(chan struct{})
		}
		changed := n.open.changed
		timer := time.NewTimer(timeout)
		f.unlockNode(n)
		f.transport.ensureReader()
		var err error
		select {
		case <-changed:
		case <-timer.C:
		case <-cancel:
			err = syscall.EINTR
		}
		timer.Stop()
		f.lockNode(n)
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitCloses waits for the RELEASE requests that the kernel has queued, if one of them could end a lock or a save of
// n. It reports whether it has waited. n must be locked, and is unlocked while waiting.
func (f *filesystem) awaitCloses(n *node) bool {
	saveHolds := n.open.save != nil && n.open.save.Holds()
	if !saveHolds && !slices.ContainsFunc(n.open.locks, (*heldLock).endsAtRelease) {
		return false
	}
	f.unlockNode(n)
	defer f.lockNode(n)
	f.transport.ensureReader()
	f.transport.awaitCloses(save.CloseGrace)
	return true
}
