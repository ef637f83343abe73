package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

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
	a, err := g.beginAttempt(w, path, policy.Remove, false)
	if err != nil {
		return err
	}
	defer a.unlock()
	if !a.current.Exists() || a.class == scope.Kept && !a.current.hasBytes && !a.current.Mode.IsRegular() {
		return remove()
	}
	if err := a.refuse(a.judge(), nil); err != nil {
		return err
	}
	if err := a.keepAndRemove(remove); err != nil {
		return err
	}
	losses := a.losses(authorship.Text{})
	change := a.noteRemoved("", true)
	change.Losses = losses
	g.record(change)
	return nil
}

// removeFromRepository keeps a file inside .git, and calls remove. Such a file gets no verdict and has no other
// history. But after `rm -rf .git`, what is kept here is the only copy of every commit that was not pushed.
func (g *Guard) removeFromRepository(w *Writer, path string, remove func() error) (err error) {
	a := g.newAttempt(w, g.lockFile(path), policy.Remove)
	defer a.unlock()
	if a.current, err = g.readSnapshot(path, maxIgnoredFile); err != nil {
		return err
	}
	if a.current.hasBytes {
		a.current.Hash = history.Sum(a.current.bytes)
	} else if !a.current.Exists() || !a.current.Mode.IsRegular() {
		return remove()
	}
	if err := a.keepAndRemove(remove); err != nil {
		return err
	}
	a.file.setContent(identity.Stat{}, nil)
	g.record(a.change(history.Delete, a.current.State, history.State{}))
	return nil
}

// RepositoryRemover identifies a thread that is removing a file inside a .git folder. It returns nil if the file need
// not be kept, because the thread is git itself, or an editor that is removing its backup.
func (g *Guard) RepositoryRemover(thread int) *Writer {
	w, err := g.Caller(thread, false)
	if err != nil || w.Image.Program.IsGit() || w.Is(identity.Editor) {
		return nil
	}
	return w
}

// RemovedFolder records that a folder was removed, so that `dshfs restore` can bring it back with its mode.
func (g *Guard) RemovedFolder(w *Writer, path string, stat identity.Stat) {
	before := history.State{Version: stat.Version, Mode: stat.Mode}
	g.warn(g.History.Append(history.Change{
		Op: history.Rmdir, Path: path, Time: time.Now(), Author: w.Author(), Before: before,
	}))
}

// removal remembers how a file left its path. vim, emacs and git save by removing or renaming a file and then creating
// it again, and that creation must be judged against the content that was there.
type removal struct {
	by   *Writer
	at   time.Time
	path string
	// movedTo is the file's new path. It is empty if the file was unlinked.
	movedTo string
	// removed is the file as it was, without its bytes.
	removed snapshot
	// isSoleAuthor and setsAside are those of the attempt that removed it.
	isSoleAuthor, setsAside bool
	// temporary is set if the remover had created the file and has now renamed it, as in `cmd > tmp; mv tmp f`. The
	// next file with the old name has nothing to do with it.
	temporary bool
	// inFolder is set if the file's folder was renamed. History has then not stored its content.
	inFolder bool
}

// noteRemoved updates the file's entry and tells the policy, after the file was unlinked or was renamed to movedTo. It
// returns the change, for the caller to record. judged is false if the step has had no full verdict, so that it must
// not bring a stale writer up to date.
func (a *attempt) noteRemoved(movedTo string, judged bool) history.Change {
	f := a.file
	isOwnFile := f.creator != nil && a.writer.SharesTerminal(f.creator.Image)
	temporary := isOwnFile && movedTo != "" && !policy.IsBackup(f.path, movedTo)
	f.setContent(identity.Stat{}, nil)
	f.removal = &removal{
		by: a.writer, at: time.Now(), path: f.path, movedTo: movedTo,
		removed:      snapshot{State: a.current.State, content: a.current.content},
		isSoleAuthor: a.isSoleAuthor, setsAside: a.setsAside, temporary: temporary,
	}
	a.reportSaved(policy.Saved{Part: !judged})
	change := a.change(history.Delete, a.current.State, history.State{})
	if movedTo != "" {
		change.Op, change.Other = history.MoveOut, movedTo
	}
	return change
}

// continueRemoval is called before a file is created. If the writer has itself removed a file from this path, the two
// steps count as one save, and the removed file becomes the one that the attempt is judged against.
func (a *attempt) continueRemoval() {
	r := a.file.removal
	if a.current.Exists() || r == nil || r.temporary || a.writer.intent != nil {
		return
	}
	wasMoved := r.movedTo != "" || r.by.Is(identity.Replacer) // mv to another disk copies the file and unlinks it
	switch {
	case r.by.Process == a.writer.Process && time.Since(r.at) < history.RejoinWindow:
		a.absence = policy.TakenAway
	case wasMoved && a.writer.SharesTerminal(r.by.Image):
		a.absence = policy.MovedAway
		if a.actor.IsAgent() && policy.IsBackup(r.path, r.movedTo) {
			a.absence = policy.TakenAway
		}
	default:
		return
	}
	a.current = r.removed
	a.kept = true
	a.isSoleAuthor = r.isSoleAuthor
	a.setsAside = r.setsAside
	if !r.inFolder {
		return
	}
	// Renaming a folder stores no content, so the old bytes are read from where the file is now.
	moved, err := a.guard.readSnapshot(r.movedTo, a.readLimit())
	if err == nil && moved.hasBytes && moved.Version == r.removed.Version {
		a.current.bytes, a.current.hasBytes = moved.bytes, true
		a.current.Hash = history.Sum(moved.bytes)
		a.guard.warn(a.guard.History.Put(a.current.Hash, a.current.bytes))
	}
}

// recreates reports whether continueRemoval has joined the attempt to the writer's own removal of the file.
func (a *attempt) recreates() bool {
	return a.absence == policy.TakenAway || a.absence == policy.MovedAway
}

// isBackupInProgress reports whether an editor other than w has just renamed the file to its backup, as vim does with
// f and f~. That editor is then in the middle of a save. r may be nil.
func (r *removal) isBackupInProgress(w *Writer) bool {
	byOtherEditor := r != nil && r.by.Process != w.Process && r.by.Is(identity.Editor)
	return byOtherEditor && policy.IsBackup(r.path, r.movedTo) &&
		!r.by.Process.Exited() && time.Since(r.at) < save.LongestHold
}

// backupOf returns the path whose backup f is, if an editor other than w is in the middle of saving that path.
// Otherwise it returns "".
func (f *file) backupOf(w *Writer) string {
	if f.movedFrom.isBackupInProgress(w) {
		return f.movedFrom.path
	}
	return ""
}
