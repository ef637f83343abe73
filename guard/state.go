package guard

import (
	"cmp"
	"os"
	"path"
	"slices"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/history"
)

func (g *Guard) openState() (err error) {
	if err = g.Root.MkdirAll(g.options.StateDir, 0o700); err != nil {
		return err
	}
	if g.state, err = g.Root.Sub(g.options.StateDir); err != nil {
		return err
	}
	open := history.Open
	if g.options.StateDir != history.Dir || g.holdsHome() {
		open = history.OpenWithoutUserKey
	}
	if g.History, err = open(g.state, g.Config.History); err == nil {
		g.History.AskGit(g.committed)
	}
	return err
}

// holdsHome reports whether the user's key would be in the workspace. It would be copied along, and recovery could not
// read it through a mount that has died.
func (g *Guard) holdsHome() bool {
	home, _ := os.UserHomeDir()
	_, inDir := identity.Within(g.Dir, home)
	_, inMount := identity.Within(cmp.Or(g.options.Mountpoint, g.Dir), home)
	return home != "" && (inDir || inMount)
}

// committed tells for each change whether what it replaced is in a commit. It has a git of its own, so no verdict waits for it.
func (g *Guard) committed(changes []history.Change) []bool {
	repos := gitrepo.New(g.Root, g.Dir, cmp.Or(g.options.Mountpoint, g.Dir))
	defer repos.Close()
	logs, answers := gitrepo.NewReflogs(repos), make([]bool, len(changes))
	for i, c := range changes {
		has := func(entry gitrepo.Entry) bool {
			if !entry.Exists || entry.Err != nil {
				return false
			}
			content, kept := g.History.Get(c.Before.Hash)
			return kept && entry.Is(content)
		}
		// What `git switch` replaces is in the commit that it left.
		answers[i] = has(repos.Head(c.Path)) || c.Program == identity.Git && slices.ContainsFunc(logs.Around(c.Time, c.Path), has)
	}
	return answers
}

func (g *Guard) stagingDir() string { return path.Join(g.options.StateDir, "staging") }
