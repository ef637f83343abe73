package policy

import (
	"iter"

	"github.com/dshfs/dshfs/identity"
)

// This file turns the state into records and back. The guard logs them, so that observations outlive the daemon.

// Key names what one process or agent knows of one file.
type Key struct {
	holder *holder
	path   string
}

// Record is what one process or agent knows of one file.
type Record struct {
	// Process is nil for an agent.
	Process *identity.Process
	Actor   identity.Actor
	// Path is empty in the record of when an agent started. That time is Seen.At.
	Path string
	// Opened and the four flags are the observation. Opened is the zero Copy if there is only evidence.
	Opened                   Copy
	Gone, Read, Own, Partial bool
	// Seen is the copy after which the unseen changes start. If it is not Trusted, it is an agent's first read, which
	// may have been part of a save.
	Seen    Copy
	Trusted bool
}

// markUnsaved notes that the record of what h knows of path has to be stored again.
func (s *State) markUnsaved(h *holder, path string) {
	key := Key{h, path}
	if last := len(s.unsaved) - 1; last < 0 || s.unsaved[last] != key {
		s.unsaved = append(s.unsaved, key)
	}
}

// Unsaved returns what has changed since the last call. It is valid until the next Step.
func (s *State) Unsaved() []Key {
	keys := s.unsaved
	s.unsaved = keys[:0]
	return keys
}

// Keys yields the key of every record.
func (s *State) Keys() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for h := range s.holders() {
			if h.started != 0 {
				if !yield(Key{h, ""}) {
					return
				}
			}
			for path := range h.observations {
				if !yield(Key{h, path}) {
					return
				}
			}
			for path := range h.evidence {
				if h.observations[path] != nil {
					continue
				}
				if !yield(Key{h, path}) {
					return
				}
			}
		}
	}
}

// InScan reports whether k is one of many files that a tool is reading. Storing it can wait, since such a tool has
// mostly exited a moment later.
func (k Key) InScan() bool {
	h := k.holder
	if h.process == nil || len(h.observations) <= scannerFiles {
		return false
	}
	return !writerOf(h.process).Is(identity.Agent | identity.Editor | identity.Shell)
}

// Record returns the record that k names, and false if that is not worth keeping.
func (k Key) Record() (Record, bool) {
	h := k.holder
	if h.process != nil && (h.process.Exited() || writerOf(h.process).Is(identity.Scanner)) {
		return Record{}, false
	}
	r := Record{Process: h.process, Actor: h.actor, Path: k.path}
	if o := h.observations[k.path]; o != nil && !o.blind {
		r.Opened, r.Gone, r.Read, r.Own, r.Partial = o.Copy, o.gone, o.read, o.own, o.partial
	}
	switch e := h.evidence[k.path]; {
	case k.path == "":
		r.Seen.At = h.started
	case e == nil && !h.actor.IsAgent():
		r.Seen, r.Trusted = r.Opened, true
	case e == nil:
	case e.trusted || !h.actor.IsAgent():
		r.Seen, r.Trusted = e.since, true
	case len(e.reads) > 0:
		r.Seen = e.first
	default:
		r.Seen, r.Trusted = Copy{At: min(h.started, e.first.At)}, true
	}
	return r, r.Opened.At != 0 || r.Seen.At != 0
}

// apply restores a record: it is also an Event. The records of one key must come in the order in which they were made.
func (r Record) apply(s *State) {
	var h *holder
	if r.Process == nil {
		h = s.namedAgent(r.Actor)
	} else {
		h = s.holderOf(writerOf(r.Process), 0)
	}
	if r.Opened.At != 0 {
		h.observations[r.Path] = &observation{
			Copy: r.Opened, gone: r.Gone, read: r.Read, own: r.Own, shown: r.Read, partial: r.Partial, reread: true,
		}
	}
	switch {
	case r.Seen.At == 0:
	case r.Path == "":
		h.started, h.used = r.Seen.At, r.Seen.At
	case !h.actor.IsAgent():
		s.setEvidence(h, r.Path, evidence{since: r.Seen, reopened: true})
	default:
		s.recallAgent(r, s.namedAgent(h.actor))
	}
	s.handUpIfExited(h)
}

func (s *State) recallAgent(r Record, agent *holder) {
	// Several of an agent's processes may have a record of one file. The earliest counts.
	if known := agent.evidence[r.Path]; r.Process != nil && known != nil && known.first.At <= r.Seen.At {
		return
	}
	e := evidence{first: r.Seen, reads: []Copy{r.Seen}}
	if r.Trusted {
		e = evidence{first: r.Seen, since: r.Seen, trusted: r.Seen.Exists()}
	}
	e.readUnder = anyTool
	e.reopened = true
	s.setEvidence(agent, r.Path, e)
}
