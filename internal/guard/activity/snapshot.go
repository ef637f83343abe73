package activity

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Filter selects changes. The zero Filter has all.
type Filter struct {
	// Search is a part of the path, in any letter case, or all of it if Exact is set.
	Search string
	Exact  bool
	// Actor includes its subagents.
	Actor identity.Actor
	// Since and Until, unless zero, bound the time.
	Since, Until time.Time
}

// ParseFilter reads a search as it is typed: a part of a path, with by:ACTOR and on:YYYY-MM-DD anywhere.
func ParseFilter(text string) (f Filter, err error) {
	var words []string
	for word := range strings.FieldsSeq(text) {
		actor, isActor := strings.CutPrefix(word, "by:")
		day, isDay := strings.CutPrefix(word, "on:")
		switch {
		case isActor:
			f.Actor = identity.Actor(actor)
		case isDay:
			if f.Since, err = time.ParseInLocation(time.DateOnly, day, time.Local); err != nil {
				return Filter{}, fmt.Errorf("on: takes a day, such as on:%s", time.Now().Format(time.DateOnly))
			}
			f.Until = f.Since.AddDate(0, 0, 1)
		default:
			words = append(words, word)
		}
	}
	f.Search = strings.Join(words, " ")
	return f, nil
}

func (f Filter) hasPath(e *report.Event) bool {
	if f.Exact {
		return e.Path == f.Search
	}
	return report.Matches(e.Path, f.Search) || report.Matches(e.Other, f.Search)
}

// narrow returns the part of a group that matches the filter, and whether there is any.
func (f Filter) narrow(g group) (_ group, some bool) {
	isBy := func(e *report.Event) bool { return f.Actor.Includes(e.Actor) }
	byActor := f.Actor == "" || slices.ContainsFunc(g.events, isBy) ||
		g.remedy != nil && f.Actor.Includes(g.remedy.Actor)
	inTime := !g.time().Before(f.Since) && (f.Until.IsZero() || g.time().Before(f.Until))
	if !byActor || !inTime {
		return g, false
	}
	if f.Search == "" {
		return g, true
	}
	var events []*report.Event
	for _, e := range g.events {
		if f.hasPath(e) {
			events = append(events, e)
		}
	}
	g.events = events
	return g, slices.ContainsFunc(events, isFile)
}

func isFile(e *report.Event) bool { return e.Op != history.Rmdir }

// Query selects a page of rows.
type Query struct {
	Filter
	// From is the key of the first row. If empty, that is the newest.
	From  string
	Limit int
}

// Snapshot is a summary of a workspace's history at one moment, with one page of its rows.
type Snapshot struct {
	// Version changes whenever the Monitor's answer to the same Query does.
	Version int    `json:"version"`
	Root    string `json:"root"`
	Mounted bool   `json:"mounted"`
	// Partial is set while older changes are still being read. They are then not counted or found.
	Partial bool `json:"partial,omitzero"`

	// Rows are this page, newest first. Total rows match the filter, with Changes changes in all. Skipped of them are
	// on newer pages.
	Rows    []Row `json:"rows,omitempty"`
	Total   int   `json:"total"`
	Changes int   `json:"changes"`
	Skipped int   `json:"skipped"`
	// Newer, Older and Oldest are the Query.From of those pages. Newer is empty if that page is the newest, so that it
	// goes on following new changes.
	Newer  string `json:"newer"`
	Older  string `json:"older"`
	Oldest string `json:"oldest"`

	// The rest does not depend on the query. Waiting are the conflicts, newest first.
	Waiting   []Row          `json:"waiting,omitempty"`
	Latest    *report.Remedy `json:"latest,omitzero"`
	Actors    []Actor        `json:"actors,omitempty"`
	Contested []Contested    `json:"contested,omitempty"`
}

// Lane returns an actor's place in Actors.
func (p *Snapshot) Lane(name identity.Actor) int {
	return slices.IndexFunc(p.Actors, func(a Actor) bool { return a.Name == name })
}

