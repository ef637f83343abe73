package policy

import (
	"iter"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// File is the file that a writer means to change, with its past. Each method is called only when it decides.
type File interface {
	// Now is the file as it is. For a writer that has taken it from its path to create it anew, that is as it was then.
	Now() Copy
	Text() authorship.Text
	Absence() Absence
	// Changes returns what has led to Now, newest first.
	Changes() iter.Seq[Change]
	// Find returns the text of an earlier copy.
	Find(Copy) authorship.Text
	// Committed is what git has, and Work returns those of the lines that differ from it that are wanted.
	Committed() authorship.Text
	Work(wanted func(authorship.Line) bool) iter.Seq[authorship.Line]
}

// Absence says why a file that Now describes is not at its path.
type Absence uint8

const (
	// Present files are at their paths.
	Present Absence = iota
	// TakenAway files were removed by the writer's own process a moment ago, or moved to a backup by its agent.
	TakenAway
	// MovedAway files were given another name by the writer's agent.
	MovedAway
	// SetAside files are their own backups just now, in the middle of a save by another's editor.
	SetAside
	// BeingSaved files have another's save open.
	BeingSaved
)

// Change is one step in a file's past.
type Change struct {
	history.Change
	Texts
}

// Texts loads the two sides of a change.
type Texts interface {
	Old() authorship.Text
	New() authorship.Text
	// Hunks is Hunks(Old(), New()), which is worth remembering.
	Hunks() []merge.Hunk
}

// Hunks returns where two texts differ. If either is not kept, or is no text, that is everywhere.
func Hunks(before, after authorship.Text) []merge.Hunk {
	if !isText(before) || !isText(after) {
		const everything = 1 << 30
		return []merge.Hunk{{OldEnd: everything, NewEnd: everything}}
	}
	return review.Diff(before.Content, after.Content)
}

func isText(t authorship.Text) bool { return !t.Lost && merge.IsText(t.Content) }

// since returns the changes made after a copy, newest first. If shortest is set, they start where the file last had its bytes.
func since(f File, from Copy, shortest bool) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		state := from.State()
		for c := range f.Changes() {
			earlier := c.Time.UnixNano() < from.At
			ends := earlier || shortest
			// An outside change is timed by the disk's coarse clock, so its bytes tell better.
			if earlier && (c.Actor != identity.Outside || !state.Exists()) || ends && state.Exists() && c.After.SameBytes(state) {
				return
			}
			if !yield(c) || ends && state.Exists() && c.Before.SameBytes(state) && c.Op != history.MoveIn {
				return
			}
		}
	}
}

func newest(f File) (c Change) {
	for c = range f.Changes() {
		break
	}
	return c
}
