package policy

import (
	"iter"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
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
	switch unread := d.unreadContent(f, next); {
	case unread.Reason == "":
	case v.Reason == "" || !d.seen.reopened:
		v = unread
	case slices.ContainsFunc(unread.Against, func(author string) bool { return !slices.Contains(v.Against, author) }):
		v.Against, v.Seen, v.Since = unread.Against, unread.Seen, 0 // so that it is not refused twice
	}
	if v.Reason == "" || d.isNobodysWork(f) {
		return Verdict{}
	}
	if d.Image.Program.Tool != "" && !d.isRoot() && !current.Lost && review.SameButForLayout(current.Content, next) {
		return Verdict{} // a formatter that is not in the table
	}
	return v
}

// isSpared reports whether no new content of this writer's is refused.
func (d *Decision) isSpared(f File) bool {
	return !f.Now().Exists() || d.patches || d.Is(identity.Filter|identity.Restorer) || d.hasSeenAll(f) && !d.mayNotHaveRead()
}

// hasSeenAll also holds for a file that has changed and changed back, unless the writer may have a copy from in between.
func (d *Decision) hasSeenAll(f File) bool {
	since, now := d.seen.since, f.Now()
	return since.At == 0 || since.SameBytes(now) && (!d.seen.reopened || since.Content == now.Content || since.sameVersion(now))
}

func (d *Decision) isUnseen(c Change) bool {
	// One person's editor and terminal can overwrite each other too.
	own := c.Actor == d.Actor() && !c.Presumed && (d.isAgent() || c.PID == d.ownPID || c.PID == d.Process.PID)
	return !own && !c.Formats && !d.wasTold(c.Change) && c.Op != history.MoveIn && !leavesMarkers(c)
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
	if next == "" && !d.mayStartAfresh(f) {
		return d.takesAll(f, changes)
	}
	if !isText(current) {
		return v
	}
	r := &reviewer{Decision: d, file: f, next: next}
	trace := review.NewTrace(current.Content, next)
	var run []Change // unseen changes in a row, newest first
	var oldest Change
	most, reviews := 0, 0
	for i, c := range changes {
		touched := trace.Back(c.Hunks())
		if !d.isUnseen(c) {
			run, most = nil, 0
			continue
		}
		run = append(run, c)
		if !touched {
			continue
		}
		r.earlier, r.oldest = changes[i:], c.Change
		lines := r.takenBack(c.Old(), run[0].New())
		if lines == 0 && len(run) > 1 {
			lines = r.takenBack(c.Old(), c.New()) // the writer may happen to have made the later ones too
		}
		// The copy that explains the most is the one that the writer has.
		if lines > most {
			most = lines
			v.undoes(run)
		}
		oldest = c
		reviews++
		if reviews == maxReviews {
			changes, more = changes[:i+1], true
			break
		}
	}
	// All the earlier changes count as one.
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
		v.showFrom(oldest) // so that no change is left for which the same save could be refused again
	}
	return v
}

func (d *Decision) wasToldSince(at Time) bool {
	return slices.ContainsFunc(d.seen.told, func(span Span) bool { return span.From <= at })
}

// sinceSeen returns the changes back to the oldest unseen one, newest first. more is set if they go on past the limit.
func (d *Decision) sinceSeen(f File) (changes []Change, more bool) {
	if d.hasSeenAll(f) {
		return nil, false
	}
	unseen := 0
	for c := range d.joinDetours(since(f, d.seen.since, !d.seen.reopened)) {
		if len(changes) == maxLookBack {
			return changes, true
		}
		if !c.After.Exists() && len(changes) > unseen {
			break // the writer has made the file anew, as under a temporary name that another has used
		}
		changes = append(changes, c)
		if d.isUnseen(c) {
			unseen = len(changes)
		}
	}
	return changes[:unseen], false
}

