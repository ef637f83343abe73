package report

import (
	"iter"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// JoinReach is how many records may lie between the steps of one save.
const JoinReach = 64

// save is its last record, with the earlier ones folded in.
type save struct {
	history.Change
	first history.ID
}

// saves filters records, newest first, down to what a person would count as
// changes: without temporary files, backups, and the first half of a rename.
func saves(records iter.Seq[history.Change]) iter.Seq[save] {
	return func(yield func(save) bool) {
		var held []save // newest first; they may yet be joined with an earlier record
		for c := range records {
			for len(held) > 0 && (held[0].Time.Sub(c.Time) > history.RejoinWindow || len(held) > JoinReach) {
				if held[0].Op != "" && !yield(held[0]) {
					return
				}
				held = held[1:]
			}
			if later := absorb(held, c); later != nil {
				later.first = c.ID
			} else {
				held = append(held, save{c, c.ID})
			}
		}
		for _, s := range held {
			if s.Op != "" && !yield(s) {
				return
			}
		}
	}
}

// absorb folds c into a later change of the same process, if they are one save, and returns that.
func absorb(later []save, c history.Change) *save {
	for i := len(later) - 1; i >= 0 && c.Op != history.Refuse; i-- {
		next := &later[i]
		// A change that a scan has found has no process, but has its call.
		sameProcess := next.PID == c.PID && (c.PID != 0 || next.Actor == c.Actor && next.Command == c.Command)
		if !sameProcess || next.Op == "" || next.Op == history.Refuse || next.Operation != c.Operation {
			continue
		}
		arrived := !next.Before.Exists() && next.After.Exists()
		switch {
		case next.Other == c.Path && next.After.Exists() && c.Op == history.MoveOut:
			return next
		case next.Other == c.Path && next.After.Exists() && c.Op == history.Create:
			next.Other = ""
			if arrived {
				next.Op = history.Create
			}
			return next
		case next.Path == c.Path && arrived && !c.After.Exists() && c.Op != history.Rmdir:
			next.Op, next.Before = history.Write, c.Before
			if c.Before.SameBytes(next.After) {
				next.Op = ""
			}
			return next
		case next.Path == c.Path && next.Op == history.Delete && !c.Before.Exists():
			next.Op = ""
			return next
		}
	}
	return nil
}
