package policy

import (
	"slices"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/review"
	"github.com/dshfs/dshfs/identity"
)

// maxReviews is how many copies one save is compared with, besides the oldest.
const maxReviews = 32

// judgeContent applies the rules that look at the new content. That is empty for a removal.
func (d *Decision) judgeContent(f File, next string) Verdict {
	if d.isSpared(f) {
		return Verdict{}
	}
	current := f.Text()
	if next == current.Content && !current.Lost {
		return Verdict{}
	}
	v := d.contentRule(f, next)
	if v.Reason == "" {
		v = d.unreadContent(f, next)
	}
	if v.Reason == "" || isNobodysWork(f) {
		return Verdict{}
	}
	if d.Image.Program.Tool != "" && !d.isRoot() && !current.Lost && review.SameButForLayout(current.Content, next) {
		return Verdict{} // a formatter that is not in the table
	}
	return v
}

// isSpared reports whether no new content of this writer's is refused.
func (d *Decision) isSpared(f File) bool {
	seenAll := d.seen.since.At == 0 || d.seen.since.SameBytes(f.Now())
	return !f.Now().Exists() || d.patches || d.Is(identity.Filter|identity.Restorer) || seenAll && (d.seen.trusted || !d.isAgent())
}

func (d *Decision) isUnseen(c Change) bool {
	// One person's editor and terminal can overwrite each other too.
	own := c.Actor == d.Actor() && (d.isAgent() || c.PID == d.ownPID || c.PID == d.Process.PID)
	return !own && !c.Formats && !d.wasTold(c.Change) && c.Op != history.MoveIn && c.Op != history.MoveOut && !leavesMarkers(c)
}

func (d *Decision) wasTold(c history.Change) bool {
	at := max(0, c.Time.UnixNano()) // what is older than history has no time
	return slices.ContainsFunc(d.seen.told, func(span Span) bool { return span.From <= at && at <= span.To })
}

// contentRule compares the new content with each copy that its writer may have made it from: the file as it
// was before each unseen change. Whatever came after that copy, up to the writer's own next change, it lacks.
func (d *Decision) contentRule(f File, next string) (v Verdict) {
	changes, more := d.sinceSeen(f)
	if len(changes) == 0 && !more {
		return v
	}
	current := f.Text()
	if next == "" && f.Absence() != MovedAway && !d.computes() {
		return d.takesAll(f, changes)
	}
	if !isText(current) {
		return v
	}
	trace := review.NewTrace(current.Content, next)
	var run []Change // unseen changes in a row, newest first
	most, reviews := 0, 0
	for _, c := range changes {
		touched := trace.Back(c.Hunks())
		if !d.isUnseen(c) {
			run = nil
			continue
		}
		run = append(run, c)
		if !touched {
			continue
		}
		// The copy that explains the most is the one that the writer has.
		if lines := d.takenBack(f, c.Old(), run[0].New(), next); lines > most {
			most, v = lines, undoing(run)
		}
		if reviews++; reviews == maxReviews {
			changes, more = changes[:slices.IndexFunc(changes, func(other Change) bool { return other.ID == c.ID })+1], true
			break
		}
	}
	if v.Reason == "" && more && d.seen.since.Exists() {
		// All the earlier changes count as one.
		if base := f.Find(d.seen.since); d.takenBack(f, base, changes[len(changes)-1].Old(), next) > 0 {
			return d.undoingAll(f)
		}
	}
	return v
}

// sinceSeen returns the changes back to the oldest unseen one, newest first. more is set if they go on past the limit.
func (d *Decision) sinceSeen(f File) (changes []Change, more bool) {
	if d.seen.since.At == 0 || d.seen.since.SameBytes(f.Now()) {
		return nil, false
	}
	unseen := 0
	for c := range Since(f, d.seen.since) {
		if len(changes) == maxLookBack {
			return changes, true
		}
		changes = append(changes, c)
		if d.isUnseen(c) {
			unseen = len(changes)
		}
	}
	return changes[:unseen], false
}

// takesAll is for a save that removes or empties the file.
func (d *Decision) takesAll(f File, changes []Change) Verdict {
	unseen := slices.DeleteFunc(changes, func(c Change) bool { return !d.isUnseen(c) })
	// What was in the file before it was last removed cannot be lost again.
	if gone := slices.IndexFunc(unseen, func(c Change) bool { return !c.After.Exists() }); gone >= 0 {
		unseen = unseen[:gone]
	}
	if len(unseen) == 0 {
		return Verdict{}
	}
	return undoing(unseen)
}

// takenBack returns how many lines of the change from before to after next takes back.
func (d *Decision) takenBack(f File, before, after credit.Text, next string) (lines int) {
	if !isText(before) || !isText(after) || d.computes() && !review.ShareLines(before.Content, next) {
		return 0
	}
	worst := review.Lost
	switch {
	case f.Absence() == MovedAway:
		worst = review.Reverted // the old text lives on under its new name, and this may be another file altogether
	case d.Is(identity.Editor):
		worst = review.Replaced // it keeps no counter
	}
	hunks := review.Fates(before.Content, after.Content, next)
	var already []review.Hunk
	for i, h := range hunks {
		if h.Fate == review.Kept && !d.isAgent() {
			return 0 // a program has one buffer, so that has been reloaded. A model may rewrite a part from memory.
		}
		if h.Fate < worst {
			continue
		}
		if already == nil {
			already = review.Fates(before.Content, after.Content, f.Text().Content)
		}
		if h.Fate > already[i].Fate {
			lines += h.OldEnd - h.OldStart + h.NewEnd - h.NewStart
		}
	}
	return lines
}

// computes reports whether the writer may have worked out a wholly new content from what it has just
// read, as a program that keeps its state in the file does. Only old lines show that its copy is old.
func (d *Decision) computes() bool { return !d.isAgent() && !d.Is(identity.Editor) }

// undoing describes a save that lacks these changes, newest first.
func undoing(changes []Change) Verdict {
	oldest := changes[len(changes)-1]
	v := Verdict{Reason: Undoes, Since: oldest.Time.UnixNano(), Base: oldest.Old(), BaseState: oldest.Before}
	for _, c := range changes {
		v.blame(c.Author)
	}
	return v
}

func (d *Decision) undoingAll(f File) Verdict {
	v := Describe(f, d.seen.since)
	v.Reason = Undoes
	return v
}
