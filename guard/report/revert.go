package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Later says what becomes of a file that has changed again since the changes that are taken back.
type Later uint8

// What becomes of later changes.
const (
	KeepLater    Later = iota // they stay, by a merge; an overlap stops the remedy
	SkipIfLater               // the file is left alone
	ReplaceLater              // they go too
)

// span is a run of changes of one file with no other change between them.
type span struct{ before, after history.State }

// spans has the spans of each path, newest first.
type spans map[string][]span

// add takes changes newest first.
func (s spans) add(path string, before, after history.State) {
	if list := s[path]; len(list) > 0 && same(list[len(list)-1].before, after) {
		list[len(list)-1].before = before
	} else {
		s[path] = append(list, span{before, after})
	}
}

// revert adds the repairs that take the spans back. It skips a path outside the workspace, which a journal that came
// with a cloned repository could name.
func (p *Plan) revert(g *guard.Guard, all spans, later Later) error {
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if !filepath.IsLocal(path) {
			continue
		}
		trail, err := fileTrail(g, path)
		if err != nil {
			return err
		}
		repair, err := reverted(trail, all[path], later)
		switch {
		case err != nil && later == SkipIfLater:
			p.LeftAlone = append(p.LeftAlone, Problem{path, err.Error()})
		case err != nil:
			p.Obstacles = append(p.Obstacles, Problem{path, err.Error()})
		case !same(repair.Want, repair.Current):
			p.Repairs = append(p.Repairs, repair)
		}
	}
	return nil
}

var errChangedSince = errors.New("has changed since")

// reverted returns the repair that takes one file's spans back, newest first.
func reverted(trail *authorship.Trail, list []span, later Later) (Repair, error) {
	r := Repair{Path: trail.Path, Current: trail.State, Want: trail.State}
	if later != KeepLater {
		list = []span{{list[len(list)-1].before, list[0].after}}
	}
	for _, s := range list {
		// The mode goes back too, unless someone has changed it since.
		mode := r.Want.Mode
		sameType := mode.Type() == s.before.Mode.Type()
		if mode == s.after.Mode || !sameType || !r.Want.Exists() || later == ReplaceLater {
			mode = s.before.Mode
		}
		switch {
		case r.Want.SameBytes(s.before), r.Want.SameBytes(s.after), later == ReplaceLater:
			r.Want, r.Inline, r.Text = s.before, false, ""
			if s.before.Exists() {
				r.Want.Mode = mode
			}
		case s.before.SameBytes(s.after): // a temporary file, or a chmod
			if r.Want.Mode == s.after.Mode {
				r.Want.Mode = s.before.Mode
			}
		case later == SkipIfLater:
			return r, errChangedSince
		default:
			text, err := authorship.Apply(trail.Find(s.after), trail.Find(s.before), r.wanted(trail))
			if err != nil {
				return r, err
			}
			r = r.Writing(text, mode)
		}
	}
	if !same(r.Want, r.Current) && !r.Inline && !trail.Store.Has(r.Want) && r.wanted(trail).Lost {
		return r, authorship.ErrLost
	}
	return r, nil
}

// spansOf sorts records, newest first, into the spans of each file and the folders that they removed.
func spansOf(records []history.Change) (all spans, removed []history.Folder) {
	all = spans{}
	for _, c := range records {
		if c.Op != history.Rmdir {
			all.add(c.Path, c.Before, c.After)
		} else if filepath.IsLocal(c.Path) {
			removed = append(removed, history.Folder{Path: []byte(c.Path), Mode: c.Before.Mode})
		}
	}
	return all, removed
}

// Selection picks changes to take back: those of one command, or of some actors in a stretch of time.
type Selection struct {
	Command string     `json:"command,omitzero"`
	From    history.ID `json:"from,string,omitzero"`
	To      history.ID `json:"to,string,omitzero"`
	// Search is a part of each path, in any letter case.
	Search string `json:"search,omitzero"`
	Later  Later  `json:"later,omitzero"`

	// Session is an actor of dsh's, with its subagents. Until may be zero.
	Session identity.Actor `json:"session,omitzero"`
	Since   time.Time      `json:"since,omitzero"`
	Until   time.Time      `json:"until,omitzero"`
}

// Matches reports whether a path has the searched text.
func Matches(path, search string) bool {
	return search == "" || strings.Contains(strings.ToLower(path), strings.ToLower(search))
}

func (q Selection) has(c history.Change) bool {
	if q.Session == "" {
		found := Matches(c.Path, q.Search) || Matches(c.Other, q.Search)
		return c.ID >= q.From && c.ID <= q.To && commandOf(c) == q.Command && found
	}
	ours := q.Session.Includes(c.Actor) || strings.HasPrefix(string(c.Actor), string(q.Session)+".")
	// A resolve is recorded as the refused writer's, but it was a person who chose it, so it is not the session's.
	resolves := c.Operation != "" && !c.Restores
	return ours && !resolves && !c.Time.Before(q.Since) && (q.Until.IsZero() || c.Time.Before(q.Until))
}

