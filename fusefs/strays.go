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

// A handle names a file, but its program means a path. These tell when a race has parted the two.

// successor returns the file that has taken the place of h's, if someone else
// has removed that. A program that removes its own open file means to.
func (f *filesystem) successor(h *handle) *node {
	if last, named := f.tree.path(h.node); !named && last != "" && !h.writer.Beside(h.node.remover) {
		if next := f.tree.find(last); next != nil && next.kind == syscall.S_IFREG {
			return next
		}
	}
	return nil
}

// displaced reports whether h has a nameless file only because it lost a race
// for the name. The successor may be away too, in the middle of an editor's save.
func (f *filesystem) displaced(h *handle) bool {
	n := h.node
	if f.successor(h) != nil {
		return true
	}
	if n.remover == nil || h.writer.Beside(n.remover) || h.opened.Sub(n.removed) > save.LongestHold {
		return false
	}
	// `exec 3> tmp; rm tmp` makes a scratch file for the shell and its children.
	return !slices.ContainsFunc(n.open.handles, func(holder *handle) bool {
		return holder.writer != nil && h.writer.Under(holder.writer) && n.remover.Under(holder.writer)
	})
}

// judgeStray is for a change by h to a file that has no name. If another has taken that, the change misses the path that it means.
func (f *filesystem) judgeStray(h *handle, kind save.Kind) error {
	last, _ := f.tree.path(h.node)
	if h.strayed || last == "" {
		return nil
	}
	if !h.wrote && kind != save.Continue && f.displaced(h) {
		if err := f.guard.Judge(h.writer, last, kind); err != nil {
			return err
		}
	}
	if f.successor(h) != nil {
		h.strayed, h.strayedAt = true, versionOf(h.node.open.writer).Size
	}
	return nil
}

// keepStray hands the guard what h has written that is in no file.
func (f *filesystem) keepStray(h *handle) {
	if !h.strayed {
		return
	}
	last, _ := f.tree.path(h.node)
	fd, err := reopen(h.node.open.writer, unix.O_RDONLY)
	if err == nil {
		file := os.NewFile(uintptr(fd), last)
		defer file.Close()
		err = f.guard.KeepStray(h.writer, last, file, h.strayedAt)
	}
	if err != nil {
		f.warn(fmt.Errorf("what was written to %s after it was replaced is lost: %w", identity.Quote(last), err))
	}
}
