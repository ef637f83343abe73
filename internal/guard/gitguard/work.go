package gitguard

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// work is others' uncommitted work in one file, as a git command found it. It is a line of the log.
type work struct {
	Path []byte `json:"path"`
	// Actor ran the command, and Authors made the work.
	Actor   identity.Actor   `json:"actor"`
	Authors []identity.Actor `json:"authors"`
	// Base is the committed file, and With is that with the work. Their contents are in history.
	Base history.State `json:"base,omitzero"`
	With history.State `json:"with,omitzero"`
	// Head is the commit that was checked out, and Origin the path that the actor had renamed the file from.
	Head   string `json:"head,omitzero"`
	Origin []byte `json:"origin,omitzero"`
	// Overlaps is set if some of the work was between git's conflict markers.
	Overlaps bool `json:"overlaps,omitzero"`
	// Last is the file's latest record at that moment.
	Last history.ID `json:"last,omitzero"`
	// Found is the file as the command found it, and Saved is that with what others have saved since, if anything.
	Found history.State `json:"found,omitzero"`
	Saved history.State `json:"saved,omitzero"`
	// Link, in the state folder, is the file itself, if that is a symlink or too large for history.
	Link string `json:"link,omitzero"`
	// SetsMode says that With's mode is part of the work.
	SetsMode bool `json:"setsMode,omitzero"`
	// Commit is set if the work is in that commit, which the agent has made. It is safe for as long as that is HEAD.
	Commit string `json:"commit,omitzero"`
}

// gather returns the work that others would lose if the file went.
func (k *Keeper) gather(w *guard.Writer, root *identity.Process, account *authorship.Account) (taken []*work, err error) {
	if !account.Clean && account.Now.Exists {
		account.AskIndex()
	}
	accounts := map[string]*authorship.Account{"": account}
	commits := []string{""}
	// After `git add -A; git commit; git reset --hard HEAD~`, the user's work would be in no branch.
	if root.Image().Program.Verb == "reset" {
		if head, base := k.beforeOwnCommits(w.Actor(), account.Path); base != head {
			accounts[head], commits = authorship.OpenAt(account.Trail, k.g.Repos, base), []string{head, ""}
		}
	}
	for _, commit := range commits {
		found, err := k.othersWork(w.Actor(), accounts[commit])
		if err != nil {
			return nil, fmt.Errorf("others' work in %s cannot be kept: %w", identity.Quote(account.Path), err)
		}
		if found != nil {
			found.Commit, taken = commit, append(taken, found)
		}
	}
	if len(taken) > 0 {
		err = k.noteSaves(taken[len(taken)-1], account, root)
	}
	return taken, err
}

// noteSaves adds to w what others have saved while the command ran. A hook that rolls the tree back brings their older work alone.
func (k *Keeper) noteSaves(w *work, a *authorship.Account, command *identity.Process) (err error) {
	found := a.Now
	for step := range a.Steps() {
		if step.Time.UnixNano() < command.Started || step.Actor == w.Actor && step.Restores {
			break
		}
		found = step.Old()
	}
	if found != a.Now {
		if w.Found, err = k.store(found, 0); err == nil {
			w.Saved, err = k.store(a.Now, 0)
		}
	}
	return err
}

// authorsOf returns the others who have uncommitted work in a file, and the lines that are none of that.
func (k *Keeper) authorsOf(actor identity.Actor, a *authorship.Account) (authors []identity.Actor, rest []authorship.Line) {
	note := func(by history.Change) {
		author := by.Actor
		if author == identity.Outside || author == "" {
			author = identity.User
		}
		if author != actor && !slices.Contains(authors, author) {
			authors = append(authors, author)
		}
	}
	last, known := history.First(k.g.History.Records(a.Path))
	switch {
	case a.Clean:
	case !a.Now.Exists:
		// A file is also missing while git has yet to check it out, as in a clone.
		if known && last.Time.UnixNano() > a.Head().RepoBorn {
			for step := range a.Steps() {
				note(step.Change)
				if step.Program != identity.Self || !step.Restores {
					break
				}
				authors = nil // it was only put back
			}
		}
	case !a.Base.Exists && a.Now.Content == "" && !a.Now.Lost:
		note(creator(a)) // an empty file has no line to credit
	default:
		wasCommitted, merging := k.unwoundLines(actor, a.Path), k.g.Repos.Checkout(a.Path).IsMerging()
		for line := range a.Lines() {
			merged := merging && line.By.Program == identity.Git // anybody may abort that
			if !actor.Includes(line.By.Actor) && !line.By.Formats && !merged && !wasCommitted(line) {
				note(line.By)
			} else if line.By.Op != history.MoveIn {
				rest = append(rest, line)
			}
		}
	}
	if by, changed := a.ModeChange(); changed && !actor.Includes(by.Actor) && k.g.Repos.Checkout(a.Path).KeepsModes() {
		note(by)
	}
	return authors, rest
}

