//go:build linux

package fusefs

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// truncate serves ftruncate(2). Emptying the file begins a save that replaces all of it, as O_TRUNC does. Keeping its
// size changes only its times. The node must be locked.
func (f *filesystem) truncate(h *handle, size int64) error {
	n := h.node
	// Emptying the file begins a save of h's own: the handle of its writer's last one may be closing.
	s := h.save()
	own := s != nil && (s.handle == h || size > 0 && n.open.staged() && s.includes(h))
	switch {
	case own || h.writer == nil:
	case size == 0 && h.failed == nil:
		if err := f.endOrYieldToSave(n, h.writer, policy.Overwrite); err != nil {
			return err
		}
		// Let those who have just opened the file read it. The kernel holds the inode's lock during this request, so a
		// handle that may write could be blocked by us, and is not waited for. Wait one readerGrace at most, because
		// new readers may keep coming.
		deadline := time.Now().Add(readerGrace)
		_ = f.await(n, nil, func() time.Duration { return min(n.open.readerGraceLeft(h, false), time.Until(deadline)) })
		if err := f.endOrYieldToSave(n, h.writer, policy.Overwrite); err != nil {
			return err
		}
		return f.beginTruncation(h)
	case size == versionOf(n.open.writer).Size && !n.open.staged():
		return f.updateMetadata(n, h.writer, func(int) error { return unix.Ftruncate(n.open.writer, size) })
	}
	return f.modify(h, noOffset, func(fd int) error { return unix.Ftruncate(fd, size) })
}

// truncateByName serves truncate(2), as an open, a truncation and a close in one.
func (f *filesystem) truncateByName(n *node, w *guard.Writer, size int64) error {
	if n.open != nil && n.open.hasStagedChmod(&handle{writer: w}) {
		f.endSaveQuietly(n)
	}
	h, err := f.openInternal(n, w)
	if err != nil {
		return err
	}
	defer f.detach(h)
	if err := f.truncate(h, size); err != nil {
		return err
	}
	if n.open.save == nil || n.open.save.handle != h {
		return nil
	}
	return f.endSave(n, false)
}

// beginTruncation starts a save that replaces the whole content.
func (f *filesystem) beginTruncation(h *handle) error {
	o := h.node.open
	kind := save.Replace
	if len(o.locks) > 0 {
		kind = save.Rewrite // the locks are on the real inode
	}
	if err := f.beginSave(h, kind); err != nil {
		return err
	}
	h.node.changedAt = time.Now().Unix()
	if o.staged() {
		h.wrote = true
		return nil
	}
	if versionOf(o.writer).Size > 0 {
		f.noteChange(h)
	}
	return unix.Ftruncate(o.writer, 0)
}
