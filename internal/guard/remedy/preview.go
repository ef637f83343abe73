package remedy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// maxDiffs is how many files of a preview have their diff. All are listed.
const maxDiffs = 100

// Preview is a plan as a person is asked about it.
type Preview struct {
	Request Request `json:"request"`
	Title   string  `json:"title"`
	// Digest is the plan's. With it, the request is carried out only as it was shown.
	Digest string `json:"digest"`
	// Items is empty if there is nothing to do, and Nothing then says why.
	Items   []Item `json:"items,omitempty"`
	Nothing string `json:"nothing,omitzero"`
	// LeftAlone has a line for each file that is no part of it, with why.
	LeftAlone []string `json:"leftAlone,omitempty"`
}

// Item is one thing that a remedy would do.
type Item struct {
	Verb string `json:"verb"`
	Name string `json:"name"`
	Diff string `json:"diff,omitzero"`
}

// Preview lists all that a plan would change.
func (s Service) Preview(p *Plan) (Preview, error) {
	files := p.netRepairs()
	diffs, err := workspace.Diffs.Do(s.Workspace, files[:min(len(files), maxDiffs)])
	preview := Preview{Request: p.Request, Title: p.Title, Digest: p.Digest(), LeftAlone: s.describe(p.LeftAlone)}
	if p.Empty() {
		preview.Nothing = p.whyEmpty()
	}
	for i, r := range files {
		item := Item{Verb: "change", Name: s.Name(r.Path)}
		switch {
		case !r.Want.Exists():
			item.Verb = "remove"
		case !r.Current.Exists():
			item.Verb = "create"
		case r.Want.Mode != r.Current.Mode:
			item.Name += fmt.Sprintf(" (mode %04o to %04o)", r.Current.Mode.Perm(), r.Want.Mode.Perm())
		}
		if i < len(diffs) {
			item.Diff = diffs[i]
		}
		preview.Items = append(preview.Items, item)
	}
	add := func(verb, name string) { preview.Items = append(preview.Items, Item{Verb: verb, Name: name}) }
	for _, c := range p.unwritten(p.Settle) {
		add("discard", "the refused content of "+s.Name(c.Path))
	}
	for _, c := range p.Reopen {
		add("reopen", "the conflict of "+s.Name(c.Path))
	}
	if preview.Items == nil {
		for _, folder := range p.Make {
			add("create", s.Name(string(folder.Path))+"/")
		}
		for _, folder := range p.Clear {
			add("remove", s.Name(string(folder.Path))+"/, if it is empty")
		}
	}
	return preview, err
}

// unwritten returns the conflicts whose files the plan leaves as they are.
func (p *Plan) unwritten(conflicts []report.ConflictRef) []report.ConflictRef {
	written := map[string]bool{}
	for _, r := range p.Repairs {
		written[r.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(conflicts), func(c report.ConflictRef) bool { return written[c.Path] })
}

// summary says what a plan has done, with a line for each file.
func (s Service) summary(p *Plan) (lines []string) {
	for _, r := range p.netRepairs() {
		verb := "Restored"
		switch way := p.Request.Way; {
		case p.Request.Action == Undo || p.Request.Changes.Session != "":
			verb = "Undone in"
		case way == report.Take:
			verb = "Replaced"
		case way == report.Markers && hasMarkers(r.Text):
			verb = "Left conflict markers in"
		case way != "":
			verb = "Merged into"
		case !r.Want.Exists():
			verb = "Removed"
		}
		lines = append(lines, verb+" "+s.Name(r.Path))
	}
	for _, c := range p.unwritten(p.Settle) {
		lines = append(lines, "Discarded the refused content of "+s.Name(c.Path))
	}
	for _, c := range p.Reopen {
		lines = append(lines, "Reopened the conflict of "+s.Name(c.Path))
	}
	return lines
}

func hasMarkers(text string) bool { return strings.Contains("\n"+text, "\n<<<<<<< ") }

// whyEmpty tells the user why a plan changes nothing.
func (p *Plan) whyEmpty() string {
	switch {
	case p.Request.Action == Undo:
		return fmt.Sprintf("%s has no uncommitted changes.", p.Request.Actor)
	case p.Request.Action == Recover && p.Reverts == "" && len(p.LeftAlone) == 0:
		return fmt.Sprintf("Nothing to restore: all that %s destroyed is back.", p.By)
	}
	return "There is nothing to change."
}
