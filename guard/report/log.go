// Package report answers questions about a workspace's history, and plans the writes that bring content back. It
// changes no file of the workspace. Its functions take the guard, so they run in the daemon if there is one.
//
// Log, Show, Blame, Shares and Conflicts answer the commands of those names, and recent.go serves the live views. The
// functions whose names start with Plan return a Plan for a remedy; start at that type.
package report

import (
	"fmt"
	"io/fs"
	"iter"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// NoNumber is the number of a state that cannot be named as FILE@N.
const NoNumber = -1

// LogQuery selects changes.
type LogQuery struct {
	// Path is a file or a folder.
	Path  string
	Actor identity.Actor
	// Limit is the most entries to return; 0 is all.
	Limit int
	Diffs bool
}

// Entry is one change in a log.
type Entry struct {
	history.Change
	// Made and Replaced are the N of FILE@N for its two sides, in the log of one file.
	Made, Replaced int
	Diff           string
}

// Log returns changes, newest first.
func Log(g *guard.Guard, q LogQuery) (entries []Entry, err error) {
	trail, err := g.FileHistory(q.Path)
	if err != nil {
		return nil, err
	}
	all := fileLog(trail, q.Diffs)
	folder := isFolder(g, trail)
	if folder {
		all = folderLog(g, q)
	}
	for entry := range all {
		if q.Actor == "" || q.Actor.Includes(entry.Actor) {
			entry.Command = commandOf(entry.Change)
			entries = append(entries, entry)
			if len(entries) == q.Limit {
				break
			}
		}
	}
	if folder && q.Diffs {
		addDiffs(g, entries)
	}
	return entries, nil
}

// addDiffs walks each file's trail once, however many of its changes are listed.
func addDiffs(g *guard.Guard, entries []Entry) {
	wanted := map[string]map[history.ID]*Entry{}
	for i, entry := range entries {
		if entry.Op == history.Refuse {
			continue
		}
		if wanted[entry.Path] == nil {
			wanted[entry.Path] = map[history.ID]*Entry{}
		}
		wanted[entry.Path][entry.ID] = &entries[i]
	}
	for path, byID := range wanted {
		trail, err := g.FileHistory(path)
		if err != nil {
			continue
		}
		for step := range trail.Steps() {
			if entry := byID[step.ID]; entry != nil {
				entry.Diff = authorship.Unified(path, step.Old(), step.New())
			}
			delete(byID, step.ID)
			if len(byID) == 0 {
				break
			}
		}
	}
}

// isFolder reports whether a path is a folder. One that does not exist counts as a folder unless history has it as a
// file, since a removed folder may have no record of its own.
func isFolder(g *guard.Guard, trail *authorship.Trail) bool {
	if trail.State.Exists() {
		return trail.State.Mode.IsDir()
	}
	last, known := history.First(g.History.Records(trail.Path))
	return !known || last.Op == history.Rmdir
}

func inFolder(dir, path string) bool { return dir == "." || strings.HasPrefix(path+"/", dir+"/") }

// numbered yields each step of a trail, newest first, with the N of FILE@N for the contents that it made and replaced.
// The number goes up only when the content differs, so a rename or a chmod adds none.
func numbered(trail *authorship.Trail) iter.Seq2[authorship.Step, Entry] {
	return func(yield func(authorship.Step, Entry) bool) {
		number, latest := 0, trail.State
		numberOf := func(state history.State) int {
			if !state.Exists() {
				return NoNumber
			}
			if !state.SameBytes(latest) {
				number++
				latest = state
			}
			return number
		}
		for step := range trail.Steps() {
			entry := Entry{Change: step.Change, Made: NoNumber}
			if step.After.Exists() {
				entry.Made = number
				latest = step.After
			}
			entry.Replaced = numberOf(step.Before)
			if !yield(step, entry) {
				return
			}
		}
	}
}

func fileLog(trail *authorship.Trail, diffs bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for step, entry := range numbered(trail) {
			if diffs {
				entry.Diff = authorship.Unified(step.Path, step.Old(), step.New())
			}
			if !yield(entry) {
				return
			}
		}
	}
}

func folderLog(g *guard.Guard, q LogQuery) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for c := range saves(g.History.All(q.Actor)) {
			if !inFolder(q.Path, c.Path) || c.Op == history.Rmdir {
				continue
			}
			if !yield(Entry{Change: c.Change, Made: NoNumber, Replaced: NoNumber}) {
				return
			}
		}
	}
}

// Reference names one content of a file.
type Reference struct {
	Path string
	// Number counts back from the current content, which is 0.
	Number int
	// Conflict, if set, names refused content instead.
	Conflict string
}

// Content is a file's content and mode, with the state that it would replace.
type Content struct {
	Path    string
	Text    authorship.Text
	Mode    fs.FileMode
	Current guard.Mark
	// Undoes is the actor whose changes it leaves out, if any.
	Undoes identity.Actor
	// Kept is the state under which history has the content. If Text.Lost is set, the content is too large for memory,
	// and must be streamed from there.
	Kept history.State
}

// Show returns one content of a file.
func Show(g *guard.Guard, ref Reference) (Content, error) {
	trail, err := g.FileHistory(ref.Path)
	if err != nil {
		return Content{}, err
	}
	name := identity.Quote(ref.Path)
	found := Content{Path: ref.Path, Text: trail.Now, Mode: trail.State.Mode, Current: trail.State, Kept: trail.State}
	if ref.Conflict != "" {
		conflict, err := g.History.FindConflict(ref.Conflict)
		if err != nil || conflict.Path != ref.Path {
			return found, fmt.Errorf("%s has no conflict %s: `dshfs conflicts` lists them", name, ref.Conflict)
		}
		found.Text = authorship.Text{Content: string(conflict.Content), Exists: true}
		return found, nil
	}
	oldest := 0
	for step, entry := range numbered(trail) {
		if oldest >= ref.Number {
			break
		}
		if entry.Replaced == ref.Number {
			found.Text, found.Mode, found.Kept = step.Old(), step.Before.Mode, step.Before
		}
		oldest = max(oldest, entry.Replaced)
	}
	switch {
	case oldest < ref.Number:
		return found, fmt.Errorf("history has %d earlier versions of %s, so no @%d: "+
			"`dshfs log` lists them, and any past max_age or max_size are gone", oldest, name, ref.Number)
	case !found.Text.Exists:
		return found, fmt.Errorf("%s does not exist now: its last content is @1", name)
	case found.Text.Lost && !g.History.Has(found.Kept):
		return found, notKept(g, fmt.Sprintf("%s@%d", name, ref.Number))
	}
	return found, nil
}

// errLocked is for an answer that would be wrong without the content that cannot be read.
var errLocked = fmt.Errorf("some of history was kept from another home folder, and can be read only with its ~/%s",
	history.UserKey)

func notKept(g *guard.Guard, what string) error {
	if g.History.IsLocked() {
		return fmt.Errorf("the content of %s cannot be read: %w", what, errLocked)
	}
	return fmt.Errorf("the content of %s was not kept: it was changed in place or with no mount while over %s, "+
		"was replaced outside the guard, or has been forgotten or dropped (see `dshfs status`)",
		what, g.Config.History.MaxFile)
}
