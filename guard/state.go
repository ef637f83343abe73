package guard

import (
	"path"

	"github.com/dshfs/dshfs/guard/history"
)

func (g *Guard) openState() (err error) {
	if err = g.Root.MkdirAll(g.options.StateDir, 0o700); err != nil {
		return err
	}
	if g.state, err = g.Root.Sub(g.options.StateDir); err != nil {
		return err
	}
	g.History, err = history.Open(g.state, g.Config.History)
	return err
}

func (g *Guard) stagingDir() string { return path.Join(g.options.StateDir, "staging") }
