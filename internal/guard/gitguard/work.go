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
	// Partial has the file with the work of the first author alone, then of the first two, and so on, short of With.
	// An entry is zero if that work cannot be told from the next author's.
	Partial []history.State `json:"partial,omitzero"`
	// Head is the commit that was checked out, and Origin the path that the actor had renamed the file from.
	Head   string `json:"head,omitzero"`
	Origin []byte `json:"origin,omitzero"`
	// Overlaps is set if some of the work was between git's conflict markers.
	Overlaps bool `json:"overlaps,omitzero"`
	// Last is the id of the file's latest record when the work was taken.
	Last history.ID `json:"last,omitzero"`
	// Found is the file as the command found it, and Saved is that with what others have saved since, if anything.
	Found history.State `json:"found,omitzero"`
	Saved history.State `json:"saved,omitzero"`
	// Link names a hard link to the file, in the state folder. It is used for a symlink, and for a file that is too
	// large for history.
	Link string `json:"link,omitzero"`
	// SetsMode says that With's mode is part of the work.
	SetsMode bool `json:"setsMode,omitzero"`
	// Commit is set if the work is in that commit, which the agent has made. The work is safe for as long as that is
	// HEAD.
	Commit string `json:"commit,omitzero"`
}

// gather returns the work that others would lose if the file went.
func (s *Service) gather(
	w *guard.Writer, root *identity.Process, account *authorship.Account,
) (taken []*work, err error) {
	if !account.Clean && account.Now.Exists {
		account.AskIndex()
	}
	accounts := map[string]*authorship.Account{"": account}
	commits := []string{""}
	// After `git add -A; git commit; git reset --hard HEAD~`, the user's work would be in no branch.
	if root.Image().Program.Verb == "reset" {
		if head, base := s.beforeOwnCommits(w.Actor(), account.Path); base != head {
			accounts[head] = authorship.OpenAt(account.Trail, s.g.Repos, base)
			commits = []string{head, ""}
		}
	}
	for _, commit := range commits {
		found, err := s.othersWork(w.Actor(), accounts[commit])
		if err != nil {
			return nil, fmt.Errorf("others' work in %s cannot be kept: %w", identity.Quote(account.Path), err)
		}
		if found != nil {
			found.Commit = commit
			taken = append(taken, found)
		}
	}
	if len(taken) > 0 {
		err = s.noteSaves(taken[len(taken)-1], account, root)
	}
	return taken, err
}

// noteSaves adds to w what others have saved while the command ran. When a pre-commit hook rolls the tree back to its
// stash, that has their work only as it was when the hook began.
func (s *Service) noteSaves(w *work, a *authorship.Account, command *identity.Process) (err error) {
	found := a.Now
	for step := range a.Steps() {
		if step.Time.UnixNano() < command.Started || step.Actor == w.Actor && step.Restores {
			break
		}
		found = step.Old()
	}
	if found == a.Now {
		return nil
	}
	if w.Found, err = s.store(found, 0); err != nil {
		return err
	}
	w.Saved, err = s.store(a.Now, 0)
	return err
}

