package guard

import (
	"errors"
	"os"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// Kind is how a save changes a file.
type Kind uint8

const (
	// Replace truncates the file. The new content is staged.
	Replace Kind = iota
	// Rewrite truncates the file in place, because locks are held on its inode.
	Rewrite
	// Revise writes over the file's bytes. It is staged, on a copy, if its result
	// may be refused or merged: some programs save by writing first and truncating after.
	Revise
	// Modify is Revise in place.
	Modify
	// Continue is Modify for a step that needs no verdict: more of a write that
	// was accepted earlier, or the writeback of a mapping.
	Continue
	// Append only adds to the end.
	Append
)

// Save is one span of writes to one file by one writer, from its verdict to
// its record. A file has at most one. Its methods must not run concurrently.
type Save struct {
	*attempt
	// CutOff is set if its writer was killed before it closed the file. Staged
	// content is then kept as a conflict, unless someone goes on writing it.
	CutOff bool

	kind    Kind
	pending *publish.Pending // nil if the writes go in place
	created identity.Version // of the new file, while it was empty
	logged  int              // its entry in the log of open saves

	wrote bool
	// view is the revision that readers have seen since the last write. It needs f.mu.
	view *revision
	// merging is the content that a stale save is to be merged from.
	merging *credit.Text
	// failed is why the staged content will not be published.
	failed error
	early  earlyCheck
	// carried is what others appended meanwhile. It follows the new content.
	carried []carriedAppend
	// twins are the file's other names.
	twins []*attempt
}

type carriedAppend struct {
	by   *Writer
	data []byte
}

// Begin gives the verdict on a change to an existing file, and makes its old
// content safe. It returns nil if the guard has no interest in the file.
func (g *Guard) Begin(w *Writer, path string, kind Kind) (*Save, error) {
	if g.classify(w, path) == scope.Free {
		return nil, nil
	}
	route := routeWrite
	if kind == Append {
		route = routeAppend
	}
	a, err := g.attempt(w, path, route)
	if err != nil {
		return nil, err
	}
	defer a.end()
	if !a.now.Exists() || a.class == scope.Kept && a.now.Version.Size > smallFile {
		return nil, nil
	}
	a.harmless = a.harmless || kind == Continue
	s := &Save{attempt: a, kind: kind}
	revises := kind == Revise && !w.Locked && a.now.read && (a.isReviewed() || g.options.Merge && !a.sawCurrent() && a.seen != nil)
	staged := a.class == scope.Guarded && (kind == Replace || revises)
	if err := s.admit(staged); err != nil {
		return nil, err
	}
	if kind == Append {
		err = g.History.Reserve()
	} else {
		err = a.keep()
	}
	if err == nil && staged && (a.now.Version.Size > 0 || s.merging != nil || w.intent != nil) {
		err = s.stage()
	}
	if err != nil {
		return nil, err
	}
	a.f.save = s
	return s, nil
}

// JudgedAtOpen reports whether w is to be judged as soon as it opens to write.
// Editors open only to save, and clean up after a failed open, but not after a failed write.
func (g *Guard) JudgedAtOpen(w *Writer) bool { return w.is(identity.Editor) && !g.options.Merge }

// Judge gives the verdict on a write to path, and begins nothing.
func (g *Guard) Judge(w *Writer, path string) error {
	a, err := g.attempt(w, path, routeWrite)
	if err != nil {
		return err
	}
	defer a.end()
	if a.f.save != nil && a.seen != nil {
		a.now.rev, a.now.State = a.f.save.shown(), Mark{Version: identity.Version{Ino: 1, CtimeNs: time.Now().UnixNano()}}
	}
	return a.judge()
}

// Create gives the verdict on a new file, and calls create to make it, empty.
// It returns nil if the guard has no interest in the file.
func (g *Guard) Create(w *Writer, path string, kind Kind, create func() (identity.Version, error)) (*Save, error) {
	g.discountBackup(w, path)
	if g.classify(w, path) == scope.Free {
		_, err := create()
		return nil, err
	}
	a, err := g.attempt(w, path, routeWrite)
	if err != nil {
		return nil, err
	}
	defer a.end()
	if a.now.Exists() {
		return nil, os.ErrExist
	}
	a.rejoin()
	a.harmless = a.harmless || kind == Append
	s := &Save{attempt: a, kind: Replace, wrote: true}
	if err := s.admit(true); err != nil {
		return nil, err
	}
	if err := g.History.Reserve(); err != nil {
		return nil, err
	}
	if s.created, err = create(); err != nil {
		return nil, err
	}
	s.incoming = s.created
	// Content that may yet be refused or merged, or is promised whole, is staged.
	if w.intent != nil || s.merging != nil || a.now.Exists() && a.isReviewed() {
		if err := s.stage(); w.intent != nil && err != nil {
			return nil, errors.Join(err, g.Root.Remove(path))
		}
	}
	if s.pending == nil && a.class == scope.Guarded {
		s.logged = g.openSaves.begin(s)
	}
	a.f.save = s
	return s, nil
}

// admit gives the verdict. With --merge, a stale save that can be staged waits for its content.
func (s *Save) admit(staged bool) error {
	reason := verdict(s.situation())
	if staged {
		s.merging = s.mergeBase(reason)
	}
	if s.merging != nil {
		return nil
	}
	return s.refuse(reason, nil)
}

// mergeBase returns what the writer read, if a refusal for this reason may become a merge.
func (a *attempt) mergeBase(reason Reason) *credit.Text {
	if reason != ReasonChanged || !a.g.options.Merge || a.w.intent != nil || !a.now.read {
		return nil
	}
	base := a.g.findText(a.g.trail(a.f.path, a.now), a.seen.state())
	if base.Lost || !base.Exists || !merge.IsText(base.Content) {
		return nil
	}
	return &base
}

func (s *Save) stage() (err error) {
	if s.pending, err = publish.Replacement(s.g.Root, s.f.path, s.g.stagingDir()); err != nil {
		return err
	}
	if s.kind == Revise {
		known := s.now.content
		if s.merging != nil {
			known = []byte(s.merging.Content)
		}
		if err := s.pending.Set(known); err != nil {
			s.pending.Discard()
			return err
		}
	}
	s.logged = s.g.openSaves.begin(s)
	return nil
}

// AlsoAt tells the save of another name of its file, whose history and
// observations then follow. Call it before the first write.
func (s *Save) AlsoAt(path string) {
	if s.g.classify(s.w, path) != scope.Guarded {
		return
	}
	if twin, err := s.g.attempt(s.w, path, s.route); err == nil {
		twin.harmless = s.harmless
		s.twins = append(s.twins, twin)
		twin.end()
	}
}

// Staged returns the file that takes the writes, or nil if they go in place.
func (s *Save) Staged() *os.File {
	if s.pending == nil {
		return nil
	}
	return s.pending.File()
}

// KeepsInode reports whether a staged save will be copied into the old file, not renamed over it.
func (s *Save) KeepsInode() bool { return s.pending.Copies() }

// Path returns the file that is being saved.
func (s *Save) Path() string { return s.f.path }

// Writer returns who is saving.
func (s *Save) Writer() *Writer { return s.w }

// Resumes reports whether the save replaces a file that its writer has just removed.
func (s *Save) Resumes() bool { return s.rejoined }

// Announced reports whether the save's writer has said how much it will write.
func (s *Save) Announced() bool { return s.w.announcement != nil }

// Informed reports whether the save rests on an observation.
func (s *Save) Informed() bool { return s.seen != nil }

// Wrote reports whether anything has been written yet.
func (s *Save) Wrote() bool { return s.wrote }

// Appends reports whether the save may only add to the end of the file.
func (s *Save) Appends() bool { return s.kind == Append }

// Changing must be called before each change to the file's bytes.
func (s *Save) Changing() {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.wrote, s.view, s.CutOff = true, nil, false
}

// Fail keeps a staged save from being published, because a write to it failed.
func (s *Save) Fail(err error) {
	if s.pending != nil && s.failed == nil {
		s.failed = err
	}
}

func (s *Save) shown() *revision {
	if !s.wrote && s.pending == nil {
		return s.now.rev
	}
	if s.view == nil {
		s.view = &revision{}
	}
	return s.view
}

// Interrupt gives the verdict on another writer's step while s is still open.
// One that has observed the file cannot have seen what s will leave. If the
// result is nil, end s before taking the step.
func (s *Save) Interrupt(w *Writer, removes bool) error {
	f := s.g.lockFile(s.f.path)
	a := s.g.newAttempt(w, f, routeWrite)
	defer a.end()
	if removes {
		a.route = routeRemove
	}
	a.now = snapshot{State: Mark{Version: s.now.Version}, rev: s.shown()}
	if a.now.rev == s.now.rev {
		return nil
	}
	a.now.Version.Ino, a.now.Version.CtimeNs = 1, time.Now().UnixNano()
	if a.findObservation(); a.seen == nil && w.intent == nil {
		return nil
	}
	a.against = []string{s.w.author().String()}
	return a.judge()
}

// Carry appends another writer's data to the real file while s is staged, and
// notes it, so that it also follows the staged content.
func (s *Save) Carry(w *Writer, data []byte, write func() error) error {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	before, _ := s.g.Root.Stat(s.f.path)
	if err := write(); err != nil {
		return err
	}
	s.carried = append(s.carried, carriedAppend{w, append([]byte(nil), data...)})
	if after, err := s.g.Root.Stat(s.f.path); err == nil && before.Version == s.f.stat.Version {
		s.f.stat = after
	}
	return nil
}
