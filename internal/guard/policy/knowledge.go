package policy

import (
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// This file exports an agent's evidence for package hook, and takes it back in.

// Knowledge is what an agent has seen, in a form that can be stored. Without a mount each hook is a process of its own,
// and has to load what the earlier ones have learned.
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
	// Before, if set, counts instead for a save before the time Until. See AboutToShow.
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
		since: since, first: since, trusted: k.SinceAt != 0, reopened: true, readUnder: anyTool,
		whole: k.Whole, shown: k.Shown, told: k.Told,
	}
}

// Knowledge returns an agent's evidence, to be stored.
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

// FileRead says how recently, and how fully, an agent has read a file.
type FileRead struct {
	// Opened is when a program of the agent's that may have shown the file last opened it.
	Opened Time
	// Whole is the last copy that its model was shown in full, if any.
	Whole Copy
}

// FilesRead returns the files that an agent has read.
func (s *State) FilesRead(actor identity.Actor) map[string]FileRead {
	files := map[string]FileRead{}
	if agent := s.agents[actor]; agent != nil {
		for path, e := range agent.evidence {
			known := FileRead{Opened: e.opened}
			if e.whole {
				known.Whole = e.since
			}
			files[path] = known
		}
	}
	return files
}
