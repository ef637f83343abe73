package policy

import (
	"slices"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// unreadRule refuses an agent that would overwrite or remove others' uncommitted work, if it has not opened the file at
// all, or is known to have been shown only a part. In strict mode it refuses anybody who has not opened the file.
func (d *Decision) unreadRule(f File) Verdict {
	now := f.Now()
	if o := d.observation(now); o != nil && !o.partial || f.Absence() != Present {
		return Verdict{}
	}
	switch {
	case d.options.Strict && d.observation(now) == nil && now.Version.Size > 0 && d.Route != Remove:
		return d.refuse(f, Unread)
	case !d.isAgent():
		return Verdict{}
	case len(d.Tools) > 0 && d.wasTold(newest(f).Change):
		return Verdict{} // a generator never reads its output, so it is enough that its agent has got the diff
	case now.Version.Size == 0:
		return Verdict{} // an empty file, such as a lock, holds no work
	}
	for line := range f.Work(func(authorship.Line) bool { return true }) {
		if !d.isOthersWork(line) {
			continue
		}
		if d.isNobodysWork(f) {
			break
		}
		v := Verdict{Reason: OthersWork, Base: f.Committed(), Seen: f.Committed()}
		v.Against = history.Parties{line.By.Author.Party()}
		return v
	}
	return Verdict{}
}

func (d *Decision) isOthersWork(line authorship.Line) bool {
	return line.By.Actor != d.Actor() && !line.By.Formats && !d.isOwnOutput(line.By)
}

// mayNotHaveRead reports whether an agent has opened the file only as a part of this save, for a
// diff or a backup, or is known to have been shown only parts of it.
func (d *Decision) mayNotHaveRead() bool {
	return d.isAgent() && (!d.seen.trusted || d.exact && !d.seen.whole)
}

// unreadContent is the unread rule for an agent that has opened the file, but may not have read it. It refuses new
// content that replaces others' uncommitted lines, unless the agent has been shown those.
func (d *Decision) unreadContent(f File, next string) Verdict {
	if !d.mayNotHaveRead() {
		return Verdict{}
	}
	lost := slices.DeleteFunc(d.lostLines(f, next), func(line authorship.Line) bool {
		return d.wasTold(line.By) || !line.Removed && d.wasShown(review.LineKey(line.Text), line.By)
	})
	if len(lost) == 0 || isAnotherFile(f, next) {
		return Verdict{}
	}
	v := Verdict{Base: f.Committed(), Seen: f.Committed()}
	lines := merge.Lines(f.Text().Content)
	threshold := review.Lost // the mildest fate that is refused
	if d.exact {
		threshold = review.Edited
	}
	for _, h := range review.Fates(v.Base.Content, f.Text().Content, next) {
		for _, line := range lost {
			start, end := h.NewStart, h.NewEnd
			if line.Removed {
				if _, shown := d.dropsUnshown(h, lines, line.By, func(string) bool { return false }); shown {
					continue
				}
				start, end = h.OldStart, h.OldEnd
			}
			if h.Fate >= threshold && start <= line.Number && line.Number < end {
				v.Reason = Replaces
				v.blame(line.By.Author)
			}
		}
	}
	return v
}

// isAnotherFile reports whether next is an unrelated file that takes the name of one which the writer has moved away.
func isAnotherFile(f File, next string) bool {
	if f.Absence() != MovedAway {
		return false
	}
	return !review.Related(f.Text().Content, next) && !review.Related(f.Committed().Content, next)
}
