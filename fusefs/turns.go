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

// What others do about an open save: wait for it, end it, or be refused.

// readerGrace is how long a truncation waits for someone who has just opened
// to read. The kernel has one size and one cache for both of them.
const readerGrace = 100 * time.Millisecond

// mustQueue reports whether h has to wait its turn to open.
func (f *filesystem) mustQueue(h *handle) bool {
	if h.writer == nil || !h.truncates() && !h.reads() {
		return false
	}
	if o := h.node.open; o != nil && o.save != nil && o.save.shares(h) {
		if !h.truncates() && !o.save.closed() && !o.save.Rejected() {
			return false
		}
		// One writer's saves must leave gaps for the others, and it must not read back what was refused.
		f.endSaveQuietly(h.node)
	}
	return true
}

// obstacle returns how long h may still have to wait before it opens.
func (o *openFile) obstacle(h *handle) time.Duration {
	if o.save != nil && o.save.Holds() && !o.save.shares(h) {
		return save.LongestHold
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

// makeWay ends another writer's save so that w can take a step, or refuses w.
// The kernel holds locks that the other may need, so it waits only for a RELEASE.
func (f *filesystem) makeWay(n *node, w *guard.Writer, route policy.Route) error {
	stranger := func() *openSave {
		if n.open == nil || n.open.save == nil || !n.open.save.Holds() || w == nil || w.Under(n.open.save.Writer()) {
			return nil
		}
		return n.open.save
	}
	first := stranger()
	if first != nil && !first.closed() {
		f.awaitCloses(n)
	}
	_ = f.await(n, nil, func() time.Duration {
		if first == nil || stranger() != first {
			return 0
		}
		return first.patience()
	})
	if s := stranger(); s != nil {
		if route != policy.Overwrite && s.Doubtful() {
			return nil // see overtake
		}
		if err := s.Interrupt(f.withLocks(w), route); err != nil {
			return err
		}
	}
	f.endSaveQuietly(n)
	return nil
}

func (s *openSave) patience() time.Duration { return s.Patience(!s.handle.unflushed) }

// overtake ends the save that makeWay left open, if w has now taken the node's name.
func (f *filesystem) overtake(n *node, w *guard.Writer, stepErr error) {
	if stepErr == nil && n.open != nil && n.open.save != nil {
		n.open.save.Overtaken(w)
		f.endSaveQuietly(n)
	}
}

// endSaveBeforeMove keeps another writer's save from following its file to a
// new name, such as an editor's backup, where it would be lost.
func (f *filesystem) endSaveBeforeMove(n *node, w *guard.Writer) error {
	if w != nil && n.open != nil && n.open.staged() && !n.open.save.closed() && !w.Under(n.open.save.Writer()) {
		if s := n.open.save; s.Doubtful() || s.Informed() && !s.Wrote() {
			s.Overtaken(w)
		} else if err := s.Interrupt(w, policy.Remove); err != nil {
			return err
		}
	}
	f.endSaveQuietly(n)
	return nil
}

// distrust is called when h reads. If it is not sheltered from another's staged
// save, it is getting other bytes than its observation names.
func (f *filesystem) distrust(h *handle, sheltered bool) {
	if h.writer != nil && !sheltered && h.node.open.staged() && !h.node.open.save.shares(h) {
		for _, path := range f.tree.paths(h.node) {
			f.guard.ObserveUnknown(h.writer, path)
		}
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
			if first == nil || n.open.save != first || !first.Holds() {
				return 0
			}
			return save.LongestHold
		})
		if n.open != nil && n.open.save != nil && !n.open.save.Holds() {
			f.endSaveQuietly(n)
		}
		do()
		return
	}
	saving := f.savingNodes()
	if len(saving) > 0 {
		f.transport.awaitCloses(save.CloseGrace)
	}
	for _, n := range saving {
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

// savingNodes are in the order in which they were opened: history lists saves as they are ended.
func (f *filesystem) savingNodes() []*node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(f.saving), func(a, b *node) int { return cmp.Compare(f.saving[a].handle.id, f.saving[b].handle.id) })
}
