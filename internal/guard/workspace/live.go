package workspace

import (
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Revision is the history's revision. It is cheap to get, and changes whenever a live view has something new to show.
// The name is that of Overview's field in the protocol.
type Revision struct {
	Latest                history.ID
	Conflicts, Operations int
}

// What live views ask for. All but GetRevision are the function of that name in package report.
var (
	Recent  = reporting("recent", everything[report.RecentQuery], report.Recent)
	Events  = reporting("events", everything[report.RecentQuery], report.Events)
	Inspect = reporting("inspect", everything[report.ChangeRef], report.Inspect)

	GetRevision = define("revision", nil, func(c *Call, _ None) (Revision, error) {
		latest, _ := history.First(c.Guard.History.All(""))
		conflicts, err := c.Guard.History.ConflictIDs()
		return Revision{latest.ID, len(conflicts), len(c.Guard.History.OperationIDs())}, err
	})
)
