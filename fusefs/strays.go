//go:build unix

package fusefs

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
)

// A handle names a file, but its program means a path. These tell when a race has parted the two.

// setAside is an editor's move of a file to its backup. An open that comes
// just afterwards may have found the file by its old name, and means that.
type setAside struct {
	from string
	by   *guard.Writer
	at   time.Time
}

// inBackup reports whether, at a moment, another's editor had just made h's file its backup.
func (h *handle) inBackup(moment time.Time) bool {
	a := h.node.aside
	return a != nil && moment.Sub(a.at) < longestHold && h.writer != nil && !h.writer.Beside(a.by)
}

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
	if n.remover == nil || h.writer.Beside(n.remover) || h.opened.Sub(n.removed) > longestHold {
		return false
	}
	// `exec 3> tmp; rm tmp` makes a scratch file for the shell and its children.
	return !slices.ContainsFunc(n.open.handles, func(holder *handle) bool {
		return holder.writer != nil && h.writer.Under(holder.writer) && n.remover.Under(holder.writer)
	})
}

// judgeStray gives the verdict on h's first change, if that would miss the path that it means.
func (f *filesystem) judgeStray(h *handle, kind guard.Kind) error {
	last, named := f.tree.path(h.node)
	switch {
	case h.wrote || kind == guard.Continue:
	case named && h.inBackup(time.Now()), !named && f.guard.IsSetAside(h.writer, last):
		return unix.ESTALE
	case kind != guard.Append && f.successor(h) != nil:
		return f.guard.Judge(h.writer, last)
	}
	return nil
}
