package viewmodel

import (
	"strings"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// Change is one actor's uncommitted work on one file.
type Change struct {
	Path string `json:"path"`
	Diff string `json:"diff"`
}

// showChanges is /diff. It shows the shares of the session and its subagents, as `dshfs diff --by` would, and so none
// of anyone else's lines.
func (c *Conversation) showChanges(string) error {
	c.mu.Lock()
	dir, session := c.dir, c.actor
	c.mu.Unlock()
	monitor := NewMonitor(dir)
	defer monitor.Close()
	overview, err := monitor.Snapshot(activity.Query{Limit: 1})
	if err != nil {
		return err
	}
	place, _ := workspace.Locate(dir)
	remedies := remedy.Service{Workspace: workspace.Open(place, monitor.Label), Name: identity.Quote}
	defer remedies.Close()
	var changes []Change
	for _, actor := range overview.Actors {
		if name := string(actor.Name); name != session && !strings.HasPrefix(name, session+".") {
			continue
		}
		shares, err := remedies.Shares(".", actor.Name, report.ForDiff)
		if err != nil {
			return err
		}
		for _, share := range shares {
			if share.Diff != "" {
				changes = append(changes, Change{share.Path, share.Diff})
			}
		}
	}
	if changes == nil {
		c.Say(Info, "This session has no uncommitted changes.")
		return nil
	}
	c.change(func() { c.thread.Say(Changes, "").Changes = changes })
	return nil
}