// joinDetours makes one change of git's steps in a row, unless the writer has opened the file in between.
// After a stash and its pop, its own lines would else be another's change, which it has not seen.
func (d *Decision) joinDetours(changes iter.Seq[Change]) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var later *Change
		flush := func() bool { return later == nil || later.Before.SameBytes(later.After) || yield(*later) }
		for c := range changes {
			if later != nil && later.Restores && c.Restores && c.Op != history.MoveIn && !d.seen.mayHold(c.After) {
				if later.Actor == d.Actor() {
					later.Author = c.Author // it is the writer's own only if all of it is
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

type joinedTexts struct{ first, last Texts }

func (j joinedTexts) Old() authorship.Text { return j.first.Old() }
func (j joinedTexts) New() authorship.Text { return j.last.New() }
func (j joinedTexts) Hunks() []merge.Hunk  { return Hunks(j.Old(), j.New()) }

// takesAll is for a save that removes or empties the file.
func (d *Decision) takesAll(f File, changes []Change) Verdict {
	// What was at this path before it was last removed cannot be lost again.
	if gone := slices.IndexFunc(changes, func(c Change) bool { return !c.After.Exists() }); gone >= 0 {
		changes = changes[:gone]
	}
	// Nor can what a tool has since replaced with its output.
	if output := slices.IndexFunc(changes, func(c Change) bool { return len(c.Tools) > 0 && c.Op != history.Append }); output >= 0 {
		changes = changes[:output+1]
	}
	// Nor can what git has checked out, and still has.
	unseen := slices.DeleteFunc(changes, func(c Change) bool { return !d.isUnseen(c) || c.Restores && f.Committed() == f.Text() })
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
	// earlier are the changes that led to the copy in hand, newest first.
	earlier []Change
	// oldest is the first change after that copy.
	oldest history.Change
}

func (d *reviewer) earlierTexts() string {
	var all strings.Builder
	for _, c := range d.earlier[:min(len(d.earlier), maxReviews)] {
		all.WriteString(c.Old().Content + "\n")
	}
	return all.String()
}

// takenBack returns how many lines of the change from before to after the new content takes back.
func (d *reviewer) takenBack(before, after authorship.Text) (lines int) {
	f, next := d.file, d.next
	if !isText(before) || !isText(after) || d.mayStartAfresh(f) && !review.Related(before.Content, next) {
		return 0
	}
	worst := review.Lost
	if d.Is(identity.Editor) {
		worst = review.Replaced // it keeps no counter
	} else if d.exact {
		worst = review.Edited
	}
	hunks := review.Fates(before.Content, after.Content, next)
	if !slices.ContainsFunc(hunks, func(h review.Hunk) bool { return h.Fate >= worst }) {
		return 0
	}
	if !d.exact && review.ShowsKnowledge(hunks, after.Content, d.earlierTexts) {
		// Its writer has had this change, then. But a model may yet put back a part from memory.
		worst = review.Reverted
		if d.Is(identity.Prefetcher) {
			return 0 // its reads prove nothing, but it has one buffer, which has been reloaded
		}
	}
	var already []review.Hunk
	afterLines, dropped := merge.Lines(after.Content), review.DroppedTexts(f.Text().Content, next)
	for i, h := range hunks {
		if h.Fate < worst {
			continue
		}
		if drops, known := d.dropsUnshown(h, afterLines, d.oldest, dropped); known && !drops {
			continue
		}
		if already == nil {
			already = review.Fates(before.Content, after.Content, f.Text().Content)
		}
		if h.Worsens(already[i], next) {
			lines += h.OldEnd - h.OldStart + h.NewEnd - h.NewStart
		}
	}
	return lines
}

// mayStartAfresh reports whether a wholly new content is no sign of an old copy. A person's program that keeps
// its state in the file works that out from what it has just read. An agent that has renamed the file may put another there.
func (d *Decision) mayStartAfresh(f File) bool {
	return !d.isAgent() && !d.Is(identity.Editor) || f.Absence() == MovedAway
}

// undoes makes v the refusal of a save that lacks these changes, newest first.
func (v *Verdict) undoes(changes []Change) {
	v.Reason, v.Base = Undoes, changes[len(changes)-1].Old()
	for _, c := range changes {
		v.blame(c.Author)
	}
}

func (v *Verdict) showFrom(c Change) {
	v.Seen, v.SeenState, v.Since = c.Old(), c.Before, c.Time.UnixNano()
}
