package credit

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/gitrepo"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/identity"
)

// Account is a file's uncommitted work.
type Account struct {
	*Trail
	// Base is what was committed. Without git, it is the file as history first saw it.
	Base Text
	// Clean is set if there is no uncommitted work.
	Clean bool

	repos *gitrepo.Repos
}

// earlier is credited with whatever was uncommitted before history began.
var earlier = history.Change{Author: history.Author{Actor: identity.User}}

// Open compares a file with what is committed.
func Open(trail *Trail, repos *gitrepo.Repos) *Account {
	a := &Account{Trail: trail, repos: repos}
	switch head := repos.Head(trail.Path); {
	case !head.InRepo:
		a.Base = trail.Now
		for step := range trail.Steps() {
			if a.Base = (Text{}); step.Before.Exists() {
				a.Base = step.Old()
			}
		}
	case trail.Now.Exists && !trail.Now.Lost && head.Is([]byte(trail.Now.Content)):
		a.Base = trail.Now
	case trail.Now.Exists && head.Indexed(trail.State.Version):
		a.Base, a.Clean = trail.Now, true
	case trail.Now.Lost && trail.Now.Exists:
		a.Base = Text{Exists: head.Exists, Lost: head.Exists}
	default:
		a.Base = a.committed(head)
	}
	_, changed := history.First(trail.Store.Records(trail.Path))
	a.Clean = a.Clean || a.Base == a.Now && (!a.Now.Lost || !changed && !repos.Head(trail.Path).InRepo)
	return a
}

// committed returns HEAD's content, with the line endings of the checkout.
func (a *Account) committed(head gitrepo.Entry) Text {
	if !head.Exists {
		return Text{}
	}
	content, err := head.Content()
	if !strings.Contains(content, "\r") && a.Now.Content != "" &&
		strings.Count(a.Now.Content, "\r\n") == strings.Count(a.Now.Content, "\n") {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	a.Know(content)
	return Text{Content: content, Exists: true, Lost: err != nil}
}

// walk visits the steps back to the committed content, and reports whether it
// got there. It does not when history began later, or only a part was committed.
func (a *Account) walk(visit func(step Step, old Text) bool) (reachedBase bool) {
	if a.Clean {
		return true
	}
	base := a.Base
	for step := range a.authored() {
		old := step.Old()
		if !visit(step, old) {
			return false
		}
		if step.Op == history.MoveIn {
			base = a.committed(a.repos.Head(step.Other))
		}
		if old == base && !old.Lost {
			return true
		}
	}
	return false
}

// Line is an uncommitted line.
type Line struct {
	Text string
	// Number counts from 0: in the current content, or in Base if Removed.
	Number  int
	Removed bool
	// By is the change that added or removed it.
	By history.Change
}

// split treats content that has no lines as a single one.
func split(text Text) []string {
	switch {
	case text.Lost:
		return []string{""}
	case !merge.IsText(text.Content):
		return []string{text.Content}
	}
	return merge.Lines(text.Content)
}

// Lines returns the uncommitted lines, the most recently changed first.
func (a *Account) Lines() iter.Seq[Line] {
	return func(yield func(Line) bool) {
		if a.Clean {
			return
		}
		open := a.openLines()
		rest, more := earlier, true
		after := split(a.Now)
		reachedBase := a.walk(func(step Step, old Text) bool {
			if step.Op == history.MoveIn {
				rest = step.Change // the committed lines that came along
				return true
			}
			if old.Lost || a.Now.Lost || step.New().Lost {
				rest = step.Change
				return false
			}
			if current := split(step.New()); !slices.Equal(current, after) {
				more = open.explain(current, after, earlier, yield) // history has a gap
				after = current
			}
			before := split(old)
			more = more && open.explain(before, after, step.Change, yield)
			after = before
			return more && len(open.added)+len(open.removed) > 0
		})
		if !reachedBase && rest.Op == history.MoveIn {
			if source := a.repos.Head(rest.Other); source.InRepo && !source.Exists {
				rest = earlier
			}
		}
		if more {
			open.explainRest(rest, yield)
		}
	}
}

// unexplained is the lines that no step visited so far accounts for.
type unexplained struct {
	added   map[int]Line // by position in the content that the walk has reached
	removed map[string][]Line
}

func (a *Account) openLines() *unexplained {
	u := &unexplained{added: map[int]Line{}, removed: map[string][]Line{}}
	base, now := split(a.Base), split(a.Now)
	hunks := merge.Diff(base, now)
	if a.Now.Lost || a.Base.Lost {
		hunks = []merge.Hunk{{OldEnd: len(base), NewEnd: len(now)}}
	}
	for _, h := range hunks {
		for i := h.NewStart; i < h.NewEnd; i++ {
			u.added[i] = Line{Text: now[i], Number: i}
		}
		for i := h.OldStart; i < h.OldEnd; i++ {
			u.removed[base[i]] = append(u.removed[base[i]], Line{Text: base[i], Number: i, Removed: true})
		}
	}
	return u
}

// explain credits to a change the open lines that it added or removed.
func (u *unexplained) explain(before, after []string, by history.Change, yield func(Line) bool) bool {
	var found []Line
	hunks := merge.Diff(before, after)
	carried := make(map[int]Line, len(u.added))
	for at, line := range u.added {
		next, _ := slices.BinarySearchFunc(hunks, at+1, func(h merge.Hunk, at int) int { return h.NewStart - at })
		switch {
		case next == 0:
			carried[at] = line
		case at < hunks[next-1].NewEnd:
			found = append(found, line)
		default:
			carried[at+hunks[next-1].OldEnd-hunks[next-1].NewEnd] = line
		}
	}
	u.added = carried
	for _, h := range hunks {
		for _, text := range before[h.OldStart:h.OldEnd] {
			if lines := u.removed[text]; len(lines) > 0 {
				found = append(found, lines[0])
				if u.removed[text] = lines[1:]; len(lines) == 1 {
					delete(u.removed, text)
				}
			}
		}
	}
	return credit(found, by, yield)
}

func (u *unexplained) explainRest(by history.Change, yield func(Line) bool) {
	lines := slices.Collect(maps.Values(u.added))
	for _, removed := range u.removed {
		lines = append(lines, removed...)
	}
	credit(lines, by, yield)
}

func credit(lines []Line, by history.Change, yield func(Line) bool) bool {
	for _, line := range lines {
		if line.By = by; !yield(line) {
			return false
		}
	}
	return true
}

// Other returns an author, other than actor, of an uncommitted line.
func (a *Account) Other(actor identity.Actor) (history.Author, bool) {
	for line := range a.Lines() {
		if line.By.Actor != actor {
			return line.By.Author, true
		}
	}
	return history.Author{}, false
}
