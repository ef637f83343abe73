package guard

import (
	"iter"
	"unsafe"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// maxHunkLists is how many of one file's changes have their hunks remembered.
const maxHunkLists = 1024

// past gives the policy a file and its history, from the disk and from git. It implements policy.File, and needs f.mu.
type past struct {
	g     *Guard
	f     *file
	actor identity.Actor

	now     snapshot
	absence policy.Absence
	// ownsAll is set once it is known that nobody but actor has uncommitted lines in now.
	ownsAll bool

	trail   *authorship.Trail
	account *authorship.Account
}

func (p *past) Now() policy.Copy { return policy.Copy{Content: p.now.content, Version: p.now.Version} }

func (p *past) Absence() policy.Absence { return p.absence }

func (p *past) Text() authorship.Text {
	if p.now.Exists() && !p.now.read && p.absence != policy.Present {
		p.now.bytes, p.now.read = p.g.History.Get(p.now.Hash) // it was kept when it left its path
	}
	return p.now.text()
}

func (p *past) openTrail() *authorship.Trail {
	if p.trail == nil {
		p.trail = &authorship.Trail{Store: p.g.History, Path: p.f.path, State: p.now.State, Now: p.Text()}
	}
	return p.trail
}

func (p *past) Changes() iter.Seq[policy.Change] {
	return func(yield func(policy.Change) bool) {
		if p.absence == policy.BeingSaved {
			if !yield(policy.Change{Change: p.f.save.change(history.Write, Mark{}, Mark{}), Texts: unsaved{}}) {
				return
			}
		}
		for step := range p.openTrail().Steps() {
			if !yield(policy.Change{Change: step.Change, Texts: stepTexts{step, p.f}}) {
				return
			}
		}
	}
}

// stepTexts are those of a change in history.
type stepTexts struct {
	authorship.Step
	f *file
}

// changeKey names a change for good. An id alone passes to another when an old journal is thinned.
type changeKey struct {
	id   history.ID
	time int64
}

func (s stepTexts) Hunks() []merge.Hunk {
	key := changeKey{s.ID, s.Time.UnixNano()}
	hunks, known := s.f.hunks[key]
	if !known {
		if s.f.hunks == nil || len(s.f.hunks) == maxHunkLists {
			s.f.hunks = map[changeKey][]merge.Hunk{}
		}
		hunks = policy.Hunks(s.Old(), s.New())
		s.f.hunks[key] = hunks
	}
	return hunks
}

// unsaved stands for the texts of a save that is still open.
type unsaved struct{}

func (unsaved) Old() authorship.Text   { return authorship.Text{Exists: true, Lost: true} }
func (u unsaved) New() authorship.Text { return u.Old() }
func (u unsaved) Hunks() []merge.Hunk  { return policy.Hunks(u.Old(), u.New()) }

// Find also looks in the commit, for a text that was replaced from outside and so is not in history.
func (p *past) Find(earlier policy.Copy) authorship.Text {
	state, trail := earlier.State(), p.openTrail()
	if earlier.Exists() && !state.Exists() {
		return authorship.Text{Exists: true, Lost: true}
	}
	text := trail.Find(state)
	if !text.Lost {
		return text
	}
	if head := p.g.Repos.Head(p.f.path); head.Exists {
		if content, err := head.Content(); err == nil && trail.Know(content) == state.Hash {
			return authorship.Text{Content: content, Exists: true}
		}
	}
	return text
}

func (p *past) openAccount() *authorship.Account {
	if p.account == nil {
		p.account = authorship.Open(p.openTrail(), p.g.Repos)
	}
	return p.account
}

func (p *past) Committed() authorship.Text { return p.openAccount().Base }

func (p *past) Work(wanted func(authorship.Line) bool) iter.Seq[authorship.Line] {
	// What is in no record is the user's, so a person's save of a file that no agent has touched need not ask git.
	p.ownsAll = p.ownsAll || !p.actor.IsAgent() && !p.g.History.ChangedByAgent(p.f.path) || p.openAccount().Clean
	if p.ownsAll {
		return func(func(authorship.Line) bool) {}
	}
	return p.account.Select(wanted)
}

// asText takes bytes that nobody will change. They are not at hand unless whole is set.
func asText(bytes []byte, whole bool) authorship.Text {
	return authorship.Text{Content: unsafe.String(unsafe.SliceData(bytes), len(bytes)), Exists: true, Lost: !whole}
}