// commandOf returns the id under which a change is shown and taken back. For a remedy's change that is the operation's
// id and not the process's, since one process, such as the page's server, can carry out many remedies.
func commandOf(c history.Change) string { return cmp.Or(c.Operation, c.Command) }

// PlanRevert plans to take back the selected changes.
func PlanRevert(g *guard.Guard, q Selection) (plan Plan, err error) {
	var records []history.Change
	for c := range g.History.All("") {
		// Only an agent's record ends the search. A change made outside the guard is dated by its file's mtime, and so
		// may look older than the records before it.
		if c.ID < q.From || c.Time.Before(q.Since.Add(-history.RejoinWindow)) && c.Actor.IsAgent() {
			break
		}
		if c.Op != history.Refuse && q.has(c) {
			records = append(records, c)
			plan.By = c.Author
		}
	}
	if q.Session != "" {
		if records, err = withModeChanges(g, q, records); err != nil {
			return plan, err
		}
	}
	all, removed := spansOf(records)
	plan.Make = removed
	err = plan.revert(g, all, q.Later)
	plan.skipIgnoredObstacles(g.MountScope())
	return plan, err
}

// skipIgnoredObstacles leaves alone the ignored files that cannot be reverted, such as a build's output, so that
// they do not stop the rest.
func (p *Plan) skipIgnoredObstacles(rules *scope.Scope) {
	var remaining []Problem
	for _, obstacle := range p.Obstacles {
		if rules.Classify(obstacle.Path) == scope.Guarded {
			remaining = append(remaining, obstacle)
		} else {
			p.LeftAlone = append(p.LeftAlone, obstacle)
		}
	}
	p.Obstacles = remaining
}

// withModeChanges adds the selected chmods, which history lists only by file.
func withModeChanges(g *guard.Guard, q Selection, records []history.Change) ([]history.Change, error) {
	actors := map[identity.Actor]bool{q.Session: true}
	for _, c := range records {
		actors[c.Actor] = true
	}
	var paths []string
	for actor := range actors {
		own, err := g.History.Paths(actor)
		if err != nil {
			return nil, err
		}
		paths = append(paths, own...)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		for c := range g.History.ModeChanges(path) {
			if !q.has(c) {
				continue
			}
			// A chmod's record has no hash. The same made-up version on both sides tells reverted that the content
			// stayed.
			c.Before.Version, c.After.Version = identity.Version{Ino: 1}, identity.Version{Ino: 1}
			records = append(records, c)
		}
	}
	slices.SortFunc(records, func(a, b history.Change) int { return cmp.Compare(b.ID, a.ID) })
	return records, nil
}

// PlanTakeBack plans to take back the operation with this id. What has changed since stays.
func PlanTakeBack(g *guard.Guard, id string) (Plan, error) {
	var effects history.Effects
	op, err := g.History.Operation(id, &effects)
	if errors.Is(err, fs.ErrNotExist) {
		return Plan{}, fmt.Errorf("no remedy %s in history", identity.Quote(id))
	} else if err != nil {
		return Plan{}, err
	}
	plan := Plan{Title: "Take back: " + op.Title, Reverts: id, By: history.Author{Actor: op.Actor}}
	if again, isTakeBack := strings.CutPrefix(op.Title, "Take back: "); isTakeBack {
		plan.Title = again
	}
	isOutside := func(f history.Folder) bool { return !filepath.IsLocal(string(f.Path)) }
	plan.Make, plan.Clear = slices.DeleteFunc(effects.Removed, isOutside), slices.DeleteFunc(effects.Made, isOutside)
	for _, id := range effects.Reopened {
		if c, err := g.History.Conflict(id); err == nil {
			plan.Settle = append(plan.Settle, ConflictRef{c.Path, id})
		}
	}
	for _, id := range effects.Settled {
		c, err := g.History.FindConflict(id)
		if err != nil {
			why := "the content of conflict " + id + " is no longer in history"
			plan.LeftAlone = append(plan.LeftAlone, Problem{".", why})
			continue
		}
		if _, err := g.History.Conflict(id); err != nil { // it has not been reopened yet
			plan.Reopen = append(plan.Reopen, ConflictRef{c.Path, id})
		}
	}
	all := spans{}
	for _, file := range effects.Files {
		all.add(string(file.Path), file.Before, file.After)
	}
	err = plan.revert(g, all, KeepLater)
	return plan, err
}

// Remedy is an operation, with whether it has been taken back.
type Remedy struct {
	history.Operation
	TakenBack bool `json:"takenBack,omitzero"`
}

// Remedies lists the operations, newest first.
func Remedies(g *guard.Guard) (all []Remedy) {
	takenBack := map[string]bool{}
	for _, op := range g.History.Operations() {
		if !takenBack[op.ID] {
			takenBack[op.Reverts] = true
		}
		all = append(all, Remedy{op, takenBack[op.ID]})
	}
	return all
}