// Row is a save, a refusal, a command that changed many files, or a remedy.
type Row struct {
	Key     string         `json:"key"`
	Time    time.Time      `json:"time"`
	Actor   identity.Actor `json:"actor"`
	Program string         `json:"program,omitzero"`
	Refused bool           `json:"refused,omitzero"`
	Verb    string         `json:"verb"`
	// Path is the file or, if there are several Files, the folder that holds them all.
	Path  string `json:"path"`
	Files int    `json:"files"`
	// Other is the other end of a rename.
	Other string `json:"other,omitzero"`
	// Others are the actors whose change a refused writer had not seen, or whose uncommitted lines an accepted change
	// removed.
	Others []string `json:"others,omitzero"`
	// Outlook is set while refused content waits to be resolved, and says how a merge would go.
	Outlook string         `json:"outlook,omitzero"`
	Remedy  *report.Remedy `json:"remedy,omitzero"`
}

// Snapshot returns the present state, which is empty while there is no history.
func (m *Monitor) Snapshot(q Query) (Snapshot, error) {
	_, err := m.Version()
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &m.cache
	p := Snapshot{
		Version: c.version, Root: cmp.Or(c.place.Root, m.Dir), Mounted: c.place.Mounted(),
		Partial: c.partial || c.version > 0 && !c.fresh, Actors: c.actors, Contested: c.contested,
	}
	if len(c.remedies) > 0 {
		p.Latest = &c.remedies[0]
	}
	for _, conflict := range slices.Backward(c.conflicts) {
		p.Waiting = append(p.Waiting, c.row(groupOf(conflict)))
	}
	var found []group
	for _, g := range slices.Backward(c.groups) {
		g, some := q.narrow(g)
		if !some {
			continue
		}
		if q.From != "" && g.key() == q.From {
			p.Skipped = len(found)
		}
		found = append(found, g)
		p.Changes += g.changes()
	}
	p.Total = len(found)
	end := p.Skipped + min(q.Limit, p.Total-p.Skipped)
	for _, g := range found[p.Skipped:end] {
		p.Rows = append(p.Rows, c.row(g))
	}
	if p.Skipped > q.Limit {
		p.Newer = found[p.Skipped-q.Limit].key()
	}
	if end < p.Total && q.Limit > 0 {
		p.Older, p.Oldest = found[end].key(), found[max(end, p.Total-q.Limit)].key()
	}
	return p, err
}

// groupOf returns a group for a conflict's refusal. It is made from the conflict, since the journal may have dropped
// the record.
func groupOf(c report.Conflict) group {
	return group{events: []*report.Event{new(report.EventOf(c.Change))}}
}

func (g group) changes() (n int) {
	for _, e := range g.events {
		if isFile(e) {
			n++
		}
	}
	return n
}

// files returns the last event of each file, in the order of their paths.
func (g group) files() []*report.Event {
	files := slices.DeleteFunc(slices.Clone(g.events), func(e *report.Event) bool { return !isFile(e) })
	slices.Reverse(files)
	slices.SortStableFunc(files, func(a, b *report.Event) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b *report.Event) bool { return a.Path == b.Path })
}

var verbs = map[history.Op]string{
	history.Create: "created", history.Write: "changed", history.Append: "added to", history.Delete: "deleted",
	history.MoveIn: "moved", history.MoveOut: "moved", history.Refuse: "refused",
}

func (c *cache) row(g group) Row {
	files := g.files()
	row := Row{Key: g.key(), Time: g.time(), Files: len(files), Remedy: g.remedy}
	if len(files) > 0 {
		e := files[0]
		row.Actor, row.Program = e.Actor, e.Program
		row.Verb, row.Path = verbs[e.Op], e.Path
		row.Refused = e.Op == history.Refuse
		if conflict := c.waiting(e); conflict != nil {
			row.Outlook = conflict.Outlook()
		}
		row.Other = e.Other
		if len(files) > 1 {
			row.Path, row.Other = commonFolder(e.Path, files[len(files)-1].Path), ""
		}
	}
	for _, e := range files {
		if verbs[e.Op] != row.Verb {
			row.Verb = "changed"
		}
		for _, other := range e.Others {
			if !slices.Contains(row.Others, other) {
				row.Others = append(row.Others, other)
			}
		}
	}
	if g.remedy != nil {
		row.Actor = g.remedy.Actor
		row.Verb = "remedy"
		row.Others = nil
	}
	return row
}

func commonFolder(first, last string) string {
	dir := path.Dir(first)
	for dir != "." && dir != "/" && !strings.HasPrefix(last, dir+"/") {
		dir = path.Dir(dir)
	}
	return dir
}
