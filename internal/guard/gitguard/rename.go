package gitguard

import (
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// This file puts work back under its file's new name: after git checks out a commit that renames the file, or resets a
// `git mv`.

// origin returns the old path of a file that the actor has renamed and not committed, or "".
func origin(actor identity.Actor, a *authorship.Account) (from string) {
	if a.Base.Exists {
		return ""
	}
	for step := range a.Steps() {
		if step.Op == history.MoveIn && step.Actor == actor {
			from = step.Other
		} else if step.Op == history.MoveIn || !step.Before.Exists() {
			break
		}
	}
	return from
}

// followRename points w at the file's new path, if git has taken it from the old one.
func (s *Service) followRename(w *work) (moved bool) {
	file := string(w.Path)
	if stat, _ := s.g.Root.Stat(file); stat.Exists() || w.Link != "" || !w.With.Exists() {
		return false
	}
	to := string(w.Origin)
	if w.Base.Exists() {
		to = s.g.Repos.Checkout(file).RenamedSince(w.Head, file)
	}
	if stat, _ := s.g.Root.Stat(to); to == "" || !stat.Mode.IsRegular() || !stat.Exists() {
		return false
	}
	if !w.Base.Exists() {
		committed, err := s.g.Repos.At(w.Head, to).Content()
		if err != nil {
			return false
		}
		w.Base, err = s.store(authorship.Text{Content: committed, Exists: true}, 0)
		if err != nil {
			return false
		}
	}
	w.Path = []byte(to)
	return true
}

// carryOver writes the work into the renamed file in one save for each author, since the history of this path does not
// say whose it is. If git has already merged it in, under the name of whoever ran git, it is first taken out.
func (s *Service) carryOver(w *work, restorer *guard.Writer) (changed bool, err error) {
	file := string(w.Path)
	trail, err := s.g.FileHistory(file)
	if err != nil {
		return false, err
	}
	base, with := trail.Load(w.Base), trail.Load(w.With)
	head := authorship.Open(trail, s.g.Repos).Base
	next, ok := missingPutBack(base, with, trail.Now, head)
	if !ok {
		return false, errOverlap
	}
	start, state := trail.Now, trail.State
	if without, ok := missingPutBack(with, base, next, with); ok && next == trail.Now {
		start = without
		if state, err = s.put(restorer, file, without, state); err != nil {
			return false, err
		}
	}
	for i, partial := range w.Partial {
		text, ok := missingPutBack(base, trail.Load(partial), start, head)
		if !ok || !partial.Exists() {
			continue // the next save has these lines too
		}
		if state, err = s.put(guard.OnBehalfOf(w.Authors[i], restorer.Process), file, text, state); err != nil {
			return false, err
		}
	}
	_, err = s.put(guard.OnBehalfOf(w.Authors[len(w.Authors)-1], restorer.Process), file, next, state)
	return true, err
}

func (s *Service) put(w *guard.Writer, file string, text authorship.Text, over history.State) (history.State, error) {
	return s.g.Put(w, file, []byte(text.Content), 0, guard.ReplaceIfUnchanged(over))
}
