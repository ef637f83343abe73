package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
)

const (
	// burstGap is the longest pause within one run of deletions, as a shell loop makes.
	burstGap = 500 * time.Millisecond
	// commandGap is how far before a command's earliest known change another is looked for.
	commandGap = time.Hour
)

// LossQuery selects what a command destroyed.
type LossQuery struct {
	// Path limits it to a folder. If Path is a file, the result is nil.
	Path string
	// Command is its id. If empty, it is the last one that destroyed anything there.
	Command string
}

// Loss is what one command destroyed.
type Loss struct {
	By    history.Author
	Files []LostFile
	// Folders are those that it removed, outermost first.
	Folders []LostFolder
}

// LostFile is one file of a Loss.
type LostFile struct {
	// ChangeRef is the command's first change of it. Its ID is zero if the command created the file.
	ChangeRef
	// ChangedSince is set if the file is no longer as the command left it.
	ChangedSince bool
	Current      guard.Mark
}

// LostFolder is one folder of a Loss.
type LostFolder struct {
	Path string
	Mode fs.FileMode
}

// Lost finds what a command destroyed, and is not back yet.
func Lost(g *guard.Guard, q LossQuery) (*Loss, error) {
	if trail, err := g.Trail(q.Path); err != nil || !isFolder(g, trail) {
		return nil, err
	}
	changes, err := commandChanges(g, q)
	if err != nil {
		return nil, err
	}
	loss := &Loss{By: changes[0].Author}
	first, last := map[string]history.Change{}, map[string]history.Change{}
	for _, c := range changes {
		if c.Op == history.Rmdir {
			loss.Folders = append(loss.Folders, LostFolder{c.Path, c.Before.Mode})
		} else if first[c.Path] = c; last[c.Path].Op == "" {
			last[c.Path] = c
		}
	}
	for path, c := range first {
		// What undo or restore created was not there before either, and goes again.
		if !c.Before.Exists() && c.Program != identity.Self {
			continue
		}
		if c.Op == history.MoveOut && !first[c.Other].Before.Exists() && last[c.Other].After.Exists() && !last[path].After.Exists() {
			continue // it was only renamed
		}
		trail, err := fileTrail(g, path)
		if err != nil {
			return nil, err
		}
		if trail.State.SameBytes(c.Before) {
			continue
		}
		file := LostFile{ChangeRef: ChangeRef{Path: path}, ChangedSince: !trail.State.SameBytes(last[path].After), Current: trail.State}
		for step := range trail.Steps() {
			if step.ID < c.ID {
				break
			}
			if file.ID = 0; step.Before.Exists() {
				file.ID = step.ID
			}
		}
		if file.ID != 0 || !c.Before.Exists() {
			loss.Files = append(loss.Files, file)
		}
	}
	slices.SortFunc(loss.Files, func(a, b LostFile) int { return strings.Compare(a.Path, b.Path) })
	return loss, nil
}

// covers leaves out what is no change to the folder. A journal can come with a clone, and name any path.
func (q LossQuery) covers(c history.Change) bool {
	return c.Op != history.Refuse && inFolder(q.Path, c.Path) && filepath.IsLocal(c.Path)
}

func removes(c history.Change) bool { return c.Before.Exists() && !c.After.Exists() }

// lastLoss returns the latest change that replaced or removed something.
func lastLoss(g *guard.Guard, q LossQuery) history.Change {
	for c := range Saves(g.History.All("")) {
		if q.covers(c) && c.Before.Exists() && c.Op != history.Append && c.Command != "" {
			return c
		}
	}
	return history.Change{}
}

// commandChanges returns the records of the selected command, newest first.
func commandChanges(g *guard.Guard, q LossQuery) (changes []history.Change, err error) {
	var latest history.Change
	if q.Command == "" {
		latest = lastLoss(g, q)
	}
	command, burst := cmp.Or(q.Command, latest.Command), removes(latest) && q.Path != "."
	previous := latest
	for c := range g.History.All("") {
		if command == "" || len(changes) > 0 && changes[len(changes)-1].Time.Sub(c.Time) > commandGap {
			break
		}
		earlier := c.ID < latest.ID
		if !q.covers(c) || c.Command != command && !earlier {
			continue
		}
		if c.Command != command {
			burst = burst && removes(c) && c.Actor == previous.Actor && c.Program == previous.Program && previous.Time.Sub(c.Time) < burstGap
		}
		if c.Command == command || burst {
			changes, previous = append(changes, c), c
		}
	}
	switch {
	case len(changes) > 0:
		return changes, nil
	case q.Command != "":
		return nil, fmt.Errorf("no command %s in history: `dshfs log` shows their ids", identity.Quote(q.Command))
	case q.Path == ".":
		return nil, errors.New("history has nothing that was replaced or deleted")
	}
	return nil, fmt.Errorf("history has nothing that was replaced or deleted at %s", identity.Quote(q.Path))
}
