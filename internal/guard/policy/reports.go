package policy

import (
	"maps"
	"slices"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// What a harness reports having shown its model. For such an agent the verdict is exact:
// it may do what it likes with a line that it was shown, and nothing with any other.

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

// ShownLines says that an agent's model has been shown these lines and gaps of a copy of a file.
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
		known.first, known.copies = e.File, known.withCopy(e.File)
	}
	if known.since.At == 0 {
		known.since, known.trusted = known.first, true
	}
	earlier := known.shown
	known.shown, known.reopened = make(map[review.Key]Time, len(e.Keys)), known.reopened || !known.first.SameBytes(e.File)
	if len(earlier)+len(e.Keys) <= maxShownKeys {
		maps.Copy(known.shown, earlier)
	}
	for _, key := range e.Keys {
		known.shown[key] = now
	}
	s.setEvidence(agent, e.Path, known)
}

// AboutToShow comes before a report of an output that the model may not have got yet. One reply can read a
// file and write an old copy of it. So, like any read, this one is part of a save that follows within saveWindow.
type AboutToShow struct {
	Writer
	Path string
	Time Time
}

// pending is what an agent had seen before such a report, which holds until a time.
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

// dropsUnshown judges a hunk of which the model may have been shown some lines. If it was shown none, known is false.
func (d *Decision) dropsUnshown(h review.Hunk, lines []string, by history.Change, dropped func(string) bool) (drops, known bool) {
	if len(d.seen.shown) == 0 {
		return false, false
	}
	added := slices.DeleteFunc(slices.Clone(lines[h.NewStart:h.NewEnd]), func(line string) bool { return !review.HasWord(line) })
	if len(added) == 0 {
		return false, d.wasShown(review.GapKey(lines, h.NewStart), by)
	}
	for _, line := range added {
		shown := d.wasShown(review.LineKey(line), by)
		drops, known = drops || !shown && dropped(line), known || shown
	}
	return drops, known
}

// Knowledge is what an agent has seen, in a form that can be stored: without a mount, each hook is a process of its own.
type Knowledge struct {
	Started Time
	Reports bool
	Files   map[string]FileKnowledge
}

// FileKnowledge is what an agent has seen of one file.
type FileKnowledge struct {
	// Since is where its unseen changes start, and Whole is set if it was shown all of that.
	Since   history.State
	SinceAt Time
	Whole   bool
	Shown   map[review.Key]Time
	Told    []Span
	// Before is what counts for a save until the time Until, if that is set.
	Before *FileKnowledge
	Until  Time
}

func (e evidence) knowledge() FileKnowledge {
	known := FileKnowledge{Whole: e.whole, Shown: e.shown, Told: e.told}
	if e.trusted {
		known.Since, known.SinceAt = e.since.State(), e.since.At
	}
	return known
}

func (k FileKnowledge) evidence() evidence {
	since := CopyOf(k.Since, k.SinceAt)
	return evidence{
		since: since, first: since, trusted: k.SinceAt != 0, reopened: true, readUnder: anyTool, whole: k.Whole, shown: k.Shown, told: k.Told,
	}
}

// Knowledge returns what an agent has seen by evidence.
func (s *State) Knowledge(actor identity.Actor) Knowledge {
	agent := s.namedAgent(actor)
	k := Knowledge{Started: agent.started, Reports: agent.reports, Files: map[string]FileKnowledge{}}
	for path, e := range agent.evidence {
		known := e.knowledge()
		if p, waits := agent.pending[path]; waits {
			known.Before, known.Until = new(p.before.knowledge()), p.until
		}
		k.Files[path] = known
	}
	return k
}

// Recalled gives an agent its stored Knowledge, except of files that it has been shown since.
type Recalled struct {
	Actor identity.Actor
	Knowledge
}

func (e Recalled) apply(s *State) {
	agent := s.namedAgent(e.Actor)
	agent.reports = agent.reports || e.Reports
	if e.Started != 0 && (agent.started == 0 || e.Started < agent.started) {
		agent.started = e.Started
	}
	for path, known := range e.Files {
		if held := agent.evidence[path]; held != nil && held.since.At > known.SinceAt {
			continue
		}
		s.setEvidence(agent, path, known.evidence())
		if known.Before != nil {
			agent.pending[path] = pending{known.Before.evidence(), known.Until}
		}
	}
}

// Acquaintance is how far an agent knows a file.
type Acquaintance struct {
	// Opened is when a program of the agent's that may have shown the file last opened it.
	Opened Time
	// Whole is the last copy that its model was shown in full, if any.
	Whole Copy
}

// Acquaintances returns the files that an agent has read.
func (s *State) Acquaintances(actor identity.Actor) map[string]Acquaintance {
	files := map[string]Acquaintance{}
	if agent := s.agents[actor]; agent != nil {
		for path, e := range agent.evidence {
			known := Acquaintance{Opened: e.opened}
			if e.whole {
				known.Whole = e.since
			}
			files[path] = known
		}
	}
	return files
}
