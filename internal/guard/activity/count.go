package activity

import (
	"cmp"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	maxRecentFiles = 5
	maxContested   = 8
)

// Actor sums up one actor's changes.
type Actor struct {
	Name identity.Actor `json:"name"`
	// Title comes from its first prompt, and may be any text.
	Title    string    `json:"title,omitzero"`
	Saves    int       `json:"saves"`
	Refusals int       `json:"refusals"`
	Last     time.Time `json:"last"`
	Files    []string  `json:"files"` // latest first
}

// Contested is a file that several actors have changed, or on which one was refused.
type Contested struct {
	Path     string           `json:"path"`
	Actors   []identity.Actor `json:"actors"`
	Saves    int              `json:"saves"`
	Refusals int              `json:"refusals"`
}

// count returns the actors in the order of their first change, so that each keeps its place and colour.
func count(events []report.Event, titles map[identity.Actor]string) (actors []Actor, contested []Contested) {
	places, files := map[identity.Actor]int{}, map[string]*Contested{}
	for i := range events {
		e := &events[i]
		if e.Op == history.Rmdir {
			continue
		}
		if _, known := places[e.Actor]; !known {
			places[e.Actor] = len(actors)
			actors = append(actors, Actor{Name: e.Actor, Title: titles[e.Actor]})
		}
		if files[e.Path] == nil {
			files[e.Path] = &Contested{Path: e.Path}
		}
		actor, file := &actors[places[e.Actor]], files[e.Path]
		if e.Op == history.Refuse {
			actor.Refusals++
			file.Refusals++
		} else {
			actor.Saves++
			file.Saves++
		}
		others := slices.DeleteFunc(actor.Files, func(path string) bool { return path == e.Path })
		actor.Files = slices.Insert(others[:min(len(others), maxRecentFiles-1)], 0, e.Path)
		actor.Last = e.Time
		if !slices.Contains(file.Actors, e.Actor) {
			file.Actors = append(file.Actors, e.Actor)
		}
	}
	return actors, mostContested(files)
}

func mostContested(files map[string]*Contested) (ranked []Contested) {
	for _, file := range files {
		if len(file.Actors) > 1 || file.Refusals > 0 {
			ranked = append(ranked, *file)
		}
	}
	slices.SortFunc(ranked, func(a, b Contested) int {
		return cmp.Or(b.Refusals-a.Refusals, len(b.Actors)-len(a.Actors), b.Saves-a.Saves, cmp.Compare(a.Path, b.Path))
	})
	return ranked[:min(len(ranked), maxContested)]
}
