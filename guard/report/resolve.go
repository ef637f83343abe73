package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Way is what becomes of refused content.
type Way string

// The ways to resolve a conflict.
const (
	Merge   Way = "merge"   // merge it, if that is clean
	Markers Way = "markers" // write conflict markers where the merge is not clean
	Take    Way = "take"    // replace the file with it
	Discard Way = "discard" // leave the file as it is
)

// ResolveQuery selects conflicts at or below Path: the one with this ID or, if that is empty, the latest or All.
type ResolveQuery struct {
	Path string
	ID   string
	All  bool
	Way  Way
}

// PlanResolve plans to resolve conflicts, oldest first.
func PlanResolve(g *guard.Guard, q ResolveQuery) (plan Plan, err error) {
	conflicts, err := Conflicts(g, q.Path)
	conflicts = slices.DeleteFunc(conflicts, func(c Conflict) bool { return q.ID != "" && c.Conflict != q.ID })
	switch {
	case err != nil:
		return plan, err
	case len(conflicts) == 0:
		return plan, fmt.Errorf("%s has no such conflict: `dshfs conflicts` lists them", identity.Quote(q.Path))
	case !q.All:
		conflicts = conflicts[len(conflicts)-1:]
	}
	what := fmt.Sprintf("%s's refused content of %s", conflicts[0].Actor, identity.Quote(conflicts[0].Path))
	if len(conflicts) > 1 {
		what = fmt.Sprintf("the refused content of %d conflicts", len(conflicts))
	}
	verbs := map[Way]string{Merge: "Merge ", Markers: "Merge with markers ", Take: "Take ", Discard: "Discard "}
	plan.Title = verbs[q.Way] + what
	latest := map[string]Repair{}
	for _, c := range conflicts {
		plan.Settle = append(plan.Settle, ConflictRef{c.Path, c.Conflict})
		if q.Way == Discard {
			continue
		}
		// Each merge changes what the next is merged into.
		if earlier, ok := latest[c.Path]; ok {
			stored, err := g.History.Conflict(c.Conflict)
			if err != nil {
				return plan, err
			}
			c = mergeConflict(stored, earlier.Want, authorship.Text{Content: earlier.Text, Exists: true})
		}
		content, err := c.resolved(q.Way)
		if err != nil {
			plan.Obstacles = append(plan.Obstacles, Problem{c.Path, err.Error()})
			continue
		}
		// The new lines are recorded as the refused writer's, whoever resolves the conflict.
		repair := Repair{Path: c.Path, Current: c.Current, Author: c.Actor}
		repair = repair.Writing(authorship.Text{Content: content, Exists: true}, c.Current.Mode)
		if repair.Want.Hash != c.Current.Hash {
			plan.Repairs = append(plan.Repairs, repair)
			latest[c.Path] = repair
		}
	}
	slices.SortStableFunc(plan.Repairs, func(a, b Repair) int { return strings.Compare(a.Path, b.Path) })
	return plan, nil
}

// CanMark reports whether a merge with conflict markers is possible.
func (c Conflict) CanMark() bool {
	return c.Merged != "" && merge.IsText(c.Merged) && merge.IsText(c.Refused)
}

// resolved returns what the file is to hold.
func (c Conflict) resolved(way Way) (string, error) {
	switch {
	case way == Take:
		return c.Refused, nil
	case !c.Clean && (way != Markers || !c.CanMark()):
		return "", errors.New("the refused content overlaps what is there now: use --markers, --take or --discard")
	case guard.Reason(c.Reason) == guard.ReasonInterrupted && len(c.Refused) < int(c.Before.Version.Size):
		return "", errors.New("that save was cut short, so a merge could drop the end of the file: " +
			"check it with `dshfs conflicts`, then use --take or --discard")
	}
	return c.Merged, nil
}
