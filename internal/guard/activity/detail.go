package activity

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// maxListedFiles is how many of a row's files its detail names. A search finds the others.
const maxListedFiles = 200

// Detail is one row in full.
type Detail struct {
	// Detail is set for a row of one file.
	report.Detail
	// Refused is what the writer of a waiting conflict meant to change, as a diff.
	Refused string `json:"refused,omitzero"`
	// Files lists the files of a row that has several, up to maxListedFiles.
	Files  []File  `json:"files,omitempty"`
	Offers []Offer `json:"offers,omitempty"`
	// Problem says why there is no diff.
	Problem string `json:"problem,omitzero"`
}

// File is one of a row's.
type File struct {
	Verb string `json:"verb"`
	Path string `json:"path"`
}

// Offer is a remedy that suits a row.
type Offer struct {
	Label string `json:"label"`
	// Key chooses it in a terminal.
	Key     string         `json:"-"`
	Request remedy.Request `json:"request"`
}

// Inspect returns the row with this key in full. If the filter has a search, only the files that match it count.
func (m *Monitor) Inspect(key string, f Filter) (Detail, error) {
	detail, ref, found := m.outline(key, f)
	if !found {
		return detail, errors.New("that change is no longer in history")
	}
	if ref.Path != "" {
		var err error
		if detail.Detail, err = ask(m, workspace.Inspect, ref); err != nil {
			detail.Problem = err.Error()
		}
	}
	return detail, nil
}

// outline returns the part of a detail that the cache has, which is all but the diff. For a row of one file, ref names
// the change to ask the daemon about.
func (m *Monitor) outline(key string, f Filter) (detail Detail, ref report.ChangeRef, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.cache.conflicts {
		if groupOf(c).key() == key {
			ref = report.ChangeRef{Path: c.Path, Conflict: c.Conflict}
			return Detail{Refused: c.Diff, Offers: resolutions(c)}, ref, true
		}
	}
	for _, g := range slices.Backward(m.cache.groups) {
		if g.key() != key {
			continue
		}
		if part, some := f.narrow(g); some {
			g = part
		}
		files := g.files()
		if len(files) == 1 {
			ref = report.ChangeRef{Path: files[0].Path, ID: files[0].ID}
		} else {
			for _, e := range files[:min(len(files), maxListedFiles)] {
				detail.Files = append(detail.Files, File{verbs[e.Op], e.Path})
			}
		}
		detail.Offers = offers(g, files, f)
		return detail, ref, true
	}
	return detail, ref, false
}

func resolutions(c report.Conflict) (all []Offer) {
	add := func(label, key string, way report.Way) {
		all = append(all, Offer{label, key, remedy.Request{Action: remedy.Resolve, Conflict: c.Conflict, Way: way}})
	}
	if c.Clean {
		add("Merge", "m", report.Merge)
	} else if c.CanMark() {
		add("Merge with markers", "m", report.Markers)
	}
	add("Take", "t", report.Take)
	add("Discard", "x", report.Discard)
	return all
}

// TakeBack offers to take a remedy back.
func TakeBack(applied *report.Remedy) Offer {
	return Offer{"Take back", "r", remedy.Request{Action: remedy.TakeBack, Command: applied.ID}}
}

// offers returns the remedies that suit a row with these files.
func offers(g group, files []*report.Event, f Filter) (all []Offer) {
	if g.remedy != nil {
		if g.remedy.TakenBack {
			return nil
		}
		return []Offer{TakeBack(g.remedy)}
	}
	e := files[0]
	if e.Op != history.Refuse {
		all = append(all, Offer{"Restore", "r", revertRequest(g, files, f)})
	}
	if len(files) == 1 {
		undoFile := remedy.Request{Action: remedy.Undo, Actor: e.Actor, Path: e.Path}
		all = append(all, Offer{"Undo in this file", "f", undoFile})
	}
	undoAll := remedy.Request{Action: remedy.Undo, Actor: e.Actor}
	return append(all, Offer{"Undo " + string(e.Actor) + " everywhere", "u", undoAll})
}

// revertRequest asks to take back a row's changes. A single file is restored even if it has changed since. Of
// several files, or the two names of a rename, those that have changed since are left alone.
func revertRequest(g group, files []*report.Event, f Filter) remedy.Request {
	e, last := files[0], g.events[len(g.events)-1]
	changes := report.Selection{
		Command: e.Command, From: last.First, To: last.ID, Search: f.Search, Later: report.SkipIfLater,
	}
	for _, event := range g.events {
		changes.From = min(changes.From, event.First)
	}
	by := history.Author{Actor: e.Actor, Program: e.Program}
	title := fmt.Sprintf("Restore the %d files that %s changed", len(files), by)
	if len(files) == 1 {
		title = "Restore " + identity.Quote(e.Path) + " to before " + string(e.Actor) + "'s change"
		if e.Other == "" {
			changes.Later = report.ReplaceLater
		}
	}
	return remedy.Request{Action: remedy.Revert, Changes: changes, Title: title}
}
