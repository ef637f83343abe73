package report

import (
	"io/fs"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Plan is what one remedy would do. Package remedy carries it out.
type Plan struct {
	// Title says what it is, as in "Undo api".
	Title string
	// Repairs are in the order of their paths. Those of one path are made one after another.
	Repairs []Repair
	// Make and Clear are the folders to create and to remove, outermost first. One that is not empty is not removed.
	Make, Clear []history.Folder
	// Settle are the conflicts to mark resolved, and Reopen the resolved ones to bring back.
	Settle, Reopen []ConflictRef
	// Obstacles stop the whole remedy. The files that are LeftAlone are skipped, and the rest goes ahead.
	Obstacles, LeftAlone []Problem
	// Reverts is the operation that it takes back, if any.
	Reverts string
	// By ran the command whose changes it takes back, if it is about one.
	By history.Author
}

// ConflictRef names a conflict.
type ConflictRef struct{ Path, ID string }

// Problem says why a file cannot be repaired.
type Problem struct{ Path, Why string }

// Repair takes one file from one state to another.
type Repair struct {
	Path    string
	Current guard.Mark
	Want    history.State
	// Inline is set if the wanted content is Text. Otherwise it stays in history until its turn,
	// since a plan can be larger than memory.
	Inline bool
	Text   string
	// Author wrote the lines that it brings in. If that is empty they are old lines, which keep their authors.
	Author identity.Actor
	// Undoes is the actor whose uncommitted changes it leaves out, if any.
	Undoes identity.Actor
}

// Writing returns r set to write this text, for a content that history does not have, such as a merge's.
func (r Repair) Writing(text authorship.Text, mode fs.FileMode) Repair {
	r.Want, r.Inline, r.Text = history.State{}, text.Exists, text.Content
	if text.Exists {
		version := identity.Version{Ino: 1, Size: int64(len(text.Content))} // a state with no inode is of no file
		r.Want = history.State{Version: version, Hash: history.Sum([]byte(text.Content)), Mode: mode}
	}
	return r
}

func same(a, b history.State) bool { return a.SameBytes(b) && a.Mode == b.Mode }

func (r Repair) wanted(trail *authorship.Trail) authorship.Text {
	if r.Inline {
		return authorship.Text{Content: r.Text, Exists: true}
	}
	return trail.Find(r.Want)
}

// Wanted returns the content that a repair writes. It is lost if it is too large for memory, and must be streamed.
func Wanted(g *guard.Guard, r Repair) (authorship.Text, error) {
	trail, err := fileTrail(g, r.Path)
	if err != nil {
		return authorship.Text{}, err
	}
	text := r.wanted(trail)
	if text.Lost && !g.History.Has(r.Want) {
		return text, notKept(g, identity.Quote(r.Path))
	}
	return text, nil
}

// Diffs returns what each repair would do to its file as it is now.
func Diffs(g *guard.Guard, repairs []Repair) (diffs []string, err error) {
	for _, r := range repairs {
		trail, err := fileTrail(g, r.Path)
		if err != nil {
			return nil, err
		}
		diff := "(too large to compare)\n"
		if wanted := r.wanted(trail); !wanted.Lost && !trail.Now.Lost {
			diff = authorship.Unified(r.Path, trail.Now, wanted)
		}
		diffs = append(diffs, diff)
	}
	return diffs, nil
}

// Outdated returns the paths whose files are no longer as their repairs found them.
func Outdated(g *guard.Guard, repairs []Repair) (paths []string, err error) {
	for _, r := range repairs {
		trail, err := fileTrail(g, r.Path)
		if err != nil {
			return nil, err
		}
		if !same(trail.State, r.Current) {
			paths = append(paths, r.Path)
		}
	}
	return paths, nil
}
