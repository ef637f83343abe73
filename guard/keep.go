package guard

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Old content gets into history in one of two ways. If the file was read for its verdict, its bytes are stored from
// memory. Any other file is moved into history when it is unlinked, so that it need not be read just to be kept.

// maxNotKept is how many paths Guard.notKept lists at most.
const maxNotKept = 100

// keepOldContent stores the old content if it was read, and makes sure that the journal has room for the record. A
// removal skips that check and may use up the journal's reserve, because removing files is how a full disk gets
// emptied.
func (a *attempt) keepOldContent() error {
	if a.decision.Route != policy.Remove {
		if err := a.guard.History.Reserve(); err != nil {
			return err
		}
	}
	if a.kept || !a.current.hasBytes {
		return nil
	}
	err := a.guard.History.Put(a.current.Hash, a.current.bytes)
	a.kept = err == nil
	return err
}

// keepAndRemove keeps the file and calls remove. If the disk is too full to keep the file, it is removed anyway.
func (a *attempt) keepAndRemove(remove func() error) error {
	if err := a.keepOldContent(); err != nil && !history.IsDiskFull(err) {
		return err
	}
	return a.keepAndUnlink(remove)
}

// keepAndUnlink calls unlink, which removes the file or renames another over it. If keepOldContent has not stored the
// file, it first moves it into history. A full disk or an unreadable file does not stop the unlink, but is noted.
func (a *attempt) keepAndUnlink(unlink func() error) error {
	if a.kept || !a.current.Exists() || !a.current.Mode.IsRegular() {
		return unlink()
	}
	undo, keepErr := a.moveToHistory()
	if keepErr != nil && !history.IsDiskFull(keepErr) && !errors.Is(keepErr, fs.ErrPermission) {
		return keepErr
	}
	if err := unlink(); err != nil {
		undo()
		return err
	}
	a.kept = true
	if keepErr == nil {
		return nil
	}
	if err := a.guard.History.NoteDropped(a.file.path, a.current.State); err != nil {
		// The disk gets its space back only a moment after the unlink, so even the note may not fit yet.
		a.guard.addNotKept(a.file.path)
	}
	return nil
}

// moveToHistory gives the file a second name inside history, which becomes its only one at the unlink. It copies the
// file instead if that fails, or if the file has other links, through which it could still change. Call undo if the
// unlink fails.
func (a *attempt) moveToHistory() (undo func(), err error) {
	g := a.guard
	stat, err := g.Root.Restat(a.file.path, a.current.Version)
	if err == nil && stat.Links == 1 {
		undo, err = g.History.Move(a.current.State, func(name string) error {
			return g.Root.Link(a.file.path, path.Join(g.options.StateDir, name))
		})
		if err == nil {
			return undo, nil
		}
	}
	undo = func() {}
	if history.IsDiskFull(err) {
		return undo, err
	}
	file, err := g.Root.Open(a.file.path, os.O_RDONLY, 0)
	if err != nil {
		return undo, err
	}
	defer file.Close()
	return undo, g.History.Copy(a.current.State, file)
}

// noteIfNotKept is called once the old content has been overwritten, or has moved to an unguarded path. If history did
// not get it, because it was too large to read, `dshfs status` lists the file.
func (a *attempt) noteIfNotKept() {
	worthKeeping := a.class == scope.Guarded && a.current.Exists() && a.current.Mode.IsRegular()
	if worthKeeping && !a.kept && !a.current.hasBytes {
		a.guard.addNotKept(a.file.path)
	}
}

func (g *Guard) addNotKept(path string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.notKept) < maxNotKept {
		g.notKept[path] = true
	}
}

// NotKept lists files that were changed while too large for their content to be kept.
func (g *Guard) NotKept() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var paths []string
	for path := range g.notKept {
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

// storeText stores content that may never have been a version of a file under the guard, and returns a state that
// refers to it.
func (g *Guard) storeText(content string, mode fs.FileMode) history.State {
	state, err := g.History.PutUnpublished([]byte(content), mode)
	g.warn(err)
	return state
}
