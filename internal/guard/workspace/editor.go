package workspace

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/hook"
)

// What `dshfs lsp` tells the guard, and asks of it.

// Overview is what a person's editor shows of the other actors.
type Overview struct {
	Revision
	Agents []RunningAgent
	// Losses are the person's, oldest first.
	Losses []guard.Loss
}

// RunningAgent is an agent that is at work.
type RunningAgent struct {
	Actor identity.Actor `json:"actor"`
	Title string         `json:"title"`
	// Files are the last that it has changed, latest first.
	Files []string `json:"files"`
}

var (
	// Buffer says which state of a file the caller's editor has loaded into its buffer. The zero Mark means that this
	// is not known.
	Buffer = define("buffer", nil, func(c *Call, s Observation) (None, error) {
		c.Guard.Buffer(c.Writer, s.Path, s.Mark)
		return None{}, nil
	})

	// SetUnsaved lists the files in which the caller's editor has unsaved text, with since when.
	SetUnsaved = define("set-unsaved", nil, func(c *Call, since map[string]time.Time) (None, error) {
		return None{}, hook.SetUnsaved(c.Guard, c.Writer, since)
	})

	// Unsaved is SetUnsaved's list, for all editors.
	Unsaved = define("unsaved", nil, func(c *Call, _ None) (map[string]time.Time, error) {
		return hook.Unsaved(c.Guard), nil
	})

	// Saved says that the caller's editor has saved a file over this content. A mount knows that already.
	Saved = define("saved", nil, func(c *Call, over Observation) (None, error) {
		if c.Daemon != nil {
			return None{}, nil
		}
		return None{}, hook.PersonSaved(c.Guard, over.Path, over.Mark, over.Content)
	})

	// ChangedBy names those who have changed a file since a state of it, with what each is working on.
	ChangedBy = define("changed-by", Observation.path, func(c *Call, since Observation) (names []string, _ error) {
		const lookBack = 32
		looked := 0
		for change := range c.Guard.History.Records(since.Path) {
			looked++
			if looked > lookBack || change.After.SameBytes(since.Mark) {
				break
			}
			if name := c.Guard.DescribeActor(change.Actor); !slices.Contains(names, name) {
				names = append(names, name)
			}
			if change.Before.SameBytes(since.Mark) {
				break
			}
		}
		return names, nil
	})

	// GetOverview returns the overview, with the losses that came after a record.
	GetOverview = define("survey", nil, func(c *Call, after history.ID) (overview Overview, err error) {
		if overview.Revision, err = GetRevision.run(c, None{}); err != nil {
			return overview, err
		}
		for _, e := range c.Guard.Sessions.Running() {
			overview.Agents = append(overview.Agents, RunningAgent{e.Actor, e.Title, lastFiles(c.Guard, e.Actor)})
		}
		overview.Losses = c.Guard.LossesBetween(identity.User, after, overview.Latest)
		return overview, nil
	})
)

func lastFiles(g *guard.Guard, actor identity.Actor) []string {
	const most, lookBack = 3, 20
	files, looked := []string{}, 0
	for change := range g.History.All(actor) {
		if change.Op != history.Refuse && change.After.Exists() && !slices.Contains(files, change.Path) {
			files = append(files, change.Path)
		}
		looked++
		if looked == lookBack || len(files) == most {
			break
		}
	}
	return files
}
