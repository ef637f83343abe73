package authorship

import (
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Account is a file's uncommitted work: its trail, together with what is committed.
type Account struct {
	*Trail
	// Base is what was committed, as git would check it out. Without git, it is the file as history first saw it.
	Base Text
	// Clean is set if there is no uncommitted line.
	Clean bool
	// Now is the current content. In an account that Before returns, it is the content before the step until.
	Now   Text
	until history.ID

	head gitrepo.Entry
	// entry looks up another path in the same commit.
	entry func(path string) gitrepo.Entry
	// parts caches partsOf.
	parts map[history.ID][]Step
}

// beforeHistory stands for the change that made whatever was uncommitted before history began.
var beforeHistory = history.Change{Author: history.Author{Actor: identity.User}}

// Open compares a file with what is committed.
func Open(trail *Trail, repos *gitrepo.Repos) *Account {
	return open(trail, repos.Head)
}

// OpenAt compares a file with its entry in any commit.
func OpenAt(trail *Trail, repos *gitrepo.Repos, commit string) *Account {
	return open(trail, func(path string) gitrepo.Entry { return repos.At(commit, path) })
}

func open(trail *Trail, entry func(path string) gitrepo.Entry) *Account {
	head := entry(trail.Path)
	a := &Account{Trail: trail, Now: trail.Now, until: noStep, head: head, entry: entry, parts: map[history.ID][]Step{}}
	_, changed := history.First(trail.Store.Records(trail.Path))
	switch {
	case !head.InRepo:
		a.Base = trail.earliest()
	case trail.Now.Exists && !trail.Now.Lost && head.Is([]byte(trail.Now.Content)):
		a.Base = trail.Now
	default:
		a.Base = Text{Exists: head.Exists, Lost: head.Exists}
		if !trail.Now.Lost {
			a.Base = a.committed(head)
		}
		if trail.Now.Exists && mayBeFiltered(a.Base.Content, trail.Now.Content) {
			a.AskIndex()
		}
	}
	// Two texts that are both lost compare as equal. They are the same only for a file outside git that never changed.
	canCompare := !a.Now.Lost || !changed && !head.InRepo
	a.Clean = a.Clean || a.Base == a.Now && canCompare
	return a
}

// AskIndex asks git's index which version of the file git checked out, and makes that the Base. With a filter such as
// LFS, the checkout is not what the commit holds. It costs a process.
func (a *Account) AskIndex() {
	isCheckout := a.head.Indexed()
	last, _ := history.First(a.Store.Records(a.Path))
	if isCheckout(a.State.Version, last.Other != "") {
		a.Base = a.Now
		a.Clean = true
		return
	}
	looked := 0
	for step := range a.Steps() {
		if isCheckout(step.Before.Version, false) {
			a.CheckedOutAs(step.Old())
			return
		}
		looked++
		if looked == restoreLookBack {
			return
		}
	}
}

// CheckedOutAs sets Base to what git's filters make of the committed file.
func (a *Account) CheckedOutAs(text Text) {
	if text.Exists && !text.Lost {
		a.Know(text.Content)
		a.Base = text
		a.Clean = a.Clean || text == a.Now
	}
}

// Head returns the file's entry in the commit.
func (a *Account) Head() gitrepo.Entry { return a.head }

// earliest returns the file as history first saw it.
func (t *Trail) earliest() Text {
	var first Step
	for first = range t.Steps() {
	}
	switch {
	case first.trail == nil:
		return t.Now
	case !first.Before.Exists():
		return Text{}
	}
	return first.Old()
}

// mayBeFiltered reports whether a checkout could be its blob after a filter. It saves asking git in the usual case: an
// edit mostly leaves the start or the end of a file alone, and a filter does not, except the one for $Id$.
func mayBeFiltered(blob, checkout string) bool {
	n := min(16, len(blob), len(checkout))
	bothEndsDiffer := blob[:n] != checkout[:n] && blob[len(blob)-n:] != checkout[len(checkout)-n:]
	return n == 0 || bothEndsDiffer || strings.Contains(blob, "$Id$")
}

// committed returns HEAD's content, with the line endings of the checkout.
func (a *Account) committed(head gitrepo.Entry) Text {
	if !head.Exists {
		return Text{}
	}
	content, err := head.Content()
	if strings.Contains(content, "\n") && !strings.Contains(content, "\r") {
		content = a.asCheckedOut(content)
	}
	a.Know(content)
	return Text{Content: content, Exists: true, Lost: err != nil}
}

// asCheckedOut gives LF text the line endings that history saw it with, or else those that the file has now.
func (t *Trail) asCheckedOut(lf string) string {
	endings := strings.Count(t.Now.Content, "\n")
	if strings.Count(t.Now.Content, "\r\n") < endings {
		return lf
	}
	crlf := strings.ReplaceAll(lf, "\n", "\r\n")
	forms := map[history.Hash]string{history.Sum([]byte(lf)): lf, history.Sum([]byte(crlf)): crlf}
	for c := range t.Store.Records(t.Path) {
		if seen, ok := forms[c.Before.Hash]; ok {
			return seen
		}
	}
	if endings == 0 {
		return lf
	}
	return crlf
}

// hasCommitted reports whether a rename is already in the commit.
func (a *Account) hasCommitted(moveIn Step) bool {
	return a.head.Exists && !a.entry(moveIn.Other).Exists
}

// walk visits the steps back to the committed content, until visit returns false. It reports whether it got there. It
// does not if history began later, or if only a part of the file's changes was committed.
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
		if step.Op == history.MoveIn && !a.hasCommitted(step) {
			base = a.committed(a.entry(step.Other))
		}
		if old == base && !old.Lost {
			return true
		}
	}
	return false
}