func creator(a *authorship.Account) history.Change {
	for step := range a.Steps() {
		if !step.Restores {
			return step.Change
		}
	}
	return history.Change{}
}

// othersWork returns nil if there is none.
func (k *Keeper) othersWork(actor identity.Actor, a *authorship.Account) (*work, error) {
	authors, rest := k.authorsOf(actor, a)
	if len(authors) == 0 {
		return nil, nil
	}
	last, _ := history.First(k.g.History.Records(a.Path))
	found := &work{Path: []byte(a.Path), Actor: actor, Authors: authors, Last: last.ID}
	if a.Now.Lost || a.State.Mode&fs.ModeSymlink != 0 {
		found.Link, found.With = path.Join(linksDir, rand.Text()), a.State
		if err := k.g.State().MkdirAll(linksDir, 0o700); err != nil {
			return nil, err
		}
		return found, k.g.Root.Link(a.Path, path.Join(k.g.Options().StateDir, found.Link))
	}
	found.Head, _ = k.g.Repos.Checkout(a.Path).Commit("")
	found.Origin, found.Overlaps = []byte(origin(actor, a)), overlaps(actor, a)
	mode := a.CommittedMode()
	if by, changed := a.ModeChange(); changed && !actor.Includes(by.Actor) {
		mode, found.SetsMode = a.State.Mode, true
	}
	var err error
	if found.With, err = k.store(withoutOwn(actor, a, rest), mode); err != nil {
		return nil, err
	}
	found.Base, err = k.store(a.Base, 0)
	return found, err
}

// overlaps reports whether another's line is between conflict markers. Without those, both sides would stand as if merged.
func overlaps(actor identity.Actor, a *authorship.Account) bool {
	inside, marked := map[int]bool{}, false
	for i, line := range merge.Lines(a.Now.Content) {
		marked = strings.HasPrefix(line, "<<<<<<< ") || marked && !strings.HasPrefix(line, ">>>>>>> ")
		if marked {
			inside[i] = true
		}
	}
	for line := range a.Select(func(line authorship.Line) bool { return !line.Removed && inside[line.Number] }) {
		if !actor.Includes(line.By.Actor) && !line.By.Restores {
			return true
		}
	}
	return false
}

// gatherAgain works out w's file with the work anew, against the committed file as now has that.
func (k *Keeper) gatherAgain(w *work, now *authorship.Account) authorship.Text {
	then := now
	for step := range now.Steps() {
		if step.ID <= w.Last {
			break
		}
		then = now.Before(step)
	}
	_, own := k.authorsOf(w.Actor, then)
	return withoutOwn(w.Actor, then, own)
}

// withoutOwn returns the file less the actor's changes. An undo knows what those have replaced. If
// they overlap another's, only the actor's lines can go.
func withoutOwn(actor identity.Actor, a *authorship.Account, own []authorship.Line) authorship.Text {
	share := a.Share(actor, nil)
	if share == nil || !a.Now.Exists || !merge.IsText(a.Now.Content) {
		return a.Now
	}
	if undone, err := share.Undone(); err == nil && undone.Exists {
		return undone
	}
	if text := a.Without(own); !text.Lost {
		return text
	}
	return a.Now
}

func (k *Keeper) store(text authorship.Text, mode fs.FileMode) (history.State, error) {
	if !text.Exists || text.Lost {
		return history.State{}, nil
	}
	return k.g.History.PutUnpublished([]byte(text.Content), mode)
}
