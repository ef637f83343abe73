package activity

import (
	"errors"
	"slices"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const (
	// firstEvents are read before anything is shown. The rest of a longer history follows in the background.
	firstEvents = 2000
	// unsettled is how many of the latest events are read again, since a later record may make one save with them.
	unsettled = 2 * report.JoinReach
)

// ledger is a workspace's whole history in brief, so that a search or a page asks nothing of the daemon.
type ledger struct {
	version int
	place   workspace.Place
	pulse   workspace.Pulse
	// fresh is set if pulse describes the rest. partial is set until the older events have come,
	// and fetching while they are on their way.
	fresh, partial, fetching bool

	events    []report.Event // oldest first
	conflicts []report.Conflict
	remedies  []report.Remedy
	titles    map[identity.Actor]string

	groups    []group // oldest first
	actors    []Actor
	contested []Contested
}

// Version brings the monitor up to date, and returns a number that differs whenever its pictures would.
// It is cheap if nothing is new.
func (m *Monitor) Version() (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := &m.ledger
	err := m.with(l.update)
	if errors.Is(err, ErrNoHistory) {
		err = nil
	}
	if l.partial && !l.fetching && err == nil {
		l.fetching = true
		go m.fetchAll(l.place)
	}
	return l.version, err
}

func (m *Monitor) fetchAll(place workspace.Place) {
	events, err := ask(m, workspace.Events, report.RecentQuery{})
	m.mu.Lock()
	defer m.mu.Unlock()
	l := &m.ledger
	l.fetching = false
	if err == nil && l.place == place { // after a failure, the next look tries again
		l.events, l.partial, l.fresh = events, false, false
	}
}

func (l *ledger) update(ws *workspace.Workspace) error {
	pulse, err := workspace.TakePulse.Do(ws, workspace.None{})
	if err != nil || l.fresh && pulse == l.pulse && l.place == ws.Place {
		return err
	}
	next := *l
	if l.place.Root != ws.Root || pulse.Latest < l.pulse.Latest {
		next = ledger{version: l.version, fetching: l.fetching}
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
	if pulse.Operations != next.pulse.Operations {
		if next.remedies, err = workspace.Remedies.Do(ws, workspace.None{}); err != nil {
			return err
		}
	}
	next.version, next.place, next.pulse, next.fresh = l.version+1, ws.Place, pulse, true
	next.groups = groupEvents(next.events, next.remedies)
	next.actors, next.contested = count(next.events, next.titles)
	*l = next
	return nil
}

func (l *ledger) readEvents(ws *workspace.Workspace) error {
	kept, query := l.events[:max(0, len(l.events)-unsettled)], report.RecentQuery{Limit: firstEvents}
	if len(kept) > 0 {
		query = report.RecentQuery{After: kept[len(kept)-1].ID}
	}
	events, err := workspace.Events.Do(ws, query)
	if err == nil {
		l.events, l.partial = append(kept, events...), l.partial || len(kept) == 0 && len(events) == firstEvents
	}
	return err
}

// waiting returns the conflict of a refusal, if it is not resolved.
func (l *ledger) waiting(e *report.Event) *report.Conflict {
	at := slices.IndexFunc(l.conflicts, func(c report.Conflict) bool { return c.Conflict == e.Conflict })
	if at < 0 {
		return nil
	}
	return &l.conflicts[at]
}