// authorsOf returns the others who have uncommitted work in a file, and the uncommitted lines that are not such work.
func (s *Service) authorsOf(
	actor identity.Actor, a *authorship.Account,
) (authors []identity.Actor, rest []authorship.Line) {
	note := func(by history.Change) {
		author := by.Actor
		if author == identity.Outside || author == "" {
			author = identity.User
		}
		if author != actor && !slices.Contains(authors, author) {
			authors = append(authors, author)
		}
	}
	last, known := history.First(s.g.History.Records(a.Path))
	switch {
	case a.Clean:
	case !a.Now.Exists:
		// A deletion is work. But a file is also missing while git has yet to check it out, as in a new clone, so a
		// record from before the repository was made does not count.
		if known && last.Time.UnixNano() > a.Head().RepoBorn {
			for step := range a.Steps() {
				note(step.Change)
				if step.Program != identity.Self || !step.Restores {
					break
				}
				authors = nil // dshfs only repeated the deletion, so its author is further back
			}
		}
	case !a.Base.Exists && a.Now.Content == "" && !a.Now.Lost:
		note(creator(a)) // an empty file has no line that could name its author
	default:
		wasCommitted := s.unwoundLines(actor, a.Path)
		merging := s.g.Repos.Checkout(a.Path).IsMerging()
		for line := range a.Lines() {
			merged := merging && line.By.Program == identity.Git // anybody may abort a merge, and so remove these
			if !actor.Includes(line.By.Actor) && !line.By.Formats && !merged && !wasCommitted(line) {
				note(line.By)
			} else if line.By.Op != history.MoveIn {
				rest = append(rest, line)
			}
		}
	}
	if by, changed := a.ModeChange(); changed && !actor.Includes(by.Actor) && s.g.Repos.Checkout(a.Path).KeepsModes() {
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

// othersWork stores the file as it would be with only the work of others than the actor. It returns nil if there is no
// such work.
func (s *Service) othersWork(actor identity.Actor, a *authorship.Account) (*work, error) {
	authors, rest := s.authorsOf(actor, a)
	if len(authors) == 0 {
		return nil, nil
	}
	last, _ := history.First(s.g.History.Records(a.Path))
	found := &work{Path: []byte(a.Path), Actor: actor, Authors: authors, Last: last.ID}
	if a.Now.Lost || a.State.Mode&fs.ModeSymlink != 0 {
		found.Link = path.Join(linksDir, rand.Text())
		found.With = a.State
		if err := s.g.StateRoot().MkdirAll(linksDir, 0o700); err != nil {
			return nil, err
		}
		return found, s.g.Root.Link(a.Path, path.Join(s.g.Options().StateDir, found.Link))
	}
	found.Head, _ = s.g.Repos.Checkout(a.Path).Commit("")
	found.Origin = []byte(origin(actor, a))
	found.Overlaps = overlaps(actor, a)
	mode := a.CommittedMode()
	if by, changed := a.ModeChange(); changed && !actor.Includes(by.Actor) {
		mode = a.State.Mode
		found.SetsMode = true
	}
	var err error
	with := withoutOwn(actor, a, rest)
	if found.With, err = s.store(with, mode); err != nil {
		return nil, err
	}
	if found.Partial, err = s.storePartial(with, authors, a); err != nil {
		return nil, err
	}
	found.Base, err = s.store(a.Base, 0)
	return found, err
}

// storePartial stores the texts of work.Partial. It takes one author's share after another out of text, last first.
func (s *Service) storePartial(
	text authorship.Text, authors []identity.Actor, a *authorship.Account,
) ([]history.State, error) {
	partial := make([]history.State, len(authors)-1)
	for i := range slices.Backward(partial) {
		share := a.Share(authors[i+1], nil)
		if share == nil {
			continue
		}
		undone, err := share.Undone()
		if err == nil {
			undone, err = authorship.Apply(a.Now, undone, text)
		}
		if err != nil {
			continue
		}
		text = undone
		if partial[i], err = s.store(text, 0); err != nil {
			return nil, err
		}
	}
	return partial, nil
}

// overlaps reports whether another actor's line is between git's conflict markers. If it were put back without the
// markers, both sides of the conflict would stand as if they had been merged.
func overlaps(actor identity.Actor, a *authorship.Account) bool {
	inside := map[int]bool{}
	marked := false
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

// gatherAgain works out the text of w.With anew, against the committed file as the account now has it.
func (s *Service) gatherAgain(w *work, now *authorship.Account) authorship.Text {
	then := now
	for step := range now.Steps() {
		if step.ID <= w.Last {
			break
		}
		then = now.Before(step)
	}
	_, own := s.authorsOf(w.Actor, then)
	return withoutOwn(w.Actor, then, own)
}

// withoutOwn returns the file without the actor's changes. It undoes them if it can, which brings back what they
// replaced. If they overlap another actor's, it only takes the actor's lines out.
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

func (s *Service) store(text authorship.Text, mode fs.FileMode) (history.State, error) {
	if !text.Exists || text.Lost {
		return history.State{}, nil
	}
	return s.g.History.PutUnpublished([]byte(text.Content), mode)
}
