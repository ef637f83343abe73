package policy

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// Which of others' changes a writer has seen. The content rule rests on this. An open proves
// nothing about what a model was shown, so a change becomes seen by evidence alone.

const (
	// saveWindow is how near to a save a read is part of it: for a backup, a diff or a local history.
	saveWindow = Time(2 * time.Second)
	maxCopies  = 8
	maxTold    = 16
	anyTool    = "*"
)

// Span is the time in which some changes were made, both ends included.
type Span struct{ From, To Time }

// evidence is what an agent, or a person's program, has seen of one file. Such a program has
// none while that is just the copy that it has opened. It is never changed once stored.
type evidence struct {
	// since is where its unseen changes start. For an agent the zero Copy stands for its own start.
	since Copy
	// first is an agent's first copy. It becomes since once any read has proved to be no part of a save.
	first   Copy
	trusted bool
	// reopened is set if it has had another copy than since.
	reopened bool
	// copies are the latest that it has opened.
	copies []Copy
	// readUnder is the tool that the agent's outermost process was when it last opened the file, or anyTool.
	readUnder string
	// reads may yet prove to be part of a save.
	reads []Copy
	// saved is when it last saved.
	saved Time
	// refused is what it was last refused for, and told what it has been shown after a refusal.
	refused Span
	told    []Span
	// merged is its last save, if the file got that together with others' changes.
	merged Copy
	// opened is when an agent last opened the file with a program that may have shown it.
	opened Time
	// whole is set if an agent's model was shown all of since. shown has the parts that it has been shown besides.
	whole bool
	shown map[review.Key]Time
}

func (s *State) setEvidence(h *holder, path string, e evidence) {
	old := h.evidence[path]
	if h.evidence == nil {
		h.evidence = map[string]*evidence{}
	}
	h.evidence[path] = &e
	if old == nil || old.since != e.since || old.first != e.first || len(old.reads) > 0 != (len(e.reads) > 0) {
		s.touch(h, path)
	}
}

func (s *State) dropEvidence(h *holder, path string) {
	if h.evidence[path] != nil {
		delete(h.evidence, path)
		s.touch(h, path)
	}
}

// evidenceOf returns what h has seen of path, taking in the reads that no save has followed by now.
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

// predatesMount reports whether w may hold a copy that it read before the guard was there. A shell holds none for long.
func (s *State) predatesMount(w Writer) bool {
	return w.Process.Started < s.Mounted && !w.Is(identity.Shell|identity.Wrapper)
}

// witness returns who holds the evidence for w. It is nil for a person's program that knows nothing of path.
func (s *State) witness(w Writer, path string, now Time) *holder {
	if w.isAgent() {
		return s.agent(w, now)
	}
	if _, h := s.lookUp(w, path); h != nil {
		return h
	}
	if s.predatesMount(w) && !w.Is(identity.Unseeing) {
		return s.holderOf(w, now)
	}
	return nil
}

func (e evidence) settled(now Time, agent bool) evidence {
	for len(e.reads) > 0 && now-e.reads[0].At >= saveWindow {
		read := e.reads[0]
		e.reads = e.reads[1:]
		if !agent {
			e = evidence{since: read, reads: e.reads, saved: e.saved, reopened: true, copies: e.copies}
			continue
		}
		if !e.trusted {
			e.since, e.trusted = e.first, true
		}
		if e.refused.To != 0 && e.refused.To <= read.At {
			e = e.withTold(e.refused)
		}
	}
	return e
}

func (e evidence) withCopy(c Copy) []Copy {
	if slices.ContainsFunc(e.copies, c.SameBytes) {
		return e.copies
	}
	return append(slices.Clip(e.copies[max(0, len(e.copies)+1-maxCopies):]), c)
}

// mayHold reports whether the writer has lately opened the file in this state.
func (e evidence) mayHold(state history.State) bool {
	return slices.ContainsFunc(e.copies, func(c Copy) bool { return c.State().SameBytes(state) })
}

func (e evidence) withTold(span Span) evidence {
	if span.From <= e.refused.From {
		e.refused = Span{}
	}
	if !slices.Contains(e.told, span) {
		e.told = append(slices.Clip(e.told[max(0, len(e.told)+1-maxTold):]), span)
	}
	return e
}

// weighRead comes before the read is stored as h's observation.
func (s *State) weighRead(read Read, h *holder) {
	now := read.File.At
	if read.isAgent() {
		if read.mayShow() && (h.reads <= scannerFiles || read.Is(identity.Agent) || read.isRoot()) {
			s.weighAgentsRead(s.agent(read.Writer, now), read)
		}
		return
	}
	e := s.evidenceOf(h, read.Path, now)
	if e.since.At == 0 || e.since.SameBytes(read.File) && h.evidence[read.Path] == nil {
		return
	}
	repeated := len(e.reads) > 0 && e.reads[len(e.reads)-1].SameBytes(read.File)
	// emacs reads a changed file at the next keystroke, and leaves its buffer as it is.
	prefetches := read.Is(identity.Prefetcher) && h.observations[read.Path] != nil
	if !repeated && !prefetches && now-e.saved >= saveWindow {
		e.reads = append(slices.Clip(e.reads), read.File)
	}
	e.reopened, e.copies = true, e.withCopy(read.File)
	s.setEvidence(h, read.Path, e)
}

