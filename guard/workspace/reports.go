package workspace

import (
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
)

// The reports on history. Each is the function of that name in package report.
var (
	Log       = reporting("log", func(q report.LogQuery) string { return q.Path }, report.Log)
	Content   = reporting("content", func(r report.Reference) string { return r.Path }, report.Show)
	Blame     = reporting("blame", func(q report.BlameQuery) string { return q.Path }, report.Blame)
	Shares    = reporting("shares", everything[report.ShareQuery], report.Shares)
	Lost      = reporting("lost", everything[report.LossQuery], report.Lost)
	Conflicts = reporting("conflicts", everything[string], report.Conflicts)

	ConflictNow = reporting("conflict", everything[string], report.ConflictNow)

	// DropConflict marks the conflict with this id resolved.
	DropConflict = define("drop-conflict", nil, func(c *Call, id string) (None, error) {
		return None{}, c.Guard.History.DropConflict(id)
	})
)

// reporting lets open saves end first, but holds up no writer while the report is made.
func reporting[In, Out any](name string, about func(In) string, run func(*guard.Guard, In) (Out, error)) Op[In, Out] {
	return define(name, nil, func(c *Call, in In) (Out, error) {
		c.settled(about(in), func() {})
		return run(c.Guard, in)
	})
}
