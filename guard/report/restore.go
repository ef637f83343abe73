package report

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

const (
	// burstGap is the longest pause within one run of deletions. A shell loop starts an `rm` for each file, and all of
	// those are restored together.
	burstGap = 500 * time.Millisecond
	// commandGap is how far before a command's earliest known change another is looked for.
	commandGap = time.Hour
)

// PlanRestore plans to give a file one of its earlier contents.
func PlanRestore(g *guard.Guard, ref Reference) (Plan, error) {
	found, err := Show(g, ref)
	repair := Repair{Path: ref.Path, Current: found.Current, Want: found.Kept}
	if !found.Text.Lost {
		repair = repair.Writing(found.Text, found.Mode)
	}
	plan := Plan{Title: "Restore " + identity.Quote(ref.Path)}
	if !same(repair.Want, repair.Current) {
		plan.Repairs = []Repair{repair}
	}
	return plan, err
}

// LossQuery selects what a command destroyed.
type LossQuery struct {
	// Path limits it to a folder. If Path is a file, the result is nil.
	Path string
	// Command is its id, or a remedy's. If empty, it is the last one that destroyed anything there.
	Command string
	// Actor, if set, is who ran that last one.
	Actor identity.Actor
}

// PlanRecover plans to bring back what a command destroyed, and is not back yet.
func PlanRecover(g *guard.Guard, q LossQuery) (*Plan, error) {
	if trail, err := g.FileHistory(q.Path); err != nil || !isFolder(g, trail) {
		return nil, err
	}
	var latest history.Change
	if q.Command == "" {
		latest = lastLoss(g, q)
	}
	if id := cmp.Or(q.Command, latest.Operation); slices.Contains(g.History.OperationIDs(), id) {
		plan, err := PlanTakeBack(g, id)
		plan.keepBelow(q.Path)
		return &plan, err
	}
	changes, err := commandChanges(g, q, latest)
	if err != nil {
		return nil, err
	}
	by := changes[0].Author
	all, removed := spansOf(changes)
	for _, path := range notDestroyed(changes, all) {
		delete(all, path)
	}
	plan := &Plan{Title: fmt.Sprintf("Restore what %s destroyed", by), By: by, Make: removed}
	err = plan.revert(g, all, SkipIfLater)
	return plan, err
}

