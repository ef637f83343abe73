package report

import (
	"bytes"
	"slices"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Conflict is refused content that is not in its file yet.
type Conflict struct {
	history.Change
	Refused string
	// Diff is what its writer meant to change.
	Diff string
	// Merged is the file with that change, which has conflict markers unless Clean.
	Merged  string
	Clean   bool
	Current guard.Mark
}

// Outlook says how a merge would go, in words that follow "the refused content".
func (c Conflict) Outlook() string {
	switch {
	case guard.Reason(c.Reason) == guard.ReasonInterrupted:
		return "was cut short, and may be incomplete"
	case c.Clean:
		return "merges cleanly"
	}
	return "overlaps the current content"
}

// Conflicts returns the conflicts of a file or folder, oldest first. It drops any whose change has reached the file by
// other means, as when its writer has read the file again and redone the edit.
func Conflicts(g *guard.Guard, path string) (conflicts []Conflict, err error) {
	ids, err := g.History.ConflictIDs()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		stored, err := g.History.Conflict(id)
		if err != nil || !inFolder(path, stored.Path) {
			continue // a damaged one still counts in the status
		}
		if c := unresolved(g, id, stored); c != nil {
			conflicts = append(conflicts, *c)
		}
	}
	slices.SortFunc(conflicts, func(a, b Conflict) int { return a.Time.Compare(b.Time) })
	return conflicts, nil
}

// unresolved merges a stored conflict with its file. If the file has the change already, it drops the conflict and
// returns nil.
func unresolved(g *guard.Guard, id string, stored history.Conflict) *Conflict {
	trail, err := g.FileHistory(stored.Path)
	if err != nil {
		trail.Now = authorship.Text{Exists: true, Lost: true} // it can still be listed and discarded
	}
	c := mergeConflict(stored, trail.State, trail.Now)
	if isApplied(c, stored, trail.Now) {
		if err := g.History.DropConflict(id); err == nil {
			return nil
		}
	}
	return &c
}

func isApplied(c Conflict, stored history.Conflict, now authorship.Text) bool {
	if !c.Clean || !now.Exists {
		return false
	}
	if bytes.Equal(stored.Base, stored.Content) {
		// The writer wrote back just what it had read. A merge of that changes nothing, whatever the file holds.
		return c.Refused == now.Content
	}
	return c.Merged == now.Content
}

func mergeConflict(stored history.Conflict, state guard.Mark, now authorship.Text) Conflict {
	c := Conflict{Change: stored.Change, Refused: string(stored.Content), Current: state}
	base := authorship.Text{Content: string(stored.Base), Exists: true}
	c.Diff = authorship.Unified(c.Path, base, authorship.Text{Content: c.Refused, Exists: true})
	if !now.Exists {
		c.Merged, c.Clean = c.Refused, true
	} else if !now.Lost {
		options := merge.Options{Adjacent: true, OursLabel: "current", TheirsLabel: "refused: " + c.Author.String()}
		c.Merged, c.Clean = merge.Merge(base.Content, now.Content, c.Refused, options)
	}
	return c
}
