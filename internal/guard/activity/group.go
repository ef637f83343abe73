package activity

import (
	"slices"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// commandPause ends a group. An editor, a shell or an agent has one command id for all its life.
const commandPause = time.Second

// group is what one command, or one remedy, did in one go: one row.
type group struct {
	events []*report.Event // oldest first
	// remedy is set for one. It has no events if it changed no file's bytes.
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
	} else if conflict := g.events[0].Conflict; conflict != "" {
		return "c" + conflict
	}
	return strconv.FormatUint(uint64(g.events[0].ID), 10)
}

func groupEvents(events []report.Event, remedies []report.Remedy) (groups []group) {
	type command struct {
		id      string
		refused bool
	}
	open, latestOf, byID := map[command]int{}, map[string]int{}, map[string]*report.Remedy{}
	for i := range remedies {
		byID[remedies[i].ID] = &remedies[i]
	}
	for i := range events {
		e := &events[i]
		key, remedy := command{e.Command, e.Op == history.Refuse}, byID[e.Command]
		if key.refused {
			remedy = nil
		}
		at, joins := open[key]
		if joins && remedy == nil {
			last := groups[at].events[len(groups[at].events)-1]
			latest, known := latestOf[e.Path]
			again := known && latest >= at && e.Op != history.Rmdir // each save of a file has a row
			joins = e.Command != "" && e.Actor == last.Actor && e.Time.Sub(last.Time) < commandPause && !again &&
				e.Conflict == "" && last.Conflict == ""
		}
		if !joins {
			at, open[key], groups = len(groups), len(groups), append(groups, group{remedy: remedy})
		}
		groups[at].events, latestOf[e.Path] = append(groups[at].events, e), at
	}
	groups = slices.DeleteFunc(groups, func(g group) bool { return !slices.ContainsFunc(g.events, isFile) })
	for i, remedy := range remedies {
		if _, listed := open[command{id: remedy.ID}]; !listed {
			at, _ := slices.BinarySearchFunc(groups, remedy.Time, func(g group, t time.Time) int { return g.time().Compare(t) })
			groups = slices.Insert(groups, at, group{remedy: &remedies[i]})
		}
	}
	return groups
}
