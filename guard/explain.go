package guard

import (
	"cmp"
	"fmt"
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
	// Writer is who was refused, and Against are those who made the change.
	Writer  history.Author
	Against history.Parties
	// Authors is Against as people read it, such as "api (sed)".
	Authors []string
	// Diff leads from what the writer had seen to Current.
	Diff    string
	Current Mark
	// Conflict is the id of the refused content, if that was kept.
	Conflict string
	Summary  string
	// Next is the next step. Its commands name the file as FILE.
	Next string
	// Crowded is set if the diffs of the other refusals in the same notice leave no room for this one's.
	Crowded bool
}

// Advice returns Next with FILE replaced by file, quoted for a shell if need be.
func (r *Refusal) Advice(file string) string {
	if strings.ContainsAny(file, " '$`*?[]{}()<>|&;#~!") && !strings.HasPrefix(file, `"`) {
		file = "'" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	}
	return strings.ReplaceAll(r.Next, " FILE`", " "+file+"`")
}

// Explain turns the journal's record of a refusal into a Refusal.
func (g *Guard) Explain(refusal history.Change) *Refusal {
	trail := &authorship.Trail{Store: g.History}
	return g.newRefusal(refusal, trail.Load(refusal.Before), trail.Load(refusal.After))
}

// Why explains the last refusal of path, or of any file if path is empty. An agent gets its own last refusal, if it
// has had one lately. The result is nil if there is none.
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
	g.noteDiffShown(w, *last)
	return g.Explain(*last)
}

// newRefusal words a record, with the diff from seen to current.
func (g *Guard) newRefusal(c history.Change, seen, current authorship.Text) *Refusal {
	return &Refusal{
		Path: c.Path, Time: c.Time, Code: Code(c.Code), Reason: Reason(c.Reason),
		Writer: c.Author, Against: c.Against, Authors: c.Against.Names(),
		Diff: authorship.Unified(c.Path, seen, current), Current: c.After, Conflict: c.Conflict,
		Summary: summarize(c, g.describeParties(c.Against)), Next: g.advise(c),
	}
}

// describeParties lists them, each with what it is working on where that is known, and else with its program.
func (g *Guard) describeParties(parties history.Parties) string {
	names := parties.Names()
	for i, party := range parties {
		if task := g.workingOn(party.Actor); task != "" {
			names[i] = string(party.Actor) + task
		}
	}
	return strings.Join(names, ", ")
}

// summarize says in one clause why a write was refused. authors describes c.Against.
func summarize(c history.Change, authors string) string {
	if summary, _ := explainGit(c, authors); summary != "" {
		return summary
	}
	authors = cmp.Or(authors, string(identity.User))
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

// advise says what the refused writer should do next.
func (g *Guard) advise(c history.Change) string {
	if _, next := explainGit(c, c.Against.Joined()); next != "" {
		return next
	}
	program := identity.Program{Role: g.programs[c.Program]}
	reason := Reason(c.Reason)
	next := "Read the file again, and make the change on top of what is there now."
	switch {
	case reason == ReasonInterrupted:
		next = "Save again."
	case reason == policy.Deleted:
		if last, _ := history.First(g.History.Records(c.Path)); last.Op == history.MoveOut {
			return "It is now " + identity.Quote(last.Other) + ": make the change there. " +
				"Write again only if the old name should come back."
		}
		return "Write again only if the file should come back."
	case program.Is(identity.Editor):
		next = "Reload the file in the editor, and make the change again."
	case reason == ReasonDisplaced && c.Conflict != "":
		return "`dshfs resolve FILE` merges the rest in."
	case reason == ReasonOthersWork && c.Actor.IsAgent() && !c.After.Hash.Known():
		return "It is too large to show you. If it must go, ask the user to remove it."
	case (reason == policy.Undoes || reason == policy.Replaces) && c.Actor.IsAgent():
		next = "Read the file again, and keep their change. " +
			"Only if you mean to take it back, write again now that you have seen it."
	}
	if c.Conflict != "" {
		next += " The refused content is kept: `dshfs resolve FILE` merges it in."
	}
	isPerson := !c.Actor.IsAgent() && c.Actor != ""
	allowHelps := g.Scope != nil && !program.Is(identity.NonObserving) && reason != ReasonInterrupted
	if isPerson && allowHelps {
		next += " To overwrite, run `dshfs allow FILE` and save again."
	}
	return next
}
