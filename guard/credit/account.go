package credit

import (
	"strings"

	"github.com/dshfs/dshfs/guard/gitrepo"
	"github.com/dshfs/dshfs/guard/history"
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
	last, changed := history.First(trail.Store.Records(trail.Path))
	switch head := repos.Head(trail.Path); {
	case !head.InRepo:
		a.Base = trail.earliest()
	case trail.Now.Exists && !trail.Now.Lost && head.Is([]byte(trail.Now.Content)):
		a.Base = trail.Now
	default:
		if a.Base = (Text{Exists: head.Exists, Lost: head.Exists}); !trail.Now.Lost {
			a.Base = a.committed(head)
		}
		if trail.Now.Exists && mayBeFiltered(a.Base.Content, trail.Now.Content) && head.Indexed(trail.State.Version, last.Other != "") {
			a.Base, a.Clean = trail.Now, true
		}
	}
	a.Clean = a.Clean || a.Base == a.Now && (!a.Now.Lost || !changed && !repos.Head(trail.Path).InRepo)
	return a
}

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

// mayBeFiltered reports whether a checkout could be its blob after a filter.
// Asking git costs a process, and an edit usually leaves one end of a file alone.
func mayBeFiltered(blob, checkout string) bool {
	n := min(16, len(blob), len(checkout))
	return n == 0 || strings.Contains(blob, "$Id$") || blob[:n] != checkout[:n] && blob[len(blob)-n:] != checkout[len(checkout)-n:]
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
