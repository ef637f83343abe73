package activity

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

var start = time.Date(2020, 3, 4, 12, 0, 0, 0, time.Local)

// monitorOf reads a journal of lines: milliseconds, actor, command, operation and path.
func monitorOf(t *testing.T, journal string, remedies ...report.Remedy) *Monitor {
	var events []report.Event
	for line := range strings.Lines(strings.TrimSpace(journal)) {
		e, ms := report.Event{ID: history.ID(len(events) + 1), First: history.ID(len(events) + 1)}, 0
		if _, err := fmt.Sscan(line, &ms, &e.Actor, &e.Command, &e.Op, &e.Path); err != nil {
			t.Fatal(err)
		}
		e.Time = start.Add(time.Duration(ms) * time.Millisecond)
		events = append(events, e)
	}
	return &Monitor{Dir: t.TempDir(), cache: cache{events: events, groups: groupEvents(events, remedies)}}
}

func TestRows(t *testing.T) {
	remedy := func(id string, ms time.Duration) report.Remedy {
		return report.Remedy{Operation: history.Operation{ID: id, Time: start.Add(ms * time.Millisecond), Actor: identity.User}}
	}
	m := monitorOf(t, `
		0 A rm rmdir pkg/empty
		1 A rm delete pkg/a/x
		2 B/1 sed write notes
		3 A rm delete pkg/b/y
		4 A rm rmdir pkg
		10 user vim write f
		20 user vim write f
		5000 user vim write g
		6000 user rmdir rmdir alone
		7000 B merge write f
		9000 A merge write f`, remedy("merge", 6999), remedy("discard", 5500))
	for search, want := range map[string]string{
		"": "user remedy f 1; user remedy  0; user changed g 1; user changed f 1; user changed f 1; " +
			"B/1 changed notes 1; A deleted pkg 2",
		"PKG/A":           "A deleted pkg/a/x 1",
		"by:B":            "user remedy f 1; B/1 changed notes 1",
		"on:2020-03-04 g": "user changed g 1; A deleted pkg 2",
		"on:2020-03-05":   "",
		"empty":           "",
	} {
		filter, err := ParseFilter(search)
		snapshot, _ := m.Snapshot(Query{Filter: filter, Limit: 100})
		var rows []string
		for _, row := range snapshot.Rows {
			rows = append(rows, fmt.Sprintf("%s %s %s %d", row.Actor, row.Verb, row.Path, row.Files))
		}
		if got := strings.Join(rows, "; "); err != nil || got != want {
			t.Errorf("%q: got %q (%v), want %q", search, got, err, want)
		}
	}
	if detail, _ := m.Inspect("1", Filter{}); detail.Offers[0].Request.Changes.From != 1 || detail.Offers[0].Request.Changes.To != 5 {
		t.Errorf("the removal of the folder is restored by %+v", detail.Offers[0])
	}
}

func TestPagesHaveEachRowOnce(t *testing.T) {
	var journal strings.Builder
	for i := range 7 {
		fmt.Fprintf(&journal, "%d A c%[1]d write %[1]d\n", i)
	}
	m, paths := monitorOf(t, journal.String()), ""
	for query := (Query{Limit: 3}); ; {
		snapshot, _ := m.Snapshot(query)
		for _, row := range snapshot.Rows {
			paths += row.Path
		}
		query.From = snapshot.Older
		if query.From == "" {
			break
		}
		paths += "|"
	}
	if paths != "654|321|0" {
		t.Error(paths)
	}
}
