package activity

import (
	"slices"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// commandPause is the pause that ends a group. The command's id is not enough, since an editor, a shell or an agent
// keeps one for all its life.
const commandPause = time.Second

// group is what one command, or one remedy, did in one go: one row.
type group struct {
	events []*report.Event // oldest first
	// remedy is set if the group is a remedy's. It then has no events if it changed no file, as when a conflict is
	// discarded.
	remedy *report.Remedy
}

func (g group) time() time.Time {
	if len(g.events) == 0 {
		return g.remedy.Time
	}
	return g.events[0].Time
}

// key stays the same while the group grows.
func (g group) key() string {
	if g.remedy != nil {
		return "r" + g.remedy.ID
	}
	if conflict := g.events[0].Conflict; conflict != "" {
		return "c" + conflict
	}
	return strconv.FormatUint(uint64(g.events[0].ID), 10)
}

// groupEvents sorts events, oldest first, into groups. A command's refusals are grouped apart from its saves.
func groupEvents(events []report.Event, remedies []report.Remedy) (groups []group) {
	type command struct {
		id      string
		refused bool
	}
	// These have the index of the latest group of each command, and of each path.
	byCommand, byPath := map[command]int{}, map[string]int{}
	remedyByID := map[string]*report.Remedy{}
	for i := range remedies {
		remedyByID[remedies[i].ID] = &remedies[i]
	}
	for i := range events {
		e := &events[i]
		key := command{e.Command, e.Op == history.Refuse}
		remedy := remedyByID[e.Command]
		if key.refused {
			remedy = nil
		}
		at, joins := byCommand[key]
		if joins && remedy == nil {
			latest, known := byPath[e.Path]
			savedAgain := known && latest >= at && e.Op != history.Rmdir // each save of a file has its own row
			joins = !savedAgain && groups[at].isContinuedBy(e)
		}
		if !joins {
			at = len(groups)
			groups = append(groups, group{remedy: remedy})
			byCommand[key] = at
		}
		groups[at].events = append(groups[at].events, e)
		byPath[e.Path] = at
	}
	groups = slices.DeleteFunc(groups, func(g group) bool { return !slices.ContainsFunc(g.events, isFile) })
	byTime := func(g group, t time.Time) int { return g.time().Compare(t) }
	for i, remedy := range remedies {
		if _, hasEvents := byCommand[command{id: remedy.ID}]; !hasEvents {
			at, _ := slices.BinarySearchFunc(groups, remedy.Time, byTime)
			groups = slices.Insert(groups, at, group{remedy: &remedies[i]})
		}
	}
	return groups
}

// isContinuedBy reports whether an event of the group's command belongs in its row. A conflict has a row to itself.
func (g group) isContinuedBy(e *report.Event) bool {
	last := g.events[len(g.events)-1]
	hasConflict := e.Conflict != "" || last.Conflict != ""
	return e.Command != "" && e.Actor == last.Actor && e.Time.Sub(last.Time) < commandPause && !hasConflict
}
