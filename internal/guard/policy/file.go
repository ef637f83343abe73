package policy

import (
	"iter"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// File is the file that a writer means to change, with its past. Its methods may have to read the disk or ask git, so
// the rules call one only when the verdict depends on it.
type File interface {
	// Now is the file as it is. If the writer has removed or moved it in order to create it anew, as many editors do,
	// Now is the file as it was before that.
	Now() Copy
	// Text is the content of Now.
	Text() authorship.Text
	Absence() Absence
	// Changes returns the changes that have led to Now, newest first.
	Changes() iter.Seq[Change]
	// Find returns the text of an earlier copy.
	Find(Copy) authorship.Text
	// Committed is the text that git has.
	Committed() authorship.Text
	// Work returns the uncommitted lines, added or removed, that wanted accepts.
	Work(wanted func(authorship.Line) bool) iter.Seq[authorship.Line]
}

// Absence says why a file that Now describes is not at its path.
type Absence uint8

const (
	// Present files are at their paths.
	Present Absence = iota
	// TakenAway files were removed by the writer's own process a moment ago, or moved to a backup by its agent.
	// Creating one is the second half of a save.
	TakenAway
	// MovedAway files were given another name by the writer's agent.
	MovedAway
	// SetAside files have been moved to a backup by another's editor, which is about to create them anew.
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
	// Hunks returns Hunks(Old(), New()). An implementation can cache that, and so avoid loading the texts.
	Hunks() []merge.Hunk
}

// Hunks returns where two texts differ. If either was not kept, or is binary, it returns one hunk that covers all.
func Hunks(before, after authorship.Text) []merge.Hunk {
	if !isText(before) || !isText(after) {
		const everything = 1 << 30
		return []merge.Hunk{{OldEnd: everything, NewEnd: everything}}
	}
	return review.Diff(before.Content, after.Content)
}

func isText(t authorship.Text) bool { return !t.Lost && merge.IsText(t.Content) }

// since yields the changes that were made after the copy from, newest first. If shortest is set, it stops where the
// file last had the copy's bytes, even if that was later than the copy was made.
func since(f File, from Copy, shortest bool) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		state := from.State()
		for c := range f.Changes() {
			predatesCopy := c.Time.UnixNano() < from.At
			// A change from outside is dated by the disk's coarse clock, and can seem older than a read that it
			// followed. So only its bytes can end the walk.
			timeIsExact := c.Actor != identity.Outside || !state.Exists()
			stopsAtSameBytes := state.Exists() && (predatesCopy || shortest)
			if predatesCopy && timeIsExact || stopsAtSameBytes && c.After.SameBytes(state) {
				return
			}
			if !yield(c) {
				return
			}
			if stopsAtSameBytes && c.Before.SameBytes(state) && c.Op != history.MoveIn {
				return
			}
		}
	}
}

// newest returns the file's latest change, or the zero Change.
func newest(f File) (c Change) {
	for c = range f.Changes() {
		break
	}
	return c
}
