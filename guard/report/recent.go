package report

import (
	"errors"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// RecentQuery selects the end of the journal.
type RecentQuery struct {
	// After leaves out this change and all before it.
	After history.ID
	// Limit is the most changes to return; 0 is all.
	Limit int
}

// recent returns the latest saves, oldest first, less those that pick declines.
func recent[T any](g *guard.Guard, q RecentQuery, pick func(save) (T, bool)) (picked []T) {
	for s := range saves(g.History.All("")) {
		if s.ID <= q.After || q.Limit > 0 && len(picked) == q.Limit {
			break
		}
		if item, ok := pick(s); ok {
			picked = append(picked, item)
		}
	}
	slices.Reverse(picked)
	return picked
}

// Recent returns the latest saves and refusals, oldest first.
func Recent(g *guard.Guard, q RecentQuery) ([]history.Change, error) {
	return recent(g, q, func(s save) (history.Change, bool) {
		s.Command = commandOf(s.Change)
		return s.Change, s.Op != history.Rmdir
	}), nil
}

// Event is the little that a list needs of a save, a refusal or a folder's removal. It is small enough for a live view
// to hold one for every change in the history.
type Event struct {
	// First and ID are its first record and its last.
	First, ID history.ID
	Time      time.Time
	Actor     identity.Actor
	Op        history.Op
	// Command is the id under which the change is shown and taken back.
	Program, Command, Path, Other, Conflict string
	// Others are those whose change a refused writer had not seen, or whose lines an accepted change removed.
	Others []string
}

// Events is like Recent, but returns events, and includes the removals of folders.
func Events(g *guard.Guard, q RecentQuery) ([]Event, error) {
	return recent(g, q, func(s save) (Event, bool) {
		event := EventOf(s.Change)
		event.First = s.first
		return event, true
	}), nil
}

// EventOf returns the event of one record.
func EventOf(c history.Change) Event {
	return Event{
		First: c.ID, ID: c.ID, Time: c.Time, Actor: c.Actor, Op: c.Op, Program: c.Program, Command: commandOf(c),
		Path: c.Path, Other: c.Other, Conflict: c.Conflict, Others: slices.Concat(c.Against, c.Losers()).Names(),
	}
}

// ChangeRef names one change or refusal.
type ChangeRef struct {
	Path string
	ID   history.ID
	// Conflict, if set, names a refusal by its conflict, which is kept even after the journal has dropped the record.
	Conflict string
}

// Detail is one change in full.
type Detail struct {
	// Diff is the change. For a refusal, it is the change that the writer had not seen.
	Diff string `json:"diff"`
	// Summary says why a save was refused.
	Summary string `json:"summary"`
}

// Inspect returns one change in full. It reads no file that history does not know, since the path comes from a client.
func Inspect(g *guard.Guard, ref ChangeRef) (Detail, error) {
	explain := func(refusal history.Change) Detail {
		explained := g.Explain(refusal)
		return Detail{Diff: explained.Diff, Summary: explained.Summary}
	}
	for refusal := range g.History.Refusals(ref.Path) {
		if refusal.ID == ref.ID || ref.Conflict != "" && refusal.Conflict == ref.Conflict {
			return explain(refusal), nil
		}
	}
	if stored, err := g.History.Conflict(ref.Conflict); ref.Conflict != "" && err == nil {
		return explain(stored.Change), nil
	}
	if _, known := history.First(g.History.Records(ref.Path)); !known {
		return Detail{}, errors.New("history has no change of " + identity.Quote(ref.Path))
	}
	trail, err := g.FileHistory(ref.Path)
	if err != nil {
		return Detail{}, err
	}
	for step := range trail.Steps() {
		if step.ID == ref.ID {
			return Detail{Diff: authorship.Unified(ref.Path, step.Old(), step.New())}, nil
		}
	}
	return Detail{}, errors.New(identity.Quote(ref.Path) + ": that change is no longer in history")
}
