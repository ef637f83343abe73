package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// Refusal says who changed what since a writer last saw a file, and what to do next.
type Refusal struct {
	// Path is relative to the workspace.
	Path   string
	Time   time.Time
	Code   Code
	Reason Reason
	// Writer is who was refused, and Authors are those who made the change.
	Writer  history.Author
	Authors []string
	// Diff leads from what the writer had seen to Current.
	Diff    string
	Current Mark
	// Conflict is the id of the refused content, if that was kept.
	Conflict string
	Summary  string
	// Next is the next step. Its commands name the file as FILE.
	Next string
	// Crowded is set if the diffs of other refusals in the same answer leave no room for this one.
	Crowded bool
}

// Advice returns Next with the file named as the reader would type it.
func (r *Refusal) Advice(file string) string {
	if strings.ContainsAny(file, " '$`*?[]{}()<>|&;#~!") && !strings.HasPrefix(file, `"`) {
		file = "'" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	}
	return strings.ReplaceAll(r.Next, " FILE`", " "+file+"`")
}

// Explain turns the record of a refusal into a report.
func (g *Guard) Explain(refusal history.Change) *Refusal {
	trail := &authorship.Trail{Store: g.History}
	return g.report(refusal, trail.Load(refusal.Before), trail.Load(refusal.After))
}

// Why explains the last refusal of path, or of any file if it is empty. An
// agent is told of its own, if it has had one. The result is nil if there is none.
func (g *Guard) Why(w *Writer, path string) *Refusal {
	const maxLookBack = 256
	asker := w.Actor()
	refusals := g.History.AllRefusals("")
	if path != "" {
		refusals = g.History.Refusals(path)
	}
	var last *history.Change
	looked := 0
	for refusal := range refusals {
		if refusal.Actor == asker || last == nil {
			last = &refusal
		}
		looked++
		if refusal.Actor == asker || !asker.IsAgent() || looked == maxLookBack {
			break
		}
	}
	if last == nil {
		return nil
	}
	g.told(w, *last)
	return g.Explain(*last)
}

func (g *Guard) report(c history.Change, seen, current authorship.Text) *Refusal {
	return &Refusal{
		Path: c.Path, Time: c.Time, Code: Code(c.Code), Reason: Reason(c.Reason), Writer: c.Author, Authors: c.Against,
		Diff: authorship.Unified(c.Path, seen, current), Current: c.After, Conflict: c.Conflict,
		Summary: summarize(g.withTasks(c)), Next: g.advise(c),
	}
}

// withTasks adds to each author that a record blames what that is working on.
func (g *Guard) withTasks(c history.Change) history.Change {
	c.Against = slices.Clone(c.Against)
	for i, author := range c.Against {
		actor, _, _ := strings.Cut(author, " ")
		if task := g.task(identity.Actor(actor)); task != "" {
			c.Against[i] = actor + task
		}
	}
	return c
}

// Changes reports what has happened to path since seen, or nil if its bytes are
// the same. If the caller still has the content that it saw, it passes that.
func (g *Guard) Changes(path string, seen Mark, content []byte) (*Refusal, error) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	p, err := g.loadPast(f)
	if err != nil || p.now.SameBytes(seen) {
		return nil, err
	}
	if content != nil {
		p.trail.Know(string(content))
	}
	v := policy.Describe(p, policy.CopyOf(seen, seen.Version.CtimeNs))
	change := history.Change{
		Path: path, Time: time.Now(), After: p.now.State, Code: string(StaleVersion), Reason: string(policy.Changed), Against: v.Against,
	}
	if !p.now.Exists() {
		change.Reason = string(policy.Deleted)
	}
	return g.report(change, v.Base, p.Text()), nil
}

// Trail returns path as it is now, with its history brought up to date.
func (g *Guard) Trail(path string) (*authorship.Trail, error) {
	return g.followingTrail(path, maxRenames)
}

// maxRenames is how far content is followed from folder to folder, which can go in a circle.
const maxRenames = 16

func (g *Guard) followingTrail(path string, renames int) (*authorship.Trail, error) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	p, err := g.loadPast(f)
	if renames > 0 {
		p.trail.Follow = func(path string) *authorship.Trail {
			other, _ := g.followingTrail(path, renames-1) // it then has no content
			return other
		}
	}
	return p.trail, err
}

// loadPast needs f.mu.
func (g *Guard) loadPast(f *file) (*past, error) {
	now, err := g.load(f, int64(g.Config.History.MaxFile))
	p := &past{g: g, f: f, now: now}
	p.openTrail()
	return p, err
}

// Unkept lists files that were changed while too large for their content to be kept.
func (g *Guard) Unkept() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var paths []string
	for path := range g.unkept {
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

func summarize(c history.Change) string {
	if summary, _ := explainGit(c); summary != "" {
		return summary
	}
	authors := cmp.Or(strings.Join(c.Against, ", "), string(identity.User))
	switch Reason(c.Reason) {
	case policy.Deleted:
		return fmt.Sprintf("deleted by %s after it was read", authors)
	case policy.Exists:
		return "the file already exists"
	case policy.Unread:
		return "the writer has not read all of it"
	case ReasonOthersWork:
		return fmt.Sprintf("holds uncommitted work by %s that the writer has not read", authors)
	case policy.Undoes:
		return fmt.Sprintf("the new content would undo a change by %s", authors)
	case policy.Replaces:
		return fmt.Sprintf("the new content would wholly replace uncommitted work by %s", authors)
	case policy.Unmergeable:
		return fmt.Sprintf("changed by %s after it was read, on the same lines", authors)
	case ReasonDisplaced:
		return fmt.Sprintf("replaced by %s while it was being written, so the rest went into the old file", authors)
	case ReasonInterrupted:
		return "the save could not be finished, so the file keeps its old content"
	}
	return fmt.Sprintf("changed by %s after it was read", authors)
}

func (g *Guard) advise(c history.Change) string {
	if _, next := explainGit(c); next != "" {
		return next
	}
	program := identity.Program{Role: g.programs[c.Program]}
	next := "Read the file again, and make the change on top of what is there now."
	switch reason := Reason(c.Reason); {
	case reason == ReasonInterrupted:
		next = "Save again."
	case reason == policy.Deleted:
		if last, _ := history.First(g.History.Records(c.Path)); last.Op == history.MoveOut {
			return "It is now " + identity.Quote(last.Other) + ": make the change there. Write again only if the old name should come back."
		}
		return "Write again only if the file should come back."
	case program.Is(identity.Editor):
		next = "Reload the file in the editor, and make the change again."
	case reason == ReasonDisplaced && c.Conflict != "":
		return "`dshfs resolve FILE` merges the rest in."
	case reason == ReasonOthersWork && c.Actor.IsAgent() && !c.After.Hash.Known():
		return "It is too large to show you. If it must go, ask the user to remove it."
	case (reason == policy.Undoes || reason == policy.Replaces) && c.Actor.IsAgent():
		next = "Read the file again, and keep their change. Only if you mean to take it back, write again now that you have seen it."
	}
	if c.Conflict != "" {
		next += " The refused content is kept: `dshfs resolve FILE` merges it in."
	}
	if !c.Actor.IsAgent() && c.Actor != "" && g.Scope != nil && !program.Is(identity.Unseeing) && Reason(c.Reason) != ReasonInterrupted {
		next += " To overwrite, run `dshfs allow FILE` and save again."
	}
	return next
}
