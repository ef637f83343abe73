package guard

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
)

const (
	// scannerFiles is how many files a process may read before it counts as a scanner.
	scannerFiles = 32
	maxSeats     = 1024
)

// observer holds the observations of one process, or of a seat: the place above
// all the processes that carry one label. Everything here needs Guard.mu.
type observer struct {
	process  *identity.Process // nil for a seat
	actor    identity.Actor
	seen     map[*file]*observation
	opened   int // files that it read itself
	lastRead *file
	used     time.Time
	refused  *lastRefusal
}

func (g *Guard) observerOf(w *Writer) *observer {
	if w.seated {
		return g.seat(w.Actor())
	}
	return g.processObserver(w.process, w.Actor())
}

func (g *Guard) processObserver(p *identity.Process, actor identity.Actor) *observer {
	o := g.observers[p]
	if o == nil || o.actor != actor { // an exec can change the actor, and nothing crosses over
		o = &observer{process: p, actor: actor, seen: map[*file]*observation{}}
		g.observers[p] = o
	}
	return o
}

func (g *Guard) seat(actor identity.Actor) *observer {
	seat := g.seats[actor]
	if seat == nil {
		if len(g.seats) == maxSeats {
			idlest := slices.MinFunc(slices.Collect(maps.Values(g.seats)), func(a, b *observer) int { return a.used.Compare(b.used) })
			delete(g.seats, idlest.actor)
		}
		seat = &observer{actor: actor, seen: map[*file]*observation{}}
		g.seats[actor] = seat
	}
	seat.used = time.Now()
	return seat
}

func (g *Guard) allObservers() iter.Seq[*observer] {
	return func(yield func(*observer) bool) {
		for _, o := range g.observers {
			if !yield(o) {
				return
			}
		}
		maps.Values(g.seats)(yield)
	}
}

func (g *Guard) set(o *observer, f *file, seen observation) {
	previous := o.seen[f]
	o.seen[f] = &seen
	if previous == nil || previous.version != seen.version || previous.gone != seen.gone || previous.partial != seen.partial || previous.base != seen.base {
		g.remember(o, f, &seen)
	}
}

func (g *Guard) observationsOf(f *file) (found map[*observer]*observation) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for o := range g.allObservers() {
		if seen := o.seen[f]; seen != nil && !seen.gone {
			if found == nil {
				found = map[*observer]*observation{}
			}
			found[o] = seen
		}
	}
	return found
}

// movedAway tells mover's line that f has left its path.
func (g *Guard) movedAway(mover *Writer, f *file) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for o := range g.line(mover, false) {
		if seen := o.seen[f]; seen != nil {
			g.set(o, f, seen.afterSave(sight{seen.rev, seen.version, time.Now().UnixNano()}, true))
		}
	}
}

// followRename gives those who observed a file that mover has moved the same
// observation at its new path. The old one stays, because a program may well go
// on using the old path. What the mover's line knew of the new path is void.
func (g *Guard) followRename(mover *Writer, observations map[*observer]*observation, to *file) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for o := range g.line(mover, false) {
		delete(o.seen, to)
	}
	for o, seen := range observations {
		if held := o.seen[to]; held == nil || held.at < seen.at {
			g.set(o, to, *seen)
		}
	}
}
