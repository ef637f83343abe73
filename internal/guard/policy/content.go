package policy

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// maxReviews is how many earlier copies of a file one save is compared with one by one.
const maxReviews = 32

// judgeContent applies the rules that look at the new content, next. For a removal that is empty.
// A mount asks in time only if AwaitsContent is true, so that has to predict every refusal here.
func (d *Decision) judgeContent(f File, next string) Verdict {
	if d.acceptsAnyContent(f) {
		return Verdict{}
	}
	current := f.Text()
	if next == current.Content && !current.Lost {
		return Verdict{}
	}
	v := d.contentRule(f, next)
	unread := d.unreadContent(f, next)
	isUnnamed := func(author history.Party) bool { return !slices.Contains(v.Against, author) }
	switch {
	case unread.Reason == "":
	case v.Reason == "" || !d.seen.reopened:
		v = unread
	case slices.ContainsFunc(unread.Against, isUnnamed):
		// Both rules refuse, for different authors. The diff has to cover both, or the retry is refused again.
		v.Against = unread.Against
		v.Seen = unread.Seen
		v.Since = 0
	}
	if v.Reason == "" || d.isNobodysWork(f) {
		return Verdict{}
	}
	isTool := d.Image.Program.Tool != "" && !d.isRoot()
	if isTool && !current.Lost && review.SameButForLayout(current.Content, next) {
		return Verdict{} // it is a formatter that the program table lacks
	}
	return v
}

// acceptsAnyContent reports whether judgeContent accepts whatever this writer saves.
func (d *Decision) acceptsAnyContent(f File) bool {
	if !f.Now().Exists() || d.patches || d.Is(identity.Filter|identity.Restorer) {
		return true
	}
	return d.hasSeenAll(f) && !d.mayNotHaveRead()
}

// contentRule refuses new content that takes back a change which its writer has not seen.
//
// Which copy the writer made the content from is not known. It may be the file as it was before any of the unseen
// changes, so the content is compared with each of those. A writer with that copy lacks all the changes that followed,
// up to the next one that it has seen.
func (d *Decision) contentRule(f File, next string) (v Verdict) {
	changes, more := d.unseenChanges(f)
	if len(changes) == 0 && !more {
		return v
	}
	current := f.Text()
	if next == "" && !d.mayStartAfresh(f) {
		return d.removalRule(f, changes)
	}
	if !isText(current) {
		return v
	}
	r := &reviewer{Decision: d, file: f, next: next}
	trace := review.NewTrace(current.Content, next)
	var run []Change  // unseen changes in a row, newest first
	var oldest Change // the oldest unseen change near the lines that the save changes
	mostLines := 0    // the most lines that any copy so far shows to be taken back
	reviews := 0
	for i, c := range changes {
		touched := trace.Back(c.Hunks())
		if !d.isUnseen(c) {
			run = nil
			mostLines = 0
			continue
		}
		run = append(run, c)
		if !touched {
			continue
		}
		r.earlier = changes[i:]
		r.oldest = c.Change
		lines := r.takenBack(c.Old(), run[0].New())
		if lines == 0 && len(run) > 1 {
			// The writer may happen to have made the same later changes itself, which can hide this one.
			lines = r.takenBack(c.Old(), c.New())
		}
		// The copy that explains the most lines is taken for the one that the writer has.
		if lines > mostLines {
			mostLines = lines
			v.undoes(run)
		}
		oldest = c
		reviews++
		if reviews == maxReviews {
			changes = changes[:i+1]
			more = true
			break
		}
	}
	// The changes that were too many to look at one by one are compared as a single change.
	if more && d.seen.since.Exists() && !d.wasToldSince(d.seen.since.At) &&
		r.takenBack(f.Find(d.seen.since), changes[len(changes)-1].Old()) > 0 {
		all := Describe(f, d.seen.since)
		all.Reason = Undoes
		if v.Reason != "" {
			all.Base, all.Against = v.Base, v.Against
		}
		return all
	}
	if v.Reason != "" {
		v.showFrom(oldest) // the diff covers every change for which the same save could be refused again
	}
	return v
}

