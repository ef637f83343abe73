//go:build linux

package fusefs

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/save"
)

// A handle refers to an inode, but its program means to write a path. If `sed -i` replaces log while `make > log`
// runs, make goes on writing to an inode that has no name, and on a plain disk that output is lost. This file detects
// such writes, so that they are refused or kept.

// replacement returns the file that now has the name of h's file, if another process took that name away. A program
// that removes its own open file does so on purpose.
func (f *filesystem) replacement(h *handle) *node {
	if last, named := f.tree.path(h.node); !named && last != "" && !h.writer.SameProcess(h.node.remover) {
		if next := f.tree.find(last); next != nil && next.kind == syscall.S_IFREG {
			return next
		}
	}
	return nil
}

// lostRaceForName reports whether h's file has no name only because another process has removed or replaced it. There
// may be no replacement yet, in the middle of an editor's save.
func (f *filesystem) lostRaceForName(h *handle) bool {
	n := h.node
	if f.replacement(h) != nil {
		return true
	}
	if n.remover == nil || h.writer.SameProcess(n.remover) || h.opened.Sub(n.removedAt) > save.LongestHold {
		return false
	}
	// It is no race if the opener's own family removed the file: `exec 3> tmp; rm tmp` makes a scratch file for the
	// shell and its children.
	return !slices.ContainsFunc(n.open.handles, func(holder *handle) bool {
		return holder.writer != nil && h.writer.IsOrDescendsFrom(holder.writer) &&
			n.remover.IsOrDescendsFrom(holder.writer)
	})
}

// judgeUnlinkedWrite gets the verdict on a change by h to a file that has no name. A first write is judged against the
// path that it was meant for. If the change goes ahead and another file has that path, h is marked as orphaned.
func (f *filesystem) judgeUnlinkedWrite(h *handle, kind save.Kind) error {
	last, _ := f.tree.path(h.node)
	if h.orphaned || last == "" {
		return nil
	}
	if !h.wrote && kind != save.Continue && f.lostRaceForName(h) {
		if err := f.guard.Judge(h.writer, last, kind); err != nil {
			return err
		}
	}
	if f.replacement(h) != nil {
		h.orphaned = true
		h.orphanedAtSize = versionOf(h.node.open.writer).Size
	}
	return nil
}

// keepOrphanedWrites gives the guard what h has written since its file was replaced, so that it can be recovered.
func (f *filesystem) keepOrphanedWrites(h *handle) {
	if !h.orphaned {
		return
	}
	last, _ := f.tree.path(h.node)
	fd, err := reopen(h.node.open.writer, unix.O_RDONLY)
	if err == nil {
		file := os.NewFile(uintptr(fd), last)
		defer file.Close()
		err = f.guard.KeepDisplacedWrites(h.writer, last, file, h.orphanedAtSize)
	}
	if err != nil {
		f.warn(fmt.Errorf("what was written to %s after it was replaced is lost: %w", identity.Quote(last), err))
	}
}