// notDestroyed returns the paths that a command has only created, or renamed to a free name. They stay as they are.
func notDestroyed(changes []history.Change, all spans) (paths []string) {
	existedBefore := func(path string) bool { return all[path][len(all[path])-1].before.Exists() }
	existsAfter := func(path string) bool { return all[path][0].after.Exists() }
	for _, c := range changes {
		if c.Op == history.Rmdir {
			continue
		}
		// A file that dshfs itself has created, in an undo or a restore, is removed again.
		created := !existedBefore(c.Path) && c.Program != identity.Self
		renamed := c.Op == history.MoveOut && all[c.Other] != nil &&
			!existedBefore(c.Other) && existsAfter(c.Other) && !existsAfter(c.Path)
		if created || renamed {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// keepBelow leaves out all that is not in a folder.
func (p *Plan) keepBelow(dir string) {
	p.Repairs = slices.DeleteFunc(p.Repairs, func(r Repair) bool { return !inFolder(dir, r.Path) })
	p.Obstacles = slices.DeleteFunc(p.Obstacles, func(o Problem) bool { return !inFolder(dir, o.Path) })
	folderElsewhere := func(f history.Folder) bool { return !inFolder(dir, string(f.Path)) }
	p.Make, p.Clear = slices.DeleteFunc(p.Make, folderElsewhere), slices.DeleteFunc(p.Clear, folderElsewhere)
	conflictElsewhere := func(c ConflictRef) bool { return !inFolder(dir, c.Path) }
	p.Settle, p.Reopen = slices.DeleteFunc(p.Settle, conflictElsewhere), slices.DeleteFunc(p.Reopen, conflictElsewhere)
}

// covers reports whether c is a change in the query's folder. The path is checked because a journal can come with a
// cloned repository, and could name a file outside the workspace.
func (q LossQuery) covers(c history.Change) bool {
	return c.Op != history.Refuse && inFolder(q.Path, c.Path) && filepath.IsLocal(c.Path)
}

func removes(c history.Change) bool { return c.Before.Exists() && !c.After.Exists() }

// lastLoss returns the latest change that destroyed something.
func lastLoss(g *guard.Guard, q LossQuery) history.Change {
	for c := range saves(g.History.All(q.Actor)) {
		if q.covers(c.Change) && c.Command != "" && destroys(g, c.Change) {
			return c.Change
		}
	}
	return history.Change{}
}

// destroys reports whether a change is more than an ordinary edit: it removes or replaces a file, or most of its words.
func destroys(g *guard.Guard, c history.Change) bool {
	switch {
	case !c.Before.Exists() || c.Op == history.Append:
		return false
	case c.Operation != "" || c.Program == identity.Self && (c.Restores || c.Op == history.Rmdir):
		return c.Undoes != "" // other remedies bring things back
	case !c.After.Exists(), c.Restores, c.Other != "" && !isTemporary(g, c):
		return true
	}
	trail, _ := g.FileHistory(c.Path) // after a failure, the trail finds no content
	return keepsLittle(trail.Find(c.Before), trail.Find(c.After))
}

// isTemporary reports whether a file that was renamed over another had been made just for that, as in `sort f > new; mv
// new f`.
func isTemporary(g *guard.Guard, rename history.Change) bool {
	for c := range g.History.Records(rename.Other) {
		if c.ID < rename.ID && c.Op == history.Create {
			return c.Actor == rename.Actor && rename.Time.Sub(c.Time) < time.Minute
		}
	}
	return !filepath.IsLocal(rename.Other) || !g.Repos.Head(rename.Other).Exists
}

// keepsLittle reports whether fewer than half of a text's words are left.
func keepsLittle(before, after authorship.Text) bool {
	left := map[string]int{}
	for _, word := range review.Words(after.Content) {
		left[word]++
	}
	words, kept := review.Words(before.Content), 0
	for _, word := range words {
		if left[word] > 0 {
			left[word]--
			kept++
		}
	}
	return !after.Lost && (before.Lost || 2*kept < len(words))
}

// commandChanges returns the records of the selected command, newest first. If the query names no command, that is the
// one of latest. If that was a removal and the query names a folder, the run of removals before it is included.
func commandChanges(g *guard.Guard, q LossQuery, latest history.Change) (changes []history.Change, err error) {
	command := cmp.Or(q.Command, latest.Command)
	burst := removes(latest) && q.Path != "."
	previous := latest
	for c := range g.History.All("") {
		if command == "" || len(changes) > 0 && changes[len(changes)-1].Time.Sub(c.Time) > commandGap {
			break
		}
		own := commandOf(c) == command
		if !q.covers(c) || !own && c.ID >= latest.ID {
			continue
		}
		if !own {
			sameAuthor := c.Actor == previous.Actor && c.Program == previous.Program
			burst = burst && removes(c) && sameAuthor && previous.Time.Sub(c.Time) < burstGap
		}
		if own || burst {
			changes = append(changes, c)
			previous = c
		}
	}
	switch {
	case len(changes) > 0 && q.Command == "":
		return withoutEdits(g, changes), nil
	case len(changes) > 0:
		return changes, nil
	case q.Command != "":
		return nil, fmt.Errorf("no command %s in history: `dshfs log` shows their ids", identity.Quote(q.Command))
	case q.Actor != "":
		return nil, fmt.Errorf("history has nothing that %s replaced or deleted: "+
			"name a file, a folder or a --command", q.Actor)
	case q.Path == ".":
		return nil, errors.New("history has nothing that was replaced or deleted")
	}
	return nil, fmt.Errorf("history has nothing that was replaced or deleted at %s", identity.Quote(q.Path))
}

// withoutEdits leaves out the files that a command only edited. An editor or an agent keeps one command id for hours,
// and restoring the file that it has just deleted must not take back all its other work.
func withoutEdits(g *guard.Guard, changes []history.Change) []history.Change {
	destroyed := map[string]bool{}
	for c := range saves(slices.Values(changes)) {
		if destroys(g, c.Change) {
			destroyed[c.Path], destroyed[c.Other] = true, true
		}
	}
	kept := slices.DeleteFunc(slices.Clone(changes), func(c history.Change) bool {
		return !destroyed[c.Path] && c.Op != history.MoveIn && c.Undoes == ""
	})
	if len(kept) == 0 {
		return changes[:1]
	}
	return kept
}
