package guard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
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
	trail := &credit.Trail{Store: g.History}
	return g.report(refusal, trail.Load(refusal.Before), trail.Load(refusal.After))
}

// Why explains the last refusal of path, or of any file if it is empty. An
// agent is told of its own, if it has had one. The result is nil if there is none.
func (g *Guard) Why(asker identity.Actor, path string) *Refusal {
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
		if looked++; refusal.Actor == asker || !asker.IsAgent() || looked == maxUnseen {
			break
		}
	}
	if last == nil {
		return nil
	}
	return g.Explain(*last)
}

func (g *Guard) report(c history.Change, seen, current credit.Text) *Refusal {
	return &Refusal{
		Path: c.Path, Time: c.Time, Code: Code(c.Code), Reason: Reason(c.Reason), Writer: c.Author, Authors: c.Against,
		Diff: credit.Unified(c.Path, seen, current), Current: c.After, Conflict: c.Conflict,
		Summary: summarize(c), Next: g.advise(c),
	}
}

// Changes reports what has happened to path since seen, or nil if its bytes are
// the same. If the caller still has the content that it saw, it passes that.
func (g *Guard) Changes(path string, seen Mark, content []byte) (*Refusal, error) {
	trail, err := g.Trail(path)
	if err != nil || trail.State.SameBytes(seen) {
		return nil, err
	}
	if content != nil {
		trail.Know(string(content))
	}
	change := history.Change{
		Path: path, Time: time.Now(), After: trail.State, Code: string(StaleVersion), Reason: string(ReasonChanged),
		Against: authorsSince(trail, sight{revisionOf(seen.Hash), seen.Version, seen.Version.CtimeNs}),
	}
	if !trail.State.Exists() {
		change.Reason = string(ReasonDeleted)
	}
	return g.report(change, g.findText(trail, seen), trail.Now), nil
}

// Trail returns path as it is now, with its history brought up to date.
func (g *Guard) Trail(path string) (*credit.Trail, error) { return g.followingTrail(path, maxRenames) }

// maxRenames is how far content is followed from folder to folder, which can go in a circle.
const maxRenames = 16

func (g *Guard) followingTrail(path string, renames int) (*credit.Trail, error) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	now, err := g.load(f, int64(g.Config.History.MaxFile))
	trail := g.trail(path, now)
	if renames > 0 {
		trail.Follow = func(path string) *credit.Trail {
			other, _ := g.followingTrail(path, renames-1) // it then has no content
			return other
		}
	}
	return trail, err
}

// Allow lets the next save replace what path holds now, whoever makes it.
func (g *Guard) Allow(path string) error {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if _, err := g.load(f, int64(g.Config.History.MaxFile)); err != nil {
		return err
	}
	if f.allowed = f.rev; f.rev == nil {
		f.allowed = absent
	}
	return nil
}

// absent stands in file.allowed for a missing file.
var absent = &revision{}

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
	authors := joinAuthors(c.Against)
	switch Reason(c.Reason) {
	case ReasonDeleted:
		return fmt.Sprintf("deleted by %s after it was read", authors)
	case ReasonExists:
		return "the file already exists"
	case ReasonUnread:
		return "strict mode lets no file be overwritten unread"
	case ReasonOthersWork:
		return fmt.Sprintf("holds uncommitted work by %s that the writer has not read", authors)
	case ReasonUndoes:
		return fmt.Sprintf("the new content would undo a change by %s", authors)
	case ReasonReplaces:
		return fmt.Sprintf("the new content would wholly replace uncommitted work by %s", authors)
	case ReasonUnmergeable:
		return fmt.Sprintf("changed by %s after it was read, on the same lines", authors)
	case ReasonInterrupted:
		return "the save could not be finished, so the file keeps its old content"
	}
	return fmt.Sprintf("changed by %s after it was read", authors)
}

func (g *Guard) advise(c history.Change) string {
	program := identity.Program{Role: g.programs[c.Program]}
	next := "Read the file again, and make the change on top of what is there now."
	switch reason := Reason(c.Reason); {
	case reason == ReasonInterrupted:
		next = "Save again."
	case reason == ReasonDeleted:
		return "Write again only if the file should come back."
	case c.Restores && reason == ReasonOthersWork:
		return "Leave this file out of the command, or have its author commit first. " +
			"`dshfs undo --by " + string(c.Actor) + "` takes back only your own lines."
	case program.Is(identity.Editor):
		next = "Reload the file in the editor, and make the change again."
	case reason == ReasonUndoes || reason == ReasonReplaces:
		next = "Read the file again, and keep their lines. To remove them on purpose, read the file and wait 2 seconds."
	}
	if c.Conflict != "" {
		next += " The refused content is kept: `dshfs resolve FILE` merges it in."
	}
	if !c.Actor.IsAgent() && c.Actor != "" && g.Scope != nil && !program.Is(identity.Unseeing) && Reason(c.Reason) != ReasonInterrupted {
		next += " To overwrite, run `dshfs allow FILE` and save again."
	}
	return next
}
