package guard

import (
	"errors"
	"maps"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// takenFile is the keeper's list of the work that git has removed and that is not back yet.
const takenFile = "taken"

var errGitIsHalfway = errors.New("work that git has set aside is not back yet: let git finish, with the workspace mounted")

// Forget erases from history every content of a file, or of the files in a folder.
func (g *Guard) Forget(path string) (history.Forgotten, error) {
	if stat, _ := g.state.Stat(takenFile); stat.Exists() {
		return history.Forgotten{}, errGitIsHalfway
	}
	forgotten, err := g.History.Forget(path, g.beingSaved())
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, notices := range g.untold {
		for i, c := range notices {
			if slices.Contains(forgotten.Paths, c.Path) {
				notices[i].Losses = nil
			}
		}
	}
	return forgotten, err
}

// beingSaved returns the old contents of the saves under way. They are stored, and no record names them yet.
func (g *Guard) beingSaved() (hashes []history.Hash) {
	g.mu.Lock()
	paths := slices.Collect(maps.Keys(g.files))
	g.mu.Unlock()
	for _, path := range paths {
		f := g.lockFile(path)
		if f.save != nil {
			hashes = append(hashes, f.save.now.Hash)
		}
		g.unlockFile(f)
	}
	return hashes
}
