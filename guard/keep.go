package guard

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// How old content gets into history. Bytes that the verdict has read are stored from memory. Any other file is
// moved there when it leaves its path, so nothing is ever read for history's sake. These methods need f.mu.

const maxUnkept = 100

// keep stores the old content if that is at hand, and makes room for the record. Only a
// removal may use up the journal's reserve: it is how a full disk gets emptied.
func (a *attempt) keep() error {
	if a.decision.Route != policy.Remove {
		if err := a.g.History.Reserve(); err != nil {
			return err
		}
	}
	if a.kept || !a.now.read {
		return nil
	}
	err := a.g.History.Put(a.now.Hash, a.now.bytes)
	a.kept = err == nil
	return err
}

// discard keeps the file and removes it. A full disk does not stop that.
func (a *attempt) discard(remove func() error) error {
	if err := a.keep(); err != nil && !history.IsDiskFull(err) {
		return err
	}
	return a.displace(remove)
}

// displace runs a step that takes the file from its path, and keeps the file if keep could not.
func (a *attempt) displace(step func() error) error {
	if a.kept || !a.now.Exists() || !a.now.Mode.IsRegular() {
		return step()
	}
	undo, cause := a.preserve()
	if cause != nil && !history.IsDiskFull(cause) && !errors.Is(cause, fs.ErrPermission) {
		return cause
	}
	if err := step(); err != nil {
		undo()
		return err
	}
	a.kept = true
	if cause != nil && a.g.History.NoteDropped(a.f.path, a.now.State) != nil {
		a.g.listUnkept(a.f.path) // the disk gets its space back a moment after the step
	}
	return nil
}

// preserve moves the file into history or, where that cannot be, copies it.
func (a *attempt) preserve() (undo func(), err error) {
	g := a.g
	stat, err := g.Root.Restat(a.f.path, a.now.Version)
	if err == nil && stat.Links == 1 {
		undo, err = g.History.Move(a.now.State, func(name string) error {
			return g.Root.Link(a.f.path, path.Join(g.options.StateDir, name))
		})
		if err == nil {
			return undo, nil
		}
	}
	undo = func() {}
	if history.IsDiskFull(err) {
		return undo, err
	}
	file, err := g.Root.Open(a.f.path, os.O_RDONLY, 0)
	if err != nil {
		return undo, err
	}
	defer file.Close()
	return undo, g.History.Copy(a.now.State, file)
}

// noteUnkept comes when the old content is gone from the guard's sight.
// If it was too large to read and did not move, status says so.
func (a *attempt) noteUnkept() {
	if !a.kept && !a.now.read && a.class == scope.Guarded && a.now.Exists() && a.now.Mode.IsRegular() {
		a.g.listUnkept(a.f.path)
	}
}

func (g *Guard) listUnkept(path string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.unkept) < maxUnkept {
		g.unkept[path] = true
	}
}
