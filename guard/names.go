package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// The steps that change a file's names or metadata, not its bytes.

// Remove gives the verdict on unlinking path, keeps its content, and calls remove.
func (g *Guard) Remove(w *Writer, path string, remove func() error) error {
	switch class := g.classify(w, path); {
	case class == scope.Free && g.Scope.InRepository(path):
		return g.removeFromRepository(w, path, remove)
	case class == scope.Free:
		return remove()
	case class == scope.Kept && g.Scope != nil:
		g.Scope.Removing(path)
	}
	a, err := g.attempt(w, path, policy.Remove, false)
	if err != nil {
		return err
	}
	defer a.end()
	if !a.now.Exists() || a.class == scope.Kept && !a.now.read && !a.now.Mode.IsRegular() {
		return remove()
	}
	if err := a.refuse(a.judge(), nil); err != nil {
		return err
	}
	if err := a.discard(remove); err != nil {
		return err
	}
	losses := a.losses(authorship.Text{})
	change := a.depart("", true)
	change.Losses = losses
	g.record(change)
	return nil
}

// removeFromRepository keeps a file of git's own, which gets no verdict and has no other history: after `rm -rf .git`
// it is the only copy of every commit that was not pushed.
func (g *Guard) removeFromRepository(w *Writer, path string, remove func() error) (err error) {
	a := g.newAttempt(w, g.lockFile(path), policy.Remove)
	defer a.end()
	if a.now, err = g.peek(path, smallFile); err != nil {
		return err
	}
	if a.now.read {
		a.now.Hash = history.Sum(a.now.bytes)
	} else if !a.now.Exists() || !a.now.Mode.IsRegular() {
		return remove()
	}
	if err := a.discard(remove); err != nil {
		return err
	}
	a.f.become(identity.Stat{}, nil)
	g.record(a.change(history.Delete, a.now.State, history.State{}))
	return nil
}

// RepositoryRemover returns who removes a file inside a .git, or nil if that is routine: git itself, or an editor its backup.
func (g *Guard) RepositoryRemover(thread int) *Writer {
	w, err := g.Caller(thread, false)
	if err != nil || w.Image.Program.IsGit() || w.Is(identity.Editor) {
		return nil
	}
	return w
}

// depart notes that the file has left its path, for another if movedTo is set, and returns the change to record.
func (a *attempt) depart(movedTo string, judged bool) history.Change {
	temporary := a.f.madeBy != nil && a.w.SharesTerminal(a.f.madeBy.Image) && movedTo != "" && !policy.IsBackup(a.f.path, movedTo)
	a.f.become(identity.Stat{}, nil)
	a.f.removal = &removal{
		by: a.w, at: time.Now(), path: a.f.path, movedTo: movedTo, was: snapshot{State: a.now.State, content: a.now.content},
		ownsAll: a.ownsAll, setsAside: a.setsAside, temporary: temporary,
	}
	a.saved(policy.Saved{Part: !judged})
	change := a.change(history.Delete, a.now.State, history.State{})
	if movedTo != "" {
		change.Op, change.Other = history.MoveOut, movedTo
	}
	return change
}

// RemovedFolder records the mode of a folder that was removed, for restore.
func (g *Guard) RemovedFolder(w *Writer, path string, stat identity.Stat) {
	before := history.State{Version: stat.Version, Mode: stat.Mode}
	g.warn(g.History.Append(history.Change{Op: history.Rmdir, Path: path, Time: time.Now(), Author: w.Author(), Before: before}))
}

// Arrive gives the verdict on a file that appears at path whole, as a link or
// a symlink does, and calls create to make it.
func (g *Guard) Arrive(w *Writer, path string, create func() error) error {
	if g.classify(w, path) != scope.Guarded {
		return create()
	}
	a, err := g.attempt(w, path, policy.Overwrite, false)
	if err != nil {
		return err
	}
	defer a.end()
	if a.now.Exists() {
		return create() // fails
	}
	a.rejoin()
	if a.absence != policy.TakenAway {
		if err := a.refuse(a.judge(), nil); err != nil {
			return err
		}
	}
	if err := create(); err != nil {
		return err
	}
	a.f.last = identity.Version{} // a link has its file's times, which must not be moved
	a.landed(history.Create, nil, &policy.Content{})
	return nil
}

// Retouch calls change, which gives path a new version but not new bytes. w may be nil.
func (g *Guard) Retouch(w *Writer, path string, change func() error) error {
	g.mu.Lock()
	known := g.files[path] != nil
	g.mu.Unlock()
	if !known {
		return change()
	}
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if f.save != nil {
		return change()
	}
	before, _ := g.Root.Restat(path, f.stat.Version)
	if err := change(); err != nil || before.Version != f.stat.Version {
		return err
	}
	after, _ := g.Root.Restat(path, f.stat.Version)
	if !after.SameInode(before.Version) || after.Size != before.Size {
		return nil
	}
	was := f.copy()
	f.stat = after
	if w != nil && g.options.Strict {
		g.step(policy.Retouched{Writer: w.Writer, Path: path, Before: was.Version, After: after.Version})
	}
	return nil
}

// ChangedMode records that w has made a file executable, or not: git counts that as a change.
func (g *Guard) ChangedMode(w *Writer, path string, before, after identity.Stat) {
	if w != nil && after.Mode.IsRegular() && (before.Mode^after.Mode)&0o100 != 0 && g.classify(w, path) == scope.Guarded {
		g.record(history.Change{
			Op: history.Chmod, Path: path, Time: time.Now(), Author: w.Author(),
			Before: Mark{Version: before.Version, Mode: before.Mode}, After: Mark{Version: after.Version, Mode: after.Mode},
		})
	}
}
