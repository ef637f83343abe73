package policy

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// This file tracks which changes a writer has seen. The content rule rests on that. Harnesses, tests and linters open
// files all the time, so an open proves nothing about what a model was shown. The table "What counts as seen" in
// docs/guarantees.md lists what does.

const (
	// saveWindow is how close to a save a read must be to count as part of it. Programs read a file just before or
	// after they save it, for a backup, a diff or a local history, and show nobody the text.
	saveWindow = Time(2 * time.Second)
	// maxCopies and maxTold bound evidence.copies and evidence.told.
	maxCopies = 8
	maxTold   = 16
	// anyTool is the evidence.readUnder that matches every program.
	anyTool = "*"
)

// Span is the time in which some changes were made, both ends included.
type Span struct{ From, To Time }

// evidence is what an agent, or a person's program, has seen of one file. For a person's program none is stored while
// it would only repeat the observation. It is never changed once stored.
type evidence struct {
	// since is the copy after which the unseen changes start. For an agent, the zero Copy means the agent's start.
	since Copy
	// first is an agent's first copy.
	first Copy
	// trusted is set once one of an agent's reads has proved not to be part of a save. first then becomes since.
	trusted bool
	// reopened is set if the writer may have another copy than since.
	reopened bool
	// copies are the latest different copies that it has opened.
	copies []Copy
	// readUnder is the Program.Tool of the agent's outermost process when it last opened the file, or anyTool.
	readUnder string
	// reads are those of the last saveWindow. Each becomes evidence unless a save follows in time.
	reads []Copy
	// saved is when it last saved.
	saved Time
	// refused has the changes that it was last refused for, until it has seen them.
	refused Span
	// told has the changes that it has seen after a refusal, in the diff or by reading the file.
	told []Span
	// merged is its last save, if the file got that together with others' changes.
	merged Copy
	// opened is when an agent last opened the file with a program that may have shown it.
	opened Time
	// whole is set if an agent's model was shown all of since.
	whole bool
	// shown has the lines and gaps that the model has been shown besides, with when.
	shown map[review.Key]Time
}

func (s *State) setEvidence(h *holder, path string, e evidence) {
	old := h.evidence[path]
	if h.evidence == nil {
		h.evidence = map[string]*evidence{}
	}
	h.evidence[path] = &e
	if old == nil || old.since != e.since || old.first != e.first || (len(old.reads) == 0) != (len(e.reads) == 0) {
		s.markUnsaved(h, path)
	}
}

func (s *State) dropEvidence(h *holder, path string) {
	if h.evidence[path] != nil {
		delete(h.evidence, path)
		s.markUnsaved(h, path)
	}
}

// evidenceOf returns what h has seen of path by the time now.
func (s *State) evidenceOf(h *holder, path string, now Time) evidence {
	if e := h.evidence[path]; e != nil {
		return e.settled(now, h.actor.IsAgent())
	}
	if o := h.observations[path]; o != nil && !o.blind && !h.actor.IsAgent() {
		e := evidence{since: o.Copy}
		if o.wrote {
			e.saved = o.At
		}
		return e
	}
	if h.process != nil && s.predatesMount(writerOf(h.process)) {
		return evidence{since: Copy{At: s.Mounted}}
	}
	return evidence{}
}

// predatesMount reports whether w may hold a copy that it read before the guard was there, as an editor that was left
// open does. A shell holds no copy for long.
func (s *State) predatesMount(w Writer) bool {
	return w.Process.Started < s.Mounted && !w.Is(identity.Shell|identity.Wrapper)
}

// evidenceHolder returns the holder of w's evidence. It is nil for a person's program that knows nothing of path.
func (s *State) evidenceHolder(w Writer, path string, now Time) *holder {
	if w.isAgent() {
		return s.agent(w, now)
	}
	if _, h := s.lookUp(w, path); h != nil {
		return h
	}
	if s.predatesMount(w) && !w.Is(identity.NonObserving) {
		return s.holderOf(w, now)
	}
	return nil
}

// settled turns into evidence the reads that no save has followed within saveWindow. A person has then seen the copy
// that was read. An agent has only shown that it reads the file, and has seen what it was refused for.
func (e evidence) settled(now Time, agent bool) evidence {
	for len(e.reads) > 0 && now-e.reads[0].At >= saveWindow {
		read := e.reads[0]
		e.reads = e.reads[1:]
		if !agent {
			e = evidence{since: read, reads: e.reads, saved: e.saved, reopened: true, copies: e.copies}
			continue
		}
		if !e.trusted {
			e.since = e.first
			e.trusted = true
		}
		if e.refused.To != 0 && e.refused.To <= read.At {
			e = e.withTold(e.refused)
		}
	}
	return e
}

// withCopy returns e.copies with c among them, in place of any earlier copy of the same bytes.
func (e evidence) withCopy(c Copy) []Copy {
	copies := slices.DeleteFunc(slices.Clone(e.copies), c.SameBytes)
	return append(copies[max(0, len(copies)+1-maxCopies):], c)
}