// removalRule is the content rule for a save that removes or empties the file, and so takes back every change.
func (d *Decision) removalRule(f File, changes []Change) Verdict {
	// What was at this path before it was last removed cannot be lost again.
	if gone := slices.IndexFunc(changes, func(c Change) bool { return !c.After.Exists() }); gone >= 0 {
		changes = changes[:gone]
	}
	// Nor can what a tool has since replaced with its output.
	isOutput := func(c Change) bool { return len(c.Tools) > 0 && c.Op != history.Append }
	if output := slices.IndexFunc(changes, isOutput); output >= 0 {
		changes = changes[:output+1]
	}
	// Nor can what git has checked out, and still has.
	unseen := slices.DeleteFunc(changes, func(c Change) bool {
		return !d.isUnseen(c) || c.Restores && f.Committed() == f.Text()
	})
	var v Verdict
	if len(unseen) > 0 {
		v.undoes(unseen)
		v.showFrom(unseen[len(unseen)-1])
	}
	return v
}

// reviewer compares one new content with the copies that it may have been made from.
type reviewer struct {
	*Decision
	file File
	next string
	// earlier are the changes from oldest backwards, newest first.
	earlier []Change
	// oldest is the first change after the copy that is being compared.
	oldest history.Change
}

// earlierTexts returns the copy that is being compared and those before it, as one text.
func (r *reviewer) earlierTexts() string {
	var all strings.Builder
	for _, c := range r.earlier[:min(len(r.earlier), maxReviews)] {
		all.WriteString(c.Old().Content + "\n")
	}
	return all.String()
}

// takenBack returns how many lines of the change from before to after the new content takes back.
func (r *reviewer) takenBack(before, after authorship.Text) (lines int) {
	f, next := r.file, r.next
	if !isText(before) || !isText(after) || r.mayStartAfresh(f) && !review.Related(before.Content, next) {
		return 0
	}
	threshold := review.Lost // the mildest fate that is refused
	if r.Is(identity.Editor) {
		threshold = review.Replaced // a third value is what a counter saves, but in an editor it shows an old buffer
	} else if r.exact {
		threshold = review.Edited
	}
	hunks := review.Fates(before.Content, after.Content, next)
	if !slices.ContainsFunc(hunks, func(h review.Hunk) bool { return h.Fate >= threshold }) {
		return 0
	}
	if !r.exact && review.ShowsKnowledge(hunks, after.Content, r.earlierTexts) {
		// The content has a part of the change, so its writer has had the change, and may edit it. A model can
		// still put back old lines from memory, so an exact reversal is refused.
		threshold = review.Reverted
		if r.Is(identity.Prefetcher) {
			return 0 // emacs has one buffer for the file, so it has reloaded that, and the person means the reversal
		}
	}
	var inCurrent []review.Hunk // the same hunks, with their fates in the current file
	afterLines := merge.Lines(after.Content)
	dropped := review.DroppedTexts(f.Text().Content, next)
	for i, h := range hunks {
		if h.Fate < threshold {
			continue
		}
		if drops, known := r.dropsUnshown(h, afterLines, r.oldest, dropped); known && !drops {
			continue
		}
		// What an earlier save has taken back already is not held against this one.
		if inCurrent == nil {
			inCurrent = review.Fates(before.Content, after.Content, f.Text().Content)
		}
		if h.Worsens(inCurrent[i], next) {
			lines += h.OldEnd - h.OldStart + h.NewEnd - h.NewStart
		}
	}
	return lines
}

// mayStartAfresh reports whether the writer may save content that has nothing in common with the file. A person's
// program that keeps its state in the file works the new content out from what it has just read. An agent that has
// renamed the file may put another in its place.
func (d *Decision) mayStartAfresh(f File) bool {
	return !d.isAgent() && !d.Is(identity.Editor) || f.Absence() == MovedAway
}

// undoes makes v the refusal of a save that lacks these changes, which are given newest first.
func (v *Verdict) undoes(changes []Change) {
	v.Reason = Undoes
	v.Base = changes[len(changes)-1].Old()
	for _, c := range changes {
		v.blame(c.Author)
	}
}

// showFrom makes the refusal's diff start just before a change.
func (v *Verdict) showFrom(c Change) {
	v.Seen = c.Old()
	v.SeenState = c.Before
	v.Since = c.Time.UnixNano()
}
