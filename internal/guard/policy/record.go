package policy

import (
	"iter"

	"github.com/dshfs/dshfs/identity"
)

// What outlives the daemon.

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
	// Path is empty for the record of when an agent started, which is the time of Seen.
	Path string
	// Opened is the zero Copy if there is only evidence.
	Opened                   Copy
	Gone, Read, Own, Partial bool
	// Seen is where its unseen changes start. If it is not Trusted, it is an agent's first read, which may have been part of a save.
	Seen    Copy
	Trusted bool
}

func (s *State) touch(h *holder, path string) {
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

// Keys returns everything that is known.
func (s *State) Keys() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for h := range s.holders() {
			if h.started != 0 && !yield(Key{h, ""}) {
				return
			}
			for path := range h.observations {
				if !yield(Key{h, path}) {
					return
				}
			}
			for path := range h.evidence {
				if h.observations[path] == nil && !yield(Key{h, path}) {
					return
				}
			}
		}
	}
}

// InScan reports whether k is one of many files that a tool is reading. That is mostly over before it is worth recording.
func (k Key) InScan() bool {
	h := k.holder
	return h.process != nil && len(h.observations) > scannerFiles && !writerOf(h.process).Is(identity.Agent|identity.Editor|identity.Shell)
}

// Record returns false if k is not worth keeping.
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

// A Record is also the event that brings it back. Those of one key must come in the order in which they were made.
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
	// A record may also give evidence to one of an agent's processes. The earliest of those counts.
	if known := agent.evidence[r.Path]; r.Process != nil && known != nil && known.first.At <= r.Seen.At {
		return
	}
	e := evidence{first: r.Seen, reads: []Copy{r.Seen}}
	if r.Trusted {
		e = evidence{first: r.Seen, since: r.Seen, trusted: r.Seen.Exists()}
	}
	e.readUnder, e.reopened = anyTool, true
	s.setEvidence(agent, r.Path, e)
}