func (s *State) weighAgentsRead(agent *holder, read Read) {
	now := read.File.At
	e := s.evidenceOf(agent, read.Path, now)
	if e.first.At == 0 {
		e.first = read.File
	}
	e.readUnder, e.reopened = read.root().Image.Program.Tool, e.reopened || !e.first.SameBytes(read.File)
	e.copies, e.opened = e.withCopy(read.File), now
	wanted := !e.trusted && len(e.reads) == 0 || e.refused.To != 0 && (len(e.reads) == 0 || e.reads[len(e.reads)-1].At < e.refused.To)
	if wanted && now-e.saved >= saveWindow {
		e.reads = append(slices.Clip(e.reads), read.File)
	}
	s.setEvidence(agent, read.Path, e)
}

// weighSave comes before the save is stored as h's observation. known is what it rested on, and holder had that.
func (s *State) weighSave(save Saved, h *holder, known *observation, holder *holder) {
	now := save.After.At
	switch {
	case save.isAgent():
		// A patch keeps lines that its model has never seen, so an agent's save is no evidence.
		agent := s.agent(save.Writer, now)
		if agent.evidence[save.Path] == nil && (len(h.observations) >= scannerFiles && !save.Is(identity.Agent) || !save.After.Exists()) {
			return
		}
		e := s.evidenceOf(agent, save.Path, now)
		if e.first.At == 0 && !save.Part {
			e.first = save.After
		}
		if !save.Part {
			e.reads, e.saved, e.reopened = nil, now, true
		}
		s.setEvidence(agent, save.Path, e)
	case save.Combined:
		e := evidence{since: save.Before}
		if known != nil {
			e = s.evidenceOf(holder, save.Path, now)
		}
		e.reads, e.saved, e.merged = nil, now, save.After
		s.setEvidence(h, save.Path, e)
	case !save.After.Exists() && known != nil && holder == h:
		s.setEvidence(h, save.Path, s.evidenceOf(h, save.Path, now)) // for the creation that may complete this save
	case !save.Part && !save.After.SameBytes(save.Before):
		s.dropEvidence(h, save.Path)
	}
}

// weighChild comes before a person's program takes over what its child has read or saved. A shell has printed
// that, or has it in a variable. But an editor's buffer is none the newer for what its linter has read.
func (s *State) weighChild(h *holder, path string, child observation) {
	if h.process == nil || h.actor.IsAgent() {
		return
	}
	parent := writerOf(h.process)
	if child.wrote && !parent.Is(identity.Editor) || child.shown && passesOn(parent) {
		s.dropEvidence(h, path)
	} else if e := s.evidenceOf(h, path, child.At); e.since.At != 0 {
		s.setEvidence(h, path, e)
	}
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
	s.set(h, e.Path, observation{Copy: e.File, gone: !e.File.Exists(), read: true, own: true, shown: true, partial: e.Partial})
	if e.isAgent() {
		known := evidence{since: e.File, first: e.File, trusted: true, whole: !e.Partial, readUnder: anyTool}
		s.setEvidence(s.agent(e.Writer, e.File.At), e.Path, known)
	} else {
		s.dropEvidence(h, e.Path)
	}
}

// Refused says that a writer was refused for the changes of a span.
type Refused struct {
	Writer
	Path    string
	File    Copy
	Verdict Verdict
	// Final is unset while the kernel may repeat the call by itself, as it does once after ESTALE.
	Final bool
}

func (e Refused) apply(s *State) {
	now := e.File.At
	if h := s.witness(e.Writer, e.Path, now); h != nil && e.isAgent() {
		known := s.evidenceOf(h, e.Path, now)
		known.refused = Span{e.Verdict.Since, now}
		s.setEvidence(h, e.Path, known)
	}
	if !e.Final {
		return
	}
	if o, h := s.lookUp(e.Writer, e.Path); o != nil && e.Verdict.Reason == Deleted {
		told := *o
		told.gone, told.At = true, now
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
	// dshfs itself has asked, and it observes nothing: its caller is who was told.
	asker := e.Writer
	asker.Image = &identity.Image{Actor: e.Actor(), Label: e.Image.Label, Session: e.Image.Session}
	if h := s.witness(asker, e.Path, e.Time); h != nil {
		s.setEvidence(h, e.Path, s.evidenceOf(h, e.Path, e.Time).withTold(e.Span))
	}
}
