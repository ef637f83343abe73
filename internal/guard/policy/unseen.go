package policy

import (
	"iter"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// This file finds the changes of a file that a writer has not seen, for the content rule.

// hasSeenAll reports whether the file has no change that the writer has not seen. That also holds if it has changed and
// changed back, unless the writer may have a copy from in between.
func (d *Decision) hasSeenAll(f File) bool {
	since, now := d.seen.since, f.Now()
	if since.At == 0 {
		return true // it is a person's program with no copy of the file
	}
	neverChanged := since.Content == now.Content || since.sameVersion(now)
	return since.SameBytes(now) && (neverChanged || !d.seen.reopened)
}

// isUnseen reports whether a change that was made after the writer's copy is one that it must not take back.
func (d *Decision) isUnseen(c Change) bool {
	// All of an agent's changes are its own. For a person only those of the same process are, since their editor and
	// their terminal can overwrite each other too.
	own := c.Actor == d.Actor() && !c.Presumed && (d.isAgent() || c.PID == d.ownPID || c.PID == d.Process.PID)
	return !own && !c.Formats && !d.wasTold(c.Change) && c.Op != history.MoveIn && !leavesMarkers(c)
}

// wasTold reports whether the writer has got a diff that has this change.
func (d *Decision) wasTold(c history.Change) bool {
	at := max(0, c.Time.UnixNano()) // a change from before history began has the zero time
	return slices.ContainsFunc(d.seen.told, func(span Span) bool { return span.From <= at && at <= span.To })
}

// wasToldSince reports whether the writer has got a diff that starts no later than a time.
func (d *Decision) wasToldSince(at Time) bool {
	return slices.ContainsFunc(d.seen.told, func(span Span) bool { return span.From <= at })
}

// unseenChanges returns the file's changes back to the oldest unseen one, newest first. more is set if the changes
// since the writer's copy are more than maxLookBack.
func (d *Decision) unseenChanges(f File) (changes []Change, more bool) {
	if d.hasSeenAll(f) {
		return nil, false
	}
	unseen := 0
	for c := range d.joinGitChanges(since(f, d.seen.since, !d.seen.reopened)) {
		if len(changes) == maxLookBack {
			return changes, true
		}
		if !c.After.Exists() && len(changes) > unseen {
			// The file was removed, and the writer's own changes have made it anew. What came before was
			// another file, as when two agents use the same temporary name.
			break
		}
		changes = append(changes, c)
		if d.isUnseen(c) {
			unseen = len(changes)
		}
	}
	return changes[:unseen], false
}

// joinGitChanges joins git's consecutive changes into one, and drops that if it leaves the file as it was. Otherwise
// the pop of somebody's stash would look like an unseen change that adds the writer's own lines. Two changes stay apart
// if the writer may have a copy of the file from between them.
func (d *Decision) joinGitChanges(changes iter.Seq[Change]) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var later *Change // git's changes that have been joined so far
		flush := func() bool {
			if later == nil || later.Before.SameBytes(later.After) {
				return true
			}
			return yield(*later)
		}
		for c := range changes {
			if later != nil && later.Restores && c.Restores && c.Op != history.MoveIn && !d.seen.mayHold(c.After) {
				if later.Actor == d.Actor() {
					later.Author = c.Author // the joined change is the writer's own only if every part is
				}
				later.Before = c.Before
				later.Texts = joinedTexts{c.Texts, later.Texts}
				continue
			}
			if !flush() {
				return
			}
			later = nil
			if c.Restores {
				later = &c
			} else if !yield(c) {
				return
			}
		}
		flush()
	}
}

// joinedTexts are the two sides of several changes in a row.
type joinedTexts struct{ first, last Texts }

func (j joinedTexts) Old() authorship.Text { return j.first.Old() }

func (j joinedTexts) New() authorship.Text { return j.last.New() }

func (j joinedTexts) Hunks() []merge.Hunk { return Hunks(j.Old(), j.New()) }
