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
	// Files are the first of a row that has several.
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

// Inspect returns the row with this key in full, as far as the filter has it.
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

// outline is all of a detail that the ledger has. ref is set for a row of one file.
func (m *Monitor) outline(key string, f Filter) (detail Detail, ref report.ChangeRef, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.ledger.conflicts {
		if groupOf(c).key() == key {
			return Detail{Refused: c.Diff, Offers: resolutions(c)}, report.ChangeRef{Path: c.Path, Conflict: c.Conflict}, true
		}
	}
	for _, g := range slices.Backward(m.ledger.groups) {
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

func offers(g group, files []*report.Event, f Filter) (all []Offer) {
	if g.remedy != nil && g.remedy.TakenBack {
		return nil
	} else if g.remedy != nil {
		return []Offer{TakeBack(g.remedy)}
	}
	e := files[0]
	if e.Op != history.Refuse {
		last := g.events[len(g.events)-1]
		changes := report.Selection{Command: e.Command, From: last.First, To: last.ID, Search: f.Search, Later: report.SkipIfLater}
		for _, e := range g.events {
			changes.From = min(changes.From, e.First)
		}
		by := history.Author{Actor: e.Actor, Program: e.Program}
		title := fmt.Sprintf("Restore the %d files that %s changed", len(files), by)
		if len(files) == 1 {
			title = "Restore " + identity.Quote(e.Path) + " to before " + string(e.Actor) + "'s change"
		}
		if len(files) == 1 && e.Other == "" {
			changes.Later = report.ReplaceLater
		}
		all = append(all, Offer{"Restore", "r", remedy.Request{Action: remedy.Revert, Changes: changes, Title: title}})
	}
	if len(files) == 1 {
		all = append(all, Offer{"Undo in this file", "f", remedy.Request{Action: remedy.Undo, Actor: e.Actor, Path: e.Path}})
	}
	return append(all, Offer{"Undo " + string(e.Actor) + " everywhere", "u", remedy.Request{Action: remedy.Undo, Actor: e.Actor}})
}
