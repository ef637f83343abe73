package report

import (
	"iter"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// JoinReach is how many other records may lie between the steps of one save, for them still to be joined.
const JoinReach = 64

// save is one or more records that a person would count as one change. Change is the last of them, amended by the
// earlier ones. An empty Op means that they cancel out, as for a temporary file.
type save struct {
	history.Change
	first history.ID
}

// saves joins records, newest first, into what a person would count as changes. `sed -i`, for example, creates a
// temporary file and renames it over the real one, which is one save of that.
func saves(records iter.Seq[history.Change]) iter.Seq[save] {
	return func(yield func(save) bool) {
		emit := func(s save) (more bool) {
			if s.Op == "" {
				return true
			}
			return yield(s)
		}
		var held []save // newest first; they may yet be joined with an earlier record
		for c := range records {
			for len(held) > 0 && (held[0].Time.Sub(c.Time) > history.RejoinWindow || len(held) > JoinReach) {
				if !emit(held[0]) {
					return
				}
				held = held[1:]
			}
			if later := joinLater(held, c); later != nil {
				later.first = c.ID
			} else {
				held = append(held, save{c, c.ID})
			}
		}
		for _, s := range held {
			if !emit(s) {
				return
			}
		}
	}
}

// joinLater joins c with a later change of the same process, if they are steps of one save, and returns that.
func joinLater(later []save, c history.Change) *save {
	for i := len(later) - 1; i >= 0 && c.Op != history.Refuse; i-- {
		next := &later[i]
		// A change that was found by a scan has no process id. The id of the agent's call stands in for it.
		sameProcess := next.PID == c.PID && (c.PID != 0 || next.Actor == c.Actor && next.Command == c.Command)
		if !sameProcess || next.Op == "" || next.Op == history.Refuse || next.Operation != c.Operation {
			continue
		}
		arrived := !next.Before.Exists() && next.After.Exists()
		switch {
		case next.Other == c.Path && next.After.Exists() && c.Op == history.MoveOut:
			// These are the two halves of a rename.
			return next
		case next.Other == c.Path && next.After.Exists() && c.Op == history.Create:
			// A temporary file was made, and then renamed into place.
			next.Other = ""
			if arrived {
				next.Op = history.Create
			}
			return next
		case next.Path == c.Path && arrived && !c.After.Exists() && c.Op != history.Rmdir:
			// The file was removed or moved to a backup, and then made anew.
			next.Op, next.Before = history.Write, c.Before
			if c.Before.SameBytes(next.After) {
				next.Op = ""
			}
			return next
		case next.Path == c.Path && next.Op == history.Delete && !c.Before.Exists():
			// A temporary file or a backup was made, and then removed.
			next.Op = ""
			return next
		}
	}
	return nil
}
