package policy

import (
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// This file tracks which copy of each file each process has opened or saved. The version rule rests on that.

// observation is the copy of one file that a holder last read or saved. It is never changed once stored.
type observation struct {
	Copy
	// gone is set if the holder knows that the file has been removed since.
	gone bool
	// read is set if the holder or a child of its has read the file, and not only written it.
	read bool
	// own is set if the holder made that read itself.
	own bool
	// shown is set if the reader may have shown the text to a person or a model.
	shown bool
	// reread is set if the holder has had another copy before.
	reread bool
	// partial is set if the holder is known to have been shown only a part.
	partial bool
	// wrote is set if the holder or a child of its has saved the file.
	wrote bool
	// blind marks a save by a process that knew nothing of the file, such as the shell in `cmd > out`. The
	// version rule ignores it. It is kept to bring up to date an earlier read in the same terminal.
	blind bool
	// over is the content that a blind append was added to. It brings up to date only a read of that content.
	over *Content
	// previous is an editor's copy before its latest read, in case that read was only for a backup. See Created.
	previous *Copy
}

// set stores an observation, and marks it as unsaved if its record would differ in a way that matters.
func (s *State) set(h *holder, path string, o observation) {
	old := h.observations[path]
	h.observations[path] = &o
	if o.blind {
		return
	}
	if old == nil || old.blind || old.Version != o.Version || old.gone != o.gone || old.partial != o.partial {
		s.markUnsaved(h, path)
	}
}

// Read says that a process has opened a file to read it.
type Read struct {
	Writer
	Path string
	File Copy
}

func (e Read) apply(s *State) {
	if e.Is(identity.NonObserving) {
		return
	}
	h := s.holderOf(e.Writer, e.File.At)
	next := observation{Copy: e.File, read: true, own: true, shown: e.mayShow()}
	old := h.observations[e.Path]
	if old == nil || !old.own {
		h.reads++
	}
	if old != nil && !old.blind {
		next.wrote = old.wrote
		next.reread = old.reread || !old.SameBytes(e.File)
		if e.Is(identity.Editor) && !old.gone {
			next.previous = new(old.Copy)
		}
	}
	h.lastRead = e.Path
	s.noteRead(e, h)
	s.set(h, e.Path, next)
	s.handUpIfExited(h)
}

// Created says that a process is about to create a file.
//
// It matters if the file is an editor's backup. vim reads f to copy it to f~, and that read says nothing of its buffer,
// so it is taken back. A stale save is then refused at the open, where vim removes the backup. If it were refused
// later, for its content, vim would leave the backup behind.
type Created struct {
	Writer
	Path string
	Time Time
}

func (e Created) apply(s *State) {
	h := s.processes[e.Process]
	if h == nil || !e.Is(identity.Editor) || !strings.HasSuffix(e.Path, "~") {
		return
	}
	o := h.observations[h.lastRead]
	if o == nil || o.previous == nil || !IsBackup(h.lastRead, e.Path) || e.Time-o.At >= saveWindow {
		return
	}
	earlier := *o
	earlier.Copy = *o.previous
	earlier.previous = nil
	s.set(h, h.lastRead, earlier)
}

// Saved says that a write has landed, or that a file has left its path.
type Saved struct {
	Writer
	Path string
	// After is what the writer wrote, even if the file has more, and its At is the time of the event.
	Before, After Copy
	// Part is set if the writer knows no more of the file than before, as after an append or a rename.
	Part bool
	// Combined is set if the file holds After together with what others have written, as after a merge.
	Combined bool
}

func (e Saved) apply(s *State) {
	if allowed, ok := s.allowed[e.Path]; ok && e.After.Exists() && allowed.Content != e.After.Content {
		delete(s.allowed, e.Path)
	}
	if b := s.bufferOf(e.Writer, e.Path); b != nil && e.After.Exists() && !e.Part && !e.After.SameBytes(e.Before) {
		b.File = e.After // an editor has saved its buffer
	}
	if e.Named && !e.Image.Label.Session {
		return // of the named writers, only a session such as dsh's has observations
	}
	h := s.holderOf(e.Writer, e.After.At)
	defer s.handUpIfExited(h)
	known, holder := s.lookUp(e.Writer, e.Path)
	own := known != nil && holder == h
	wasCurrent := known != nil && (known.SameBytes(e.Before) || known.SameBytes(e.After))
	next := observation{Copy: e.After, gone: !e.After.Exists(), wrote: true}
	if own {
		next.read, next.own, next.shown, next.reread = known.read, known.own, known.shown, known.reread
	}
	if known != nil {
		next.partial = known.partial
	}
	switch {
	case next.gone && e.Part && own && !wasCurrent:
		return // a stale editor that moves the file to a backup stays stale, so that it cannot create it anew
	case next.gone:
		next.Copy = e.Before
		next.At = e.After.At
		next.blind = known == nil && !e.Named
	case known != nil && !wasCurrent && e.After.SameBytes(e.Before):
		return // a stale editor has put its backup back, and is as stale as before
	case e.Part && !wasCurrent && (e.Before.Exists() || known == nil):
		next.blind = true
		next.over = e.Before.Content
	case known == nil && !e.Named:
		next.blind = e.Is(identity.NonObserving) || e.Is(identity.Shell) && !s.Strict
	}
	s.noteSave(e, h, known, holder)
	if old := h.observations[e.Path]; old != nil && next.blind {
		next = old.followedBy(next)
	}
	// `git checkout` or `tar x` writes thousands of files that nobody in its terminal has read. Those are not stored.
	if !next.blind || len(h.observations) < scannerFiles || s.nearest(e.Writer, e.Path) != nil {
		s.set(h, e.Path, next)
	}
}

// followedBy returns what a holder knows after a later save by itself or by another process in its terminal.
func (o observation) followedBy(save observation) observation {
	if save.over != nil && save.over != o.Content {
		if o.blind {
			return save.asBlind()
		}
		return o
	}
	o.Copy, o.gone = save.Copy, save.gone
	o.wrote, o.reread = true, true
	o.previous = nil
	if save.over == nil {
		o.over = nil
	}
	return o
}

func (o observation) asBlind() observation {
	return observation{Copy: o.Copy, gone: o.gone, wrote: true, blind: true, over: o.over}
}

// Touched says that a writer has given a file a new version but not new bytes, as touch and chmod do. That does not
// make the writer itself stale, even in strict mode.
type Touched struct {
	Writer
	Path          string
	Before, After identity.Version
}

func (e Touched) apply(s *State) {
	if o, h := s.lookUp(e.Writer, e.Path); o != nil && o.Version == e.Before {
		next := *o
		next.Version = e.After
		s.set(h, e.Path, next)
	}
}

// Allowed says that the next save may replace this copy of a file, whoever makes it. It comes from `dshfs allow`.
type Allowed struct {
	Path string
	File Copy
}

func (e Allowed) apply(s *State) {
	s.allowed[e.Path] = e.File
}
