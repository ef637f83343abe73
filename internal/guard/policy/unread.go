package policy

import (
	"slices"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// unreadRule is for a writer that has not opened the file at all, or is known to have been shown only a part.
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
		return Verdict{} // a tool cannot read it, so its agent's having seen the diff must do
	case now.Version.Size == 0:
		return Verdict{} // an empty file, such as a lock, holds no work
	}
	for line := range f.Work(func(authorship.Line) bool { return true }) {
		if d.isOthersWork(line) {
			if d.isNobodysWork(f) {
				break
			}
			return Verdict{Reason: OthersWork, Against: []string{line.By.Author.String()}, Base: f.Committed(), Seen: f.Committed()}
		}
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

// unreadContent keeps such an agent from replacing others' uncommitted lines.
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
	worst, lines := review.Lost, merge.Lines(f.Text().Content)
	if d.exact {
		worst = review.Edited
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
			if h.Fate >= worst && start <= line.Number && line.Number < end {
				v.Reason = Replaces
				v.blame(line.By.Author)
			}
		}
	}
	return v
}

// isAnotherFile reports whether next is a new file at a path whose old one lives on under another name.
func isAnotherFile(f File, next string) bool {
	return f.Absence() == MovedAway && !review.Related(f.Text().Content, next) && !review.Related(f.Committed().Content, next)
}
