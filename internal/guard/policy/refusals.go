package policy

import "github.com/dshfs/dshfs/identity"

// This file tracks what a writer learns from a refusal.

// Refused says that a writer was refused. File is the file as it was then.
type Refused struct {
	Writer
	Path    string
	File    Copy
	Verdict Verdict
	// Final is false while the kernel may repeat the call by itself, as it does once after ESTALE. A rule that refuses
	// only once must not count the first of those two, which the program never sees.
	Final bool
}

func (e Refused) apply(s *State) {
	now := e.File.At
	if h := s.evidenceHolder(e.Writer, e.Path, now); h != nil && e.isAgent() {
		known := s.evidenceOf(h, e.Path, now)
		known.refused = Span{e.Verdict.Since, now}
		s.setEvidence(h, e.Path, known)
	}
	if !e.Final {
		return
	}
	if o, h := s.lookUp(e.Writer, e.Path); o != nil && e.Verdict.Reason == Deleted {
		told := *o
		told.gone = true // the writer now knows of the removal, so its next try passes
		told.At = now
		s.set(h, e.Path, told)
	}
	h := s.holderOf(e.Writer, now)
	if h.refused == nil {
		h.refused = map[string]*Content{}
	}
	h.refused[e.Path] = e.File.Content
	s.handUpIfExited(h)
}

// Told says that a writer who was refused has got the diff of the changes of a span.
type Told struct {
	Writer
	Path string
	Span Span
	Time Time
}

func (e Told) apply(s *State) {
	// The process that asks is `dshfs why`, whose program observes nothing. Dropping the program makes the look-up go
	// on to its ancestors, where the writer that was refused is.
	asker := e.Writer
	asker.Image = &identity.Image{Actor: e.Actor(), Label: e.Image.Label, Session: e.Image.Session}
	if h := s.evidenceHolder(asker, e.Path, e.Time); h != nil {
		s.setEvidence(h, e.Path, s.evidenceOf(h, e.Path, e.Time).withTold(e.Span))
	}
}
