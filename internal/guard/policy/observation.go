package policy

import (
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// What each process has opened. The version rule rests on this.

// observation is the copy of one file that a holder last read or saved. It is never changed once stored.
type observation struct {
	Copy
	// gone is set if the holder knows that the file has been removed since.
	gone bool
	// read is set if it rests on a read, own if that was not a child's, and shown if the reader may have shown it.
	read, own, shown bool
	// reread is set if the holder has had another copy before.
	reread bool
	// partial is set if the holder is known to have been shown only a part.
	partial bool
	// wrote is set if a save has advanced it.
	wrote bool
	// blind marks a save by a process that knew nothing of the file, such as `cmd > out`. That makes nobody
	// stale, but it advances a read of the same terminal. If over is set, as for an append, only a read of that.
	blind bool
	over  *Content
	// previous is an editor's copy before its latest read, in case that was for a backup.
	previous *Copy
}

func (s *State) set(h *holder, path string, o observation) {
	old := h.observations[path]
	h.observations[path] = &o
	if !o.blind && (old == nil || old.blind || old.Version != o.Version || old.gone != o.gone || old.partial != o.partial) {
		s.touch(h, path)
	}
}

// Read says that a process has opened a file to read it.
type Read struct {
	Writer
	Path string
	File Copy
}

func (e Read) apply(s *State) {
	if e.Is(identity.Unseeing) {
		return
	}
	h := s.holderOf(e.Writer, e.File.At)
	next := observation{Copy: e.File, read: true, own: true, shown: e.mayShow()}
	old := h.observations[e.Path]
	if old == nil || !old.own {
		h.reads++
	}
	if old != nil && !old.blind {
		next.wrote, next.reread = old.wrote, old.reread || !old.SameBytes(e.File)
		if e.Is(identity.Editor) && !old.gone {
			next.previous = new(old.Copy)
		}
	}
	h.lastRead = e.Path
	s.weighRead(e, h)
	s.set(h, e.Path, next)
	s.handUpIfExited(h)
}

// Created says that a process is about to create a file. If that is an editor's backup, the read that
// it has just made served only for that. Its stale save is then refused at the open, and it removes
// the backup. Refused later, for its content, it would leave that behind.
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
	if o := h.observations[h.lastRead]; o != nil && o.previous != nil && IsBackup(h.lastRead, e.Path) && e.Time-o.At < saveWindow {
		earlier := *o
		earlier.Copy, earlier.previous = *o.previous, nil
		s.set(h, h.lastRead, earlier)
	}
}

// Saved says that a write has landed, or that a file has left its path.
type Saved struct {
	Writer
	Path string
	// After has the time. It is what the writer wrote, even if the file has more.
	Before, After Copy
	// Part is set for a change that leaves its writer knowing no more of the file than before: an append, or a rename away.
	Part bool
	// Combined is set if the file holds After together with what others have written, as after a merge.
	Combined bool
}

func (e Saved) apply(s *State) {
	if allowed, ok := s.allowed[e.Path]; ok && e.After.Exists() && allowed.Content != e.After.Content {
		delete(s.allowed, e.Path)
	}
	if b := s.bufferOf(e.Writer, e.Path); b != nil && e.After.Exists() && !e.Part && !e.After.SameBytes(e.Before) {
		b.File = e.After
	}
	if e.Named && !e.Image.Label.Session {
		return
	}
	h := s.holderOf(e.Writer, e.After.At)
	defer s.handUpIfExited(h)
	known, holder := s.lookUp(e.Writer, e.Path)
	own := known != nil && holder == h
	current := known != nil && (known.SameBytes(e.Before) || known.SameBytes(e.After))
	next := observation{Copy: e.After, gone: !e.After.Exists(), wrote: true}
	if own {
		next.read, next.own, next.shown, next.reread = known.read, known.own, known.shown, known.reread
	}
	if known != nil {
		next.partial = known.partial
	}
	switch {
	case next.gone && e.Part && own && !current:
		return // an editor that moves a file aside while stale stays stale, so that its create is refused
	case next.gone:
		next.Copy, next.blind = e.Before, known == nil && !e.Named
		next.At = e.After.At
	case known != nil && !current && e.After.SameBytes(e.Before):
		return // it has put its backup back, and is as stale as before
	case e.Part && !current && (e.Before.Exists() || known == nil):
		next.blind, next.over = true, e.Before.Content
	case known == nil && !e.Named:
		next.blind = e.Is(identity.Unseeing) || e.Is(identity.Shell) && !s.Strict
	}
	s.weighSave(e, h, known, holder)
	if old := h.observations[e.Path]; old != nil && next.blind {
		next = old.followedBy(next)
	}
	if !next.blind || len(h.observations) < scannerFiles || s.nearest(e.Writer, e.Path) != nil {
		s.set(h, e.Path, next) // else it is one of the thousands of a checkout, and nobody has read it
	}
}

// followedBy returns what a holder knows after a later save that counts as its own.
func (o observation) followedBy(save observation) observation {
	if save.over != nil && save.over != o.Content {
		if o.blind {
			return save.asBlind()
		}
		return o
	}
	o.Copy, o.gone, o.wrote, o.reread, o.previous = save.Copy, save.gone, true, true, nil
	if save.over == nil {
		o.over = nil
	}
	return o
}

func (o observation) asBlind() observation {
	return observation{Copy: o.Copy, gone: o.gone, wrote: true, blind: true, over: o.over}
}

// Retouched says that a writer has given a file a new version, but not new bytes. That does not make it stale.
type Retouched struct {
	Writer
	Path          string
	Before, After identity.Version
}

func (e Retouched) apply(s *State) {
	if o, h := s.lookUp(e.Writer, e.Path); o != nil && o.Version == e.Before {
		next := *o
		next.Version = e.After
		s.set(h, e.Path, next)
	}
}

// Allowed says that the next save may replace this copy of a file, whoever makes it.
type Allowed struct {
	Path string
	File Copy
}

func (e Allowed) apply(s *State) {
	s.allowed[e.Path] = e.File
}
