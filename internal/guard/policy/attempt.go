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
	// Append adds to the end, which can lose nothing. It also stands for the rest of a write that was accepted earlier.
	Append
)

// Intent is the condition that a writer puts on its own write.
type Intent struct {
	// Expect is the state that the file must have. The zero State wants there to be no file.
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
	// Time is when the request came, and not when its turn came. Otherwise a wait in the file's queue could make a read
	// for this save look like an independent one.
	Time Time
	// Locked is set if the writer holds a lock on the file.
	Locked bool
	// PutsBack is set for a step by git, if package gitguard will put back whatever that takes from others.
	PutsBack bool
	// Intent is set if the writer states its own condition. That then replaces all the rules.
	Intent *Intent
	// Source is the command that writes into a file which a shell has opened, as make in `make > log`. It is nil until
	// the first write.
	Source *Writer
}

// Decision is what is known of a writer at its attempt. Its methods give the verdicts. It
// refers to nothing in the State that can change, so it can be used while that takes more events.
type Decision struct {
	Attempt
	options Options
	// Tools are the tools that are making the new content without having read the file, nearest first. History stores
	// them, so that the next run of the same tool may replace its output.
	Tools []string

	// allowed is the copy that `dshfs allow` lets this save replace, if any.
	allowed *Copy
	// opened is the observation that counts for the writer, if any.
	opened *observation
	// inherited is set if opened is an ancestor's.
	inherited bool
	// earlier is set if opened is from an earlier `dshfs run` under the same name.
	earlier bool
	// ownPID is the process whose changes count as the writer's own, if the writer is a person's.
	ownPID int
	// refused is set if this process has been refused for the file before, and refusedFor is what the file held then.
	refused    bool
	refusedFor *Content
	// patches is set for a tool that has read the file once, itself, as sed and formatters do.
	patches bool
	// seen is which of the file's changes the writer has seen.
	seen evidence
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
		d.opened = o
		d.inherited = h.process != e.Process && !e.Named
		d.earlier = h.process == nil && !e.Image.Label.Session
		isTool := e.Image.Program.Tool != "" && !e.isRoot() && !s.predatesMount(e.Writer)
		d.patches = isTool && o.own && !d.inherited && !o.reread && !d.refused
	}
	s.findTools(&d)
	if e.Route != Append {
		s.findEvidence(&d)
	}
	if b := s.bufferOf(e.Writer, e.Path); b != nil {
		d.useBuffer(b)
	}
	return d
}

// findEvidence sets what the writer has seen. It discards the reads of the last saveWindow, in the state too, since
// this attempt shows them to be part of a save.
func (s *State) findEvidence(d *Decision) {
	h := s.evidenceHolder(d.Writer, d.Path, d.Time)
	if h == nil {
		return
	}
	d.seen = s.evidenceOf(h, d.Path, d.Time)
	d.seen.reads = nil
	d.exact = h.reports && (d.Image.Program.Tool == "" || d.isRoot())
	if h.evidence[d.Path] != nil {
		s.setEvidence(h, d.Path, d.seen)
	}
	if p := h.pending[d.Path]; d.Time < p.until {
		// The model wrote this before it got the latest output. See AboutToShow.
		p.before.told = d.seen.told
		p.before.reopened = true
		d.seen = p.before
	}
	if h.process != nil {
		d.ownPID = h.process.PID
	} else if d.seen.since.At == 0 {
		// The agent has no read that counts, so it has seen no change since it started.
		d.seen.since.At = h.started
		if first := d.seen.first.At; first != 0 {
			d.seen.since.At = min(h.started, first)
		}
	}
}

// maxTools bounds the tools that one change records.
const maxTools = 4

// findTools sets d.Tools. It goes up from the writer through its ancestors, as from a recipe's `sh -c` to make. It
// stops at whoever typed the command, and at a process that has read the file.
func (s *State) findTools(d *Decision) {
	from := d.Writer
	if d.Source != nil {
		from = *d.Source
	}
	for p := from.Process; p != nil && !from.Named && len(d.Tools) < maxTools; p = p.Parent {
		w := writerOf(p)
		interactive := w.Is(identity.Shell) && !w.Is(identity.Script|identity.Inline)
		if !from.SharesTerminal(w.Image) || interactive || w.Is(identity.Agent|identity.Editor|identity.NonObserving) {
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

// isAgentProgram reports whether the program under `dshfs run` is a harness that the program table lacks, and not a
// tool. It is taken for one if it has read the file, in this run or an earlier one, or if two agents run it at once.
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
		running := other.root != nil && !other.root.Exited()
		if actor != w.Actor() && running && other.root.Image().Program.Tool == w.Image.Program.Tool {
			return true
		}
	}
	return false
}
