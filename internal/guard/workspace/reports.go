package workspace

import (
	"errors"
	"io/fs"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// The reports on history. Each is the function of that name in package report.
var (
	Log       = reporting("log", func(q report.LogQuery) string { return q.Path }, report.Log)
	Content   = reporting("content", func(r report.Reference) string { return r.Path }, report.Show)
	Blame     = reporting("blame", func(q report.BlameQuery) string { return q.Path }, report.Blame)
	Shares    = reporting("shares", everything[report.ShareQuery], report.Shares)
	Conflicts = reporting("conflicts", everything[string], report.Conflicts)
)

// The plans of remedies, and what carrying one out needs. Each is the function of that name in package report.
var (
	PlanRestore  = reporting("earlier", func(r report.Reference) string { return r.Path }, report.PlanRestore)
	PlanRecover  = reporting("lost", everything[report.LossQuery], report.PlanRecover)
	PlanRevert   = reporting("revert", everything[report.Selection], report.PlanRevert)
	PlanTakeBack = reporting("take-back", everything[string], report.PlanTakeBack)
	PlanResolve  = reporting("settle", everything[report.ResolveQuery], report.PlanResolve)

	Diffs    = reporting("diffs", everything[[]report.Repair], report.Diffs)
	Outdated = reporting("outdated", everything[[]report.Repair], report.Outdated)
	Wanted   = reporting("wanted", func(r report.Repair) string { return r.Path }, report.Wanted)
	Remedies = reporting("remedies", everything[None], func(g *guard.Guard, _ None) ([]report.Remedy, error) {
		return report.Remedies(g), nil
	})
)

// OperationRecord is an operation with its effects.
type OperationRecord struct {
	history.Operation
	history.Effects
}

// What a remedy changes in the state folder.
var (
	// Caller returns the actor who asks.
	Caller = define("caller", nil, func(c *Call, _ None) (identity.Actor, error) { return c.Writer.Actor(), nil })

	// PutOperation stores an operation as the caller's.
	PutOperation = define("put-operation", nil, func(c *Call, l OperationRecord) (None, error) {
		l.Actor = c.Writer.Actor()
		return None{}, c.Guard.History.PutOperation(l.Operation, l.Effects)
	})

	// DropOperation forgets the operation with this id.
	DropOperation = define("drop-operation", nil, func(c *Call, id string) (None, error) {
		return None{}, c.Guard.History.DropOperation(id)
	})

	// DropConflict marks the conflict with this id resolved. It is no error if it is so already, which happens as soon
	// as its change has reached the file.
	DropConflict = define("drop-conflict", nil, func(c *Call, id string) (None, error) {
		if err := c.Guard.History.DropConflict(id); !errors.Is(err, fs.ErrNotExist) {
			return None{}, err
		}
		return None{}, nil
	})

	// ReopenConflict takes DropConflict back.
	ReopenConflict = define("reopen-conflict", nil, func(c *Call, id string) (None, error) {
		return None{}, c.Guard.History.ReopenConflict(id)
	})
)

// reporting is define for a report. It waits for open saves first, but does not hold up writers while the report is
// made, which can take seconds.
func reporting[In, Out any](
	name string, about func(In) string, run func(*guard.Guard, In) (Out, error),
) Op[In, Out] {
	return define(name, nil, func(c *Call, in In) (Out, error) {
		c.settled(about(in), func() {})
		return run(c.Guard, in)
	})
}
