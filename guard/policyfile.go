package guard

import (
	"iter"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// maxHunkLists is how many of one file's changes have their diffs cached.
const maxHunkLists = 1024

// policyFile implements policy.File: it gives the policy a file and its history. It reads the journal and asks git
// only when a rule needs them. Its methods need file.mu.
type policyFile struct {
	guard *Guard
	file  *file
	// actor is the writer's.
	actor identity.Actor

	// current is the file that the change is judged against. During a save, that is still the old content.
	current snapshot
	// absence says why current is not at its path, if it is not.
	absence policy.Absence
	// isSoleAuthor is set once it is known that nobody but actor has uncommitted lines in current.
	isSoleAuthor bool

	// These are nil until openTrail and openAccount are called.
	trail   *authorship.Trail
	account *authorship.Account
}

// loadPolicyFile loads f for a query, which has no writer. Its result is usable even with an error. It needs f.mu.
func (g *Guard) loadPolicyFile(f *file) (*policyFile, error) {
	current, err := g.load(f, int64(g.Config.History.MaxFile))
	p := &policyFile{guard: g, file: f, current: current}
	p.openTrail()
	return p, err
}

func (p *policyFile) Now() policy.Copy {
	return policy.Copy{Content: p.current.content, Version: p.current.Version}
}

func (p *policyFile) Absence() policy.Absence { return p.absence }

func (p *policyFile) Text() authorship.Text {
	if p.current.Exists() && !p.current.hasBytes && p.absence != policy.Present {
		// The file has left its path, and history kept its content then.
		p.current.bytes, p.current.hasBytes = p.guard.History.Get(p.current.Hash)
	}
	return p.current.text()
}

func (p *policyFile) openTrail() *authorship.Trail {
	if p.trail == nil {
		p.trail = &authorship.Trail{Store: p.guard.History, Path: p.file.path, State: p.current.State, Now: p.Text()}
	}
	return p.trail
}

// Changes yields the file's changes, newest first. Another writer's open save counts as the newest.
func (p *policyFile) Changes() iter.Seq[policy.Change] {
	return func(yield func(policy.Change) bool) {
		if p.absence == policy.BeingSaved {
			open := p.file.save.change(history.Write, history.State{}, history.State{})
			if !yield(policy.Change{Change: open, Texts: openSaveTexts{}}) {
				return
			}
		}
		for step := range p.openTrail().Steps() {
			if !yield(policy.Change{Change: step.Change, Texts: stepTexts{step, p.file}}) {
				return
			}
		}
	}
}

// Find returns the text of an earlier copy. It also looks in HEAD, because history does not have a text that was
// replaced from outside the guard.
func (p *policyFile) Find(earlier policy.Copy) authorship.Text {
	state := earlier.State()
	trail := p.openTrail()
	if earlier.Exists() && !state.Exists() {
		return authorship.Text{Exists: true, Lost: true} // bytes that were never published are not stored
	}
	text := trail.Find(state)
	if !text.Lost {
		return text
	}
	if head := p.guard.Repos.Head(p.file.path); head.Exists {
		if content, err := head.Content(); err == nil && trail.Know(content) == state.Hash {
			return authorship.Text{Content: content, Exists: true}
		}
	}
	return text
}

func (p *policyFile) openAccount() *authorship.Account {
	if p.account == nil {
		p.account = authorship.Open(p.openTrail(), p.guard.Repos)
	}
	return p.account
}

func (p *policyFile) Committed() authorship.Text { return p.openAccount().Base }

func (p *policyFile) Work(wanted func(authorship.Line) bool) iter.Seq[authorship.Line] {
	if !p.isSoleAuthor {
		// Lines that no record accounts for are the user's. So if no agent has changed the file, all its uncommitted
		// lines are the user's, and the user's save need not ask git.
		onlyUsers := !p.actor.IsAgent() && !p.guard.History.ChangedByAgent(p.file.path)
		p.isSoleAuthor = onlyUsers || p.openAccount().Clean
	}
	if p.isSoleAuthor {
		return func(func(authorship.Line) bool) {}
	}
	return p.account.Select(wanted)
}

// stepTexts implements policy.Texts for a change in history.
type stepTexts struct {
	authorship.Step
	file *file
}

// changeKey identifies a change permanently. Its id alone would not, because an id can pass to another change when an
// old journal is thinned.
type changeKey struct {
	id   history.ID
	time int64
}

func (s stepTexts) Hunks() []merge.Hunk {
	key := changeKey{s.ID, s.Time.UnixNano()}
	hunks, known := s.file.hunks[key]
	if !known {
		if s.file.hunks == nil || len(s.file.hunks) == maxHunkLists {
			s.file.hunks = map[changeKey][]merge.Hunk{}
		}
		hunks = policy.Hunks(s.Old(), s.New())
		s.file.hunks[key] = hunks
	}
	return hunks
}

// openSaveTexts implements policy.Texts for a save that is still open, whose texts are not available.
type openSaveTexts struct{}

func (openSaveTexts) Old() authorship.Text { return authorship.Text{Exists: true, Lost: true} }

func (u openSaveTexts) New() authorship.Text { return u.Old() }

func (u openSaveTexts) Hunks() []merge.Hunk { return policy.Hunks(u.Old(), u.New()) }
