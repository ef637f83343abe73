package activity

import (
	"errors"
	"slices"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const (
	// firstEvents is how many events are read before anything is shown. The older ones follow in the background.
	firstEvents = 2000
	// rereadEvents is how many of the latest events each update reads again. A new record may join them into one save,
	// as a rename does with the creation of a temporary file.
	rereadEvents = 2 * report.JoinReach
)

// cache is a summary of a workspace's whole history, so that searching and paging ask nothing of the daemon.
type cache struct {
	version  int
	place    workspace.Place
	revision workspace.Revision
	// fresh is set if the fields below are as of revision.
	fresh bool
	// partial is set until the older events have been read, and fetching while that is under way.
	partial, fetching bool

	events    []report.Event // oldest first
	conflicts []report.Conflict
	remedies  []report.Remedy
	titles    map[identity.Actor]string

	groups    []group // oldest first
	actors    []Actor
	contested []Contested
}

// Version brings the monitor up to date, and returns a number that changes whenever its snapshots would. It is cheap if
// nothing is new.
func (m *Monitor) Version() (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &m.cache
	err := m.with(c.update)
	if errors.Is(err, ErrNoHistory) {
		err = nil
	}
	if c.partial && !c.fetching && err == nil {
		c.fetching = true
		go m.fetchAll(c.place)
	}
	return c.version, err
}

func (m *Monitor) fetchAll(place workspace.Place) {
	events, err := ask(m, workspace.Events, report.RecentQuery{})
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &m.cache
	c.fetching = false
	if err == nil && c.place == place { // after a failure, the next call of Version tries again
		c.events = events
		c.partial, c.fresh = false, false
	}
}

func (c *cache) update(ws *workspace.Workspace) error {
	revision, err := workspace.GetRevision.Do(ws, workspace.None{})
	if err != nil || c.fresh && revision == c.revision && c.place == ws.Place {
		return err
	}
	next := *c
	if c.place.Root != ws.Root || revision.Latest < c.revision.Latest {
		next = cache{version: c.version, fetching: c.fetching}
	}
	if err := next.readEvents(ws); err != nil {
		return err
	}
	if next.conflicts, err = workspace.Conflicts.Do(ws, "."); err != nil {
		return err
	}
	if next.titles, err = workspace.Titles.Do(ws, workspace.None{}); err != nil {
		return err
	}
	if revision.Operations != next.revision.Operations {
		if next.remedies, err = workspace.Remedies.Do(ws, workspace.None{}); err != nil {
			return err
		}
	}
	next.version++
	next.place, next.revision = ws.Place, revision
	next.fresh = true
	next.groups = groupEvents(next.events, next.remedies)
	next.actors, next.contested = count(next.events, next.titles)
	*c = next
	return nil
}

func (c *cache) readEvents(ws *workspace.Workspace) error {
	kept := c.events[:max(0, len(c.events)-rereadEvents)]
	query := report.RecentQuery{Limit: firstEvents}
	if len(kept) > 0 {
		query = report.RecentQuery{After: kept[len(kept)-1].ID}
	}
	events, err := workspace.Events.Do(ws, query)
	if err == nil {
		hitLimit := len(kept) == 0 && len(events) == firstEvents
		c.events = append(kept, events...)
		c.partial = c.partial || hitLimit
	}
	return err
}

// waiting returns the conflict of a refusal, if it is not resolved.
func (c *cache) waiting(e *report.Event) *report.Conflict {
	at := slices.IndexFunc(c.conflicts, func(open report.Conflict) bool { return open.Conflict == e.Conflict })
	if at < 0 {
		return nil
	}
	return &c.conflicts[at]
}
