package policy

import (
	"maps"
	"slices"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// This file tracks what a harness reports having shown its model. For such an agent the verdict is exact: it may do
// what it likes with a line that it was shown, and nothing with any other line of another's.

// maxShownKeys bounds what is remembered of the parts of one file.
const maxShownKeys = 20_000

// Reporting says that an agent's harness reports all that its model is shown.
type Reporting struct {
	Writer
	Time Time
}

func (e Reporting) apply(s *State) {
	if e.isAgent() {
		s.agent(e.Writer, e.Time).reports = true
	}
}

// ShownLines says that an agent's model has been shown some lines of a copy of a file, and the gaps between them.
type ShownLines struct {
	Writer
	Path string
	File Copy
	Keys []review.Key
}

func (e ShownLines) apply(s *State) {
	if !e.isAgent() {
		return
	}
	now := e.File.At
	agent := s.agent(e.Writer, now)
	known := s.evidenceOf(agent, e.Path, now)
	if known.first.At == 0 {
		known.first = e.File
		known.copies = known.withCopy(e.File)
	}
	if known.since.At == 0 {
		known.since = known.first
		known.trusted = true
	}
	known.reopened = known.reopened || !known.first.SameBytes(e.File)
	earlier := known.shown // stored evidence is never changed, so the map is copied
	known.shown = make(map[review.Key]Time, len(e.Keys))
	if len(earlier)+len(e.Keys) <= maxShownKeys {
		maps.Copy(known.shown, earlier)
	}
	for _, key := range e.Keys {
		known.shown[key] = now
	}
	s.setEvidence(agent, e.Path, known)
}

// AboutToShow comes before the report of an output that the model may not have got yet. One reply can hold two calls,
// of which the first reads a file and the second writes an old copy of it. So the report does not count for a save that
// follows within saveWindow.
type AboutToShow struct {
	Writer
	Path string
	Time Time
}

// pending is what an agent had seen before such a report. It counts for saves before the time until.
type pending struct {
	before evidence
	until  Time
}

func (e AboutToShow) apply(s *State) {
	agent := s.agent(e.Writer, e.Time)
	maps.DeleteFunc(agent.pending, func(_ string, p pending) bool { return p.until <= e.Time })
	p, known := agent.pending[e.Path]
	if !known {
		p.before = s.evidenceOf(agent, e.Path, e.Time)
	}
	agent.pending[e.Path] = pending{p.before, e.Time + saveWindow}
}

// wasShown reports whether the writer's model has been shown a line or a gap since a change made it.
func (d *Decision) wasShown(key review.Key, by history.Change) bool {
	at, shown := d.seen.shown[key]
	return shown && at >= by.Time.UnixNano()
}

// dropsUnshown reports whether a save drops a line of a hunk that the model has not been shown. If the model has been
// shown nothing of the hunk, known is false. For a hunk that only removes lines, what counts is the gap that it left.
func (d *Decision) dropsUnshown(
	h review.Hunk, lines []string, by history.Change, dropped func(string) bool,
) (drops, known bool) {
	if len(d.seen.shown) == 0 {
		return false, false
	}
	added := slices.Clone(lines[h.NewStart:h.NewEnd])
	added = slices.DeleteFunc(added, func(line string) bool { return !review.HasWord(line) })
	if len(added) == 0 {
		return false, d.wasShown(review.GapKey(lines, h.NewStart), by)
	}
	for _, line := range added {
		shown := d.wasShown(review.LineKey(line), by)
		drops = drops || !shown && dropped(line)
		known = known || shown
	}
	return drops, known
}

// Shown says that a harness reports having shown its model this copy of a file, or a part of it.
type Shown struct {
	Writer
	Path    string
	File    Copy
	Partial bool
}

func (e Shown) apply(s *State) {
	h := s.holderOf(e.Writer, e.File.At)
	s.set(h, e.Path, observation{
		Copy: e.File, gone: !e.File.Exists(), read: true, own: true, shown: true, partial: e.Partial,
	})
	if e.isAgent() {
		known := evidence{since: e.File, first: e.File, trusted: true, whole: !e.Partial, readUnder: anyTool}
		s.setEvidence(s.agent(e.Writer, e.File.At), e.Path, known)
	} else {
		s.dropEvidence(h, e.Path)
	}
}