// mayHold reports whether the writer has lately opened the file in this state. An earlier copy with the same bytes
// does not count: `git stash` brings back the committed text, which the writer may have read before its own edit.
func (e evidence) mayHold(state history.State) bool {
	return slices.ContainsFunc(e.copies, func(c Copy) bool {
		return c.State().SameBytes(state) && c.At >= state.Version.CtimeNs
	})
}

// withTold returns e with the changes of a span seen.
func (e evidence) withTold(span Span) evidence {
	if span.From <= e.refused.From {
		e.refused = Span{}
	}
	if !slices.Contains(e.told, span) {
		e.told = append(slices.Clip(e.told[max(0, len(e.told)+1-maxTold):]), span)
	}
	return e
}

// noteRead updates the evidence for a read. Call it before the read is stored as h's observation.
func (s *State) noteRead(read Read, h *holder) {
	now := read.File.At
	if read.isAgent() {
		if read.mayShow() && (h.reads <= scannerFiles || read.Is(identity.Agent) || read.isRoot()) {
			s.noteAgentsRead(s.agent(read.Writer, now), read)
		}
		return
	}
	e := s.evidenceOf(h, read.Path, now)
	if e.since.At == 0 || e.since.SameBytes(read.File) && h.evidence[read.Path] == nil {
		return
	}
	repeated := len(e.reads) > 0 && e.reads[len(e.reads)-1].SameBytes(read.File)
	// emacs reads a changed file at the next keystroke, and leaves its buffer as it is, so that read shows nothing.
	prefetches := read.Is(identity.Prefetcher) && h.observations[read.Path] != nil
	if !repeated && !prefetches && now-e.saved >= saveWindow {
		e.reads = append(slices.Clip(e.reads), read.File)
	}
	e.reopened = true
	e.copies = e.withCopy(read.File)
	s.setEvidence(h, read.Path, e)
}

func (s *State) noteAgentsRead(agent *holder, read Read) {
	now := read.File.At
	e := s.evidenceOf(agent, read.Path, now)
	if e.first.At == 0 {
		e.first = read.File
	}
	e.readUnder = read.root().Image.Program.Tool
	e.reopened = e.reopened || !e.first.SameBytes(read.File)
	e.copies = e.withCopy(read.File)
	e.opened = now
	// Only two of an agent's reads can become evidence: its first, and its first after a refusal.
	isFirst := !e.trusted && len(e.reads) == 0
	isFirstSinceRefusal := e.refused.To != 0 && (len(e.reads) == 0 || e.reads[len(e.reads)-1].At < e.refused.To)
	if (isFirst || isFirstSinceRefusal) && now-e.saved >= saveWindow {
		e.reads = append(slices.Clip(e.reads), read.File)
	}
	s.setEvidence(agent, read.Path, e)
}

// noteSave updates the evidence for a save. Call it before the save is stored as h's observation. known is the
// observation that the save rested on, if any, and holder is who had that.
func (s *State) noteSave(save Saved, h *holder, known *observation, holder *holder) {
	now := save.After.At
	switch {
	case save.isAgent():
		// A patch keeps lines that its model has never seen, so an agent's save is no evidence.
		agent := s.agent(save.Writer, now)
		writesInBulk := len(h.observations) >= scannerFiles && !save.Is(identity.Agent)
		if agent.evidence[save.Path] == nil && (writesInBulk || !save.After.Exists()) {
			return
		}
		e := s.evidenceOf(agent, save.Path, now)
		if e.first.At == 0 && !save.Part {
			e.first = save.After
		}
		if !save.Part {
			e.reads = nil
			e.saved = now
			e.reopened = true
		}
		s.setEvidence(agent, save.Path, e)
	case save.Combined:
		// The writer has still not seen what the merge brought in.
		e := evidence{since: save.Before}
		if known != nil {
			e = s.evidenceOf(holder, save.Path, now)
		}
		e.reads = nil
		e.saved = now
		e.merged = save.After
		s.setEvidence(h, save.Path, e)
	case !save.After.Exists() && known != nil && holder == h:
		// The removal may be the first half of a save, and the creation that follows is judged by this evidence.
		s.setEvidence(h, save.Path, s.evidenceOf(h, save.Path, now))
	case !save.Part && !save.After.SameBytes(save.Before):
		s.dropEvidence(h, save.Path)
	}
}

// noteChild updates the evidence of a person's program for what its child has read or saved. Call it before that
// becomes the program's observation. A shell has seen what its child read, since it printed that or has it in a
// variable. An editor's buffer is no newer for what its linter has read, so the editor's evidence stays as it was.
func (s *State) noteChild(h *holder, path string, child observation) {
	if h.process == nil || h.actor.IsAgent() {
		return
	}
	parent := writerOf(h.process)
	if child.wrote && !parent.Is(identity.Editor) || child.shown && passesReadsOn(parent) {
		s.dropEvidence(h, path)
	} else if e := s.evidenceOf(h, path, child.At); e.since.At != 0 {
		s.setEvidence(h, path, e)
	}
}
