package guard

import (
	"cmp"
	"os"
	"path"
	"slices"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/publish"
)

// StateRoot returns the state folder, which is usually .dshfs.
func (g *Guard) StateRoot() *publish.Root { return g.stateRoot }

func (g *Guard) stagingDir() string { return path.Join(g.options.StateDir, "staging") }

// openStateDir opens the state folder and the history in it, and creates them if need be.
func (g *Guard) openStateDir() (err error) {
	if err = g.Root.MkdirAll(g.options.StateDir, 0o700); err != nil {
		return err
	}
	if g.stateRoot, err = g.Root.Sub(g.options.StateDir); err != nil {
		return err
	}
	open := history.Open
	if g.options.StateDir != history.Dir || g.holdsHome() {
		open = history.OpenWithoutUserKey
	}
	if g.History, err = open(g.stateRoot, g.Config.History); err == nil {
		g.History.SetCommittedCheck(g.committed)
	}
	return err
}

// holdsHome reports whether the workspace contains the home folder, and so would contain the user's key to history.
// Any copy of the workspace would then include the key, and recovery could not read it through a mount whose daemon
// has died.
func (g *Guard) holdsHome() bool {
	home, _ := os.UserHomeDir()
	_, inDir := identity.Within(g.Dir, home)
	_, inMount := identity.Within(cmp.Or(g.options.Mountpoint, g.Dir), home)
	return home != "" && (inDir || inMount)
}

// committed reports, for each change, whether the content that it replaced is in a commit. History drops such content
// first when it needs room. This starts a git process of its own, so that no verdict has to wait for it.
func (g *Guard) committed(changes []history.Change) []bool {
	repos := gitrepo.New(g.Root, g.Dir, cmp.Or(g.options.Mountpoint, g.Dir))
	defer repos.Close()
	logs := gitrepo.NewReflogs(repos)
	answers := make([]bool, len(changes))
	for i, c := range changes {
		has := func(entry gitrepo.Entry) bool {
			if !entry.Exists || entry.Err != nil {
				return false
			}
			content, kept := g.History.Get(c.Before.Hash)
			return kept && entry.Is(content)
		}
		answers[i] = has(repos.Head(c.Path))
		if !answers[i] && c.Program == identity.Git {
			// What `git switch` replaces is not in HEAD, but in the commit that was checked out before.
			answers[i] = slices.ContainsFunc(logs.Around(c.Time, c.Path), has)
		}
	}
	return answers
}
