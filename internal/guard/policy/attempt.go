package policy

import (
	"slices"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Route is how a writer means to change a file.
type Route uint8

const (
	// Replace brings a whole new content, which can be judged before anybody sees it.
	Replace Route = iota
	// Overwrite changes the bytes where they are.
	Overwrite
	// Remove takes the file from its path.
	Remove
	// Append can lose nothing. It is also more of a write that was accepted earlier.
	Append
)

// Intent is the condition that a writer puts on its own write.
type Intent struct {
	Expect history.State
	// Unconditional replaces whatever is there.
	Unconditional bool
	// Unread says that the writer knows the file only in part.
	Unread bool
}

// Attempt says that a writer is about to change a file.
type Attempt struct {
	Writer
	Path  string
	Route Route
	// Time is when the request came. Time spent in a queue is not time spent reading.
	Time Time
	// Locked is set if the writer holds a lock on the file.
	Locked bool
	// Kept is set for a step by git, if whatever it takes from others is put back when its command ends.
	Kept   bool
	Intent *Intent
	// Source is who writes the bytes into a file that a shell has opened, once that is known.
	Source *Writer
}

// Decision is what is known of a writer at its attempt. Its methods give the verdicts. It
// refers to nothing in the State that can change, so it can be used while that takes more events.
type Decision struct {
	Attempt
	options Options
	// Tools are those that are making the new content without having read the file, nearest first.
	Tools []string

	allowed *Copy
	opened  *observation
	// inherited is set if opened is an ancestor's, and earlier if it is from an earlier run under the same name.
	inherited, earlier bool
	// ownPID is the process of a person's whose changes are the writer's own.
	ownPID int
	// refusedFor is the content for which this process was last refused, if refused is set.
	refused    bool
	refusedFor *Content
	// patches is set for a tool that has read the file once, itself, as sed and formatters do.
	patches bool
	seen    evidence
	// exact is set if the new content comes from a model, and its harness reports all that it is shown.
	exact bool
}

func (e Attempt) apply(s *State) { e.decide(s) }

func (e Attempt) decide(s *State) Decision {
	d := Decision{Attempt: e, options: s.Options, ownPID: e.Process.PID}
	if e.Intent != nil {
		return d
	}
	if allowed, ok := s.allowed[e.Path]; ok {
		d.allowed = &allowed
	}
	if own := s.processes[e.Process]; own != nil {
		d.refusedFor, d.refused = own.refused[e.Path]
	}
	if o, h := s.lookUp(e.Writer, e.Path); o != nil {
		d.opened, d.inherited, d.earlier = o, h.process != e.Process && !e.Named, h.process == nil && !e.Image.Label.Session
		isTool := e.Image.Program.Tool != "" && !e.isRoot() && !s.predatesMount(e.Writer)
		d.patches = isTool && o.own && !d.inherited && !o.reread && !d.refused
	}
	s.findTools(&d)
	if e.Route != Append {
		s.findEvidence(&d)
	}
	if b := s.bufferOf(e.Writer, e.Path); b != nil {
		d.restOn(b)
	}
	return d
}

// findEvidence also voids the reads just before the attempt: they are part of it.
func (s *State) findEvidence(d *Decision) {
	h := s.witness(d.Writer, d.Path, d.Time)
	if h == nil {
		return
	}
	d.seen = s.evidenceOf(h, d.Path, d.Time)
	d.seen.reads, d.exact = nil, h.reports && (d.Image.Program.Tool == "" || d.isRoot())
	if h.evidence[d.Path] != nil {
		s.setEvidence(h, d.Path, d.seen)
	}
	if p := h.pending[d.Path]; d.Time < p.until {
		p.before.told, p.before.reopened = d.seen.told, true
		d.seen = p.before
	}
	if h.process != nil {
		d.ownPID = h.process.PID
	} else if d.seen.since.At == 0 {
		d.seen.since.At = h.started
		if first := d.seen.first.At; first != 0 {
			d.seen.since.At = min(h.started, first)
		}
	}
}

const maxTools = 4

// findTools goes up from the writer, as from `sh -c` to make, as far as its command goes and has not read the file.
func (s *State) findTools(d *Decision) {
	from := d.Writer
	if d.Source != nil {
		from = *d.Source
	}
	for p := from.Process; p != nil && !from.Named && len(d.Tools) < maxTools; p = p.Parent {
		w := writerOf(p)
		interactive := w.Is(identity.Shell) && !w.Is(identity.Script|identity.Inline)
		if !from.SharesTerminal(w.Image) || interactive || w.Is(identity.Agent|identity.Editor|identity.Unseeing) {
			return
		}
		if h := s.processes[p]; h != nil && h.observations[d.Path] != nil && h.observations[d.Path].read {
			return
		}
		if tool := w.Image.Program.Tool; tool != "" && !slices.Contains(d.Tools, tool) && !s.isAgentProgram(w, d.Path) {
			d.Tools = append(d.Tools, tool)
		}
	}
}

// isAgentProgram tells an agent that is not in the table from a tool under `dshfs run`:
// it has read the file, in this run or an earlier one, or two agents run it at once.
func (s *State) isAgentProgram(w Writer, path string) bool {
	if !w.isRoot() || w.Is(identity.Scanner) {
		return false
	}
	if agent := s.agents[w.Actor()]; agent != nil && agent.evidence[path] != nil {
		if under := agent.evidence[path].readUnder; under == anyTool || under == w.Image.Program.Tool {
			return true
		}
	}
	for actor, other := range s.agents {
		if actor != w.Actor() && other.root != nil && !other.root.Exited() && other.root.Image().Program.Tool == w.Image.Program.Tool {
			return true
		}
	}
	return false
}
