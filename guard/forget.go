package guard

import (
	"errors"
	"maps"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// setAsideFile, in the state folder, is where package gitguard lists the work that git has removed and that is not
// back yet.
const setAsideFile = "taken"

var errGitIsHalfway = errors.New("work that git has set aside is not back yet: " +
	"let git finish, with the workspace mounted")

// Forget erases from history every content of a file, or of the files in a folder.
func (g *Guard) Forget(path string) (history.Forgotten, error) {
	if stat, _ := g.stateRoot.Stat(setAsideFile); stat.Exists() {
		return history.Forgotten{}, errGitIsHalfway
	}
	forgotten, err := g.History.Forget(path, g.beingSaved())
	// Queued notices may quote lines of those files too.
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, notices := range g.pendingRefusals {
		for i, c := range notices {
			if slices.Contains(forgotten.Paths, c.Path) {
				notices[i].Losses = nil
			}
		}
	}
	return forgotten, err
}

// beingSaved returns the hashes of the old contents of the open saves. History has stored those but no record refers
// to them yet, so it would take them for unused.
func (g *Guard) beingSaved() (hashes []history.Hash) {
	g.mu.Lock()
	paths := slices.Collect(maps.Keys(g.files))
	g.mu.Unlock()
	for _, path := range paths {
		f := g.lockFile(path)
		if f.save != nil {
			hashes = append(hashes, f.save.current.Hash)
		}
		g.unlockFile(f)
	}
	return hashes
}
