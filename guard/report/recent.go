package report

import (
	"errors"
	"slices"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
)

// RecentQuery selects the end of the journal.
type RecentQuery struct {
	// After leaves out this change and all before it.
	After history.ID
	// Limit is the most changes to return; 0 is all.
	Limit int
}

// Recent returns the latest saves and refusals, oldest first.
func Recent(g *guard.Guard, q RecentQuery) (changes []history.Change, _ error) {
	for c := range Saves(g.History.All("")) {
		if c.ID <= q.After || q.Limit > 0 && len(changes) == q.Limit {
			break
		}
		if c.Op != history.Rmdir {
			changes = append(changes, c)
		}
	}
	slices.Reverse(changes)
	return changes, nil
}

// ChangeRef names one change or refusal.
type ChangeRef struct {
	Path string
	ID   history.ID
}

// Detail is one change in full.
type Detail struct {
	// Diff is the change. For a refusal, it is the change that the writer had not seen.
	Diff string
	// Summary says why a save was refused.
	Summary string
	// ChangedSince is set if the file is no longer as the change left it.
	ChangedSince bool
}

// Inspect returns one change in full.
func Inspect(g *guard.Guard, ref ChangeRef) (Detail, error) {
	for refusal := range g.History.Refusals(ref.Path) {
		if refusal.ID == ref.ID {
			explained := g.Explain(refusal)
			return Detail{Diff: explained.Diff, Summary: explained.Summary}, nil
		}
	}
	step, now, err := stepAndState(g, ref)
	if err != nil {
		return Detail{}, err
	}
	return Detail{Diff: credit.Unified(ref.Path, step.Old(), step.New()), ChangedSince: !now.SameBytes(step.After)}, nil
}

// stepAndState finds a change, and the present state of its file. A path is looked at only if history knows it.
func stepAndState(g *guard.Guard, ref ChangeRef) (credit.Step, guard.Mark, error) {
	if _, known := history.First(g.History.Records(ref.Path)); !known {
		return credit.Step{}, guard.Mark{}, errors.New("history has no change of " + identity.Quote(ref.Path))
	}
	trail, err := g.Trail(ref.Path)
	if err != nil {
		return credit.Step{}, guard.Mark{}, err
	}
	for step := range trail.Steps() {
		if step.ID == ref.ID {
			return step, trail.State, nil
		}
	}
	return credit.Step{}, guard.Mark{}, errors.New(identity.Quote(ref.Path) + ": that change is no longer in history")
}
