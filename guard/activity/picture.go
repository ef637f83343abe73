package activity

import (
	"cmp"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
)

const (
	maxChanges     = 1000
	maxRecentFiles = 5
	maxContested   = 8
)

// Picture is what has lately gone on in a workspace.
type Picture struct {
	// Version differs between pictures of one Monitor that differ.
	Version int    `json:"version"`
	Root    string `json:"root"`
	Mounted bool   `json:"mounted"`
	// Changes are the latest saves and refusals, newest first. The rest is counted from them.
	Changes []Change `json:"changes,omitempty"`
	// Actors are in the order of their first change, so each keeps its place and colour.
	Actors    []Actor     `json:"actors,omitempty"`
	Contested []Contested `json:"contested,omitempty"`
}

// Change is a save or a refusal.
type Change struct {
	ID      history.ID     `json:"id,string"`
	Time    time.Time      `json:"time"`
	Actor   identity.Actor `json:"actor"`
	Program string         `json:"program,omitzero"`
	Op      history.Op     `json:"op"`
	Verb    string         `json:"verb"`
	Path    string         `json:"path"`
	// Other is the other end of a rename.
	Other string `json:"other,omitzero"`
	// Against are those whose change a refused writer had not seen.
	Against []string `json:"against,omitzero"`
	// Losers are those whose uncommitted lines an accepted change has removed.
	Losers []string `json:"losers,omitzero"`
	// Restorable is set if what the change replaced can be asked for.
	Restorable bool `json:"restorable,omitzero"`
	// Conflict is set while refused content waits to be resolved.
	Conflict *Conflict `json:"conflict,omitzero"`
}

// Ref names the change.
func (c Change) Ref() report.ChangeRef { return report.ChangeRef{Path: c.Path, ID: c.ID} }

// Conflict is refused content that is not in its file yet.
type Conflict struct {
	ID      string `json:"id"`
	Outlook string `json:"outlook"`
	Clean   bool   `json:"clean"`
	// Diff is what its writer meant to change.
	Diff string `json:"diff"`
}

// Actor sums up one actor's changes.
type Actor struct {
	Name     identity.Actor `json:"name"`
	Saves    int            `json:"saves"`
	Refusals int            `json:"refusals"`
	Last     time.Time      `json:"last"`
	Files    []string       `json:"files"` // latest first
}

// Contested is a file that several actors have changed, or on which one was refused.
type Contested struct {
	Path     string           `json:"path"`
	Actors   []identity.Actor `json:"actors"`
	Saves    int              `json:"saves"`
	Refusals int              `json:"refusals"`
}

var verbs = map[history.Op]string{
	history.Create: "created", history.Write: "changed", history.Append: "added to", history.Delete: "deleted",
	history.MoveIn: "moved in", history.MoveOut: "moved out", history.Refuse: "refused",
}

// draw takes records oldest first.
func (p *Picture) draw(records []history.Change, conflicts []report.Conflict) {
	waiting := map[string]*Conflict{}
	var older []history.Change // a conflict stays in sight however long ago it was refused
	for _, c := range conflicts {
		waiting[c.Conflict] = &Conflict{c.Conflict, c.Outlook(), c.Clean, c.Diff}
		if !slices.ContainsFunc(records, func(r history.Change) bool { return r.Conflict == c.Conflict }) {
			c.ID = history.ID(len(older) + 1) // below any of the journal's
			older = append(older, c.Change)
		}
	}
	files := map[string]*Contested{}
	for _, r := range append(older, records...) {
		p.Changes = append(p.Changes, Change{
			ID: r.ID, Time: r.Time, Actor: r.Actor, Program: r.Program, Op: r.Op, Verb: verbs[r.Op], Path: r.Path, Other: r.Other,
			Against: r.Against, Losers: r.Losers(), Conflict: waiting[r.Conflict],
			Restorable: r.Op != history.Refuse && r.Op != history.MoveIn && r.Op != history.MoveOut,
		})
		actor, file := p.actor(r.Actor), cmp.Or(files[r.Path], &Contested{Path: r.Path})
		files[r.Path] = file
		if r.Op == history.Refuse {
			actor.Refusals++
			file.Refusals++
		} else {
			actor.Saves++
			file.Saves++
		}
		others := slices.DeleteFunc(actor.Files, func(path string) bool { return path == r.Path })
		actor.Last, actor.Files = r.Time, append([]string{r.Path}, others[:min(len(others), maxRecentFiles-1)]...)
		if !slices.Contains(file.Actors, r.Actor) {
			file.Actors = append(file.Actors, r.Actor)
		}
	}
	slices.Reverse(p.Changes)
	p.Contested = mostContested(files)
}

func (p *Picture) actor(name identity.Actor) *Actor {
	if p.Lane(name) < 0 {
		p.Actors = append(p.Actors, Actor{Name: name})
	}
	return &p.Actors[p.Lane(name)]
}

// Lane returns an actor's place in Actors.
func (p *Picture) Lane(name identity.Actor) int {
	return slices.IndexFunc(p.Actors, func(a Actor) bool { return a.Name == name })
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
