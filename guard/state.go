package guard

import (
	"cmp"
	"path"

	"github.com/dshfs/dshfs/guard/gitrepo"
	"github.com/dshfs/dshfs/guard/history"
)

func (g *Guard) openState() (err error) {
	if err = g.Root.MkdirAll(g.options.StateDir, 0o700); err != nil {
		return err
	}
	if g.state, err = g.Root.Sub(g.options.StateDir); err != nil {
		return err
	}
	open := history.Open
	if g.options.StateDir != history.Dir {
		open = history.OpenApart
	}
	if g.History, err = open(g.state, g.Config.History); err == nil {
		g.History.AskGit(g.committed)
	}
	return err
}

// committed tells for each change whether what it replaced is in HEAD. It has a git of its own, so that no verdict waits for it.
func (g *Guard) committed(changes []history.Change) []bool {
	repos := gitrepo.New(g.Root, g.Dir, cmp.Or(g.options.Mountpoint, g.Dir))
	defer repos.Close()
	answers := make([]bool, len(changes))
	for i, c := range changes {
		if head := repos.Head(c.Path); head.Exists && head.Err == nil {
			content, kept := g.History.Get(c.Before.Hash)
			answers[i] = kept && head.Is(content)
		}
	}
	return answers
}

func (g *Guard) stagingDir() string { return path.Join(g.options.StateDir, "staging") }
