package guard

import (
	"errors"
	"io"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// Commit ends the save. Staged content is judged once more, and published.
// asWritten is false if the file now holds something other than what was written.
func (s *Save) Commit(durable bool) (asWritten bool, err error) {
	asWritten, err = s.commit(durable)
	for _, twin := range s.twins {
		twin.f = s.g.lockFile(twin.f.path)
		change, differs := twin.arrive(s.op(), nil, &revision{})
		if differs {
			s.g.warn(s.g.History.Append(change))
		}
		if asWritten && twin.caughtUp() {
			twin.advance(sight{rev: twin.f.rev, version: change.After.Version}, differs)
		}
		twin.end()
	}
	return asWritten, err
}

func (s *Save) op() history.Op {
	if s.kind == Append {
		return history.Append
	}
	return history.Write
}

func (s *Save) commit(durable bool) (asWritten bool, err error) {
	f := s.g.lockFile(s.f.path)
	defer s.g.unlockFile(f)
	defer func() { f.save = nil }()
	if s.pending == nil {
		s.g.openSaves.end(s.logged)
		s.commitInPlace()
		return true, nil
	}
	if asWritten, err = s.publish(durable); err != nil && !s.abandon(err) {
		s.pending.Leave() // with its line in the log, for Recover
		return false, err
	}
	s.pending.Discard()
	s.g.openSaves.end(s.logged)
	if durable && err == nil {
		err = s.g.Root.SyncName(f.path)
	}
	return asWritten, err
}

func (s *Save) commitInPlace() {
	if !s.wrote {
		if stat, err := s.g.Root.Stat(s.f.path); err == nil && stat.Size == s.f.stat.Size {
			s.f.stat = stat
			s.advanceIfCurrent()
		}
		return
	}
	change, differs := s.arrive(s.op(), nil, s.shown())
	if differs && (s.class == scope.Guarded || change.Before.Exists()) {
		s.g.warn(s.g.History.Append(change))
	}
	if s.caughtUp() || s.kind == Rewrite || s.created.Exists() && s.seen != nil {
		s.advance(sight{rev: s.f.rev, version: change.After.Version}, differs)
	} else {
		s.noteUnseeingSave()
	}
}

// caughtUp reports whether the writer knows the file that its save leaves. One
// that was let through unjudged does only if it knew the file before, or has read it since.
// A child may have handed up either read in the meantime.
func (a *attempt) caughtUp() bool {
	if !a.harmless || a.sawCurrent() {
		return true
	}
	a.g.mu.Lock()
	defer a.g.mu.Unlock()
	seen, holder := a.g.lookUp(a.w, a.f)
	if seen == nil || seen.at < a.began.UnixNano() && (seen.gone || seen.rev != a.now.rev) {
		return false
	}
	a.seen, a.inherited = seen, holder.process != a.w.process
	return true
}

// advanceIfCurrent follows a change of version that left the bytes alone.
func (a *attempt) advanceIfCurrent() {
	if a.seen != nil && a.seen.version == a.now.Version {
		a.advance(sight{rev: a.f.rev, version: a.f.stat.Version}, false)
	}
}

func (s *Save) publish(durable bool) (asWritten bool, err error) {
	g := s.g
	own, whole, err := s.stagedContent()
	if err != nil {
		return false, err
	}
	if s.failed != nil {
		return false, s.failed
	}
	if s.CutOff {
		return false, &Error{Code: ReasonInterrupted.Code(), Path: s.f.path, Message: "its writer was killed"}
	}
	if durable {
		if err := s.pending.Sync(); err != nil {
			return false, err
		}
	}
	if err := s.noticeOutsideChange(); err != nil {
		return false, err
	}
	final, reason := s.decide(own, whole)
	if reason != "" {
		return false, s.refuseContent(reason, own, whole)
	}
	merged := s.merging != nil
	if merged {
		if err := errors.Join(g.History.Put(history.Sum(own), own), s.pending.Set(final)); err != nil {
			return false, err
		}
	}
	saved, err := s.appendCarried()
	if err != nil {
		return false, err
	}
	if err := s.pending.Replace(s.f.path); err != nil {
		return false, err
	}
	if asWritten = !merged && len(s.carried) == 0; asWritten {
		change, differs := s.arrive(history.Write, own, s.shown())
		if differs {
			g.warn(g.History.Append(change))
		}
		s.advance(sight{rev: s.f.rev, version: change.After.Version}, differs)
		return true, nil
	}
	s.recordCombined(final, saved)
	// The writer has seen only its own content, so its next save is merged from that.
	ownRevision := &revision{}
	if whole {
		ownRevision.learn(history.Sum(own))
	}
	saved.Size = int64(len(own))
	s.advance(sight{rev: ownRevision, version: saved.Version}, true)
	return false, nil
}

// stagedContent returns false for content that is too large to look at.
func (s *Save) stagedContent() (content []byte, whole bool, err error) {
	content, err = publish.ReadAll(s.pending.File(), s.limit())
	if errors.Is(err, publish.ErrTooLarge) {
		return nil, false, nil
	}
	return content, err == nil, err
}

// noticeOutsideChange makes the final verdict rest on the real file.
func (s *Save) noticeOutsideChange() error {
	stat, err := s.g.Root.Restat(s.f.path, s.f.stat.Version)
	if err != nil || stat.Version == s.f.stat.Version || s.created.Exists() && s.created.SameInode(stat.Version) && stat.Size == 0 {
		return err
	}
	s.carried, s.rejoined, s.created = nil, false, identity.Version{}
	if err := s.reload(); err != nil {
		return err
	}
	if s.merging == nil {
		s.merging = s.mergeBase(verdict(s.situation()))
	}
	return s.keep()
}

// decide returns the content to publish for own, or why there is none.
func (s *Save) decide(own []byte, whole bool) ([]byte, Reason) {
	if announced := s.w.announcement; announced != nil {
		if stat, err := publish.Stat(s.pending.File()); err != nil || stat.Size != announced.size {
			return nil, ReasonChanged // a writer that had only stalled takes this for a lost race, and starts again
		}
	}
	return s.judgeContent(own, whole, s.merging)
}

// judgeContent gives the verdict on a whole new content, merging it if it has a base.
func (a *attempt) judgeContent(content []byte, whole bool, base *credit.Text) ([]byte, Reason) {
	situation := a.situation()
	situation.fallsBack = false // the route was judged when the save began
	if base != nil {
		merged, clean := merge.Merge(base.Content, string(a.now.content), string(content), merge.Options{})
		if !clean || !whole {
			return nil, ReasonUnmergeable
		}
		content, situation.sameVersion = []byte(merged), true
	}
	if whole && a.isReviewed() {
		situation.objection = func() Reason { return a.review(string(content), true) }
	}
	return content, verdict(situation)
}

func (s *Save) refuseContent(reason Reason, own []byte, whole bool) error {
	if !whole {
		return s.refuse(reason, nil)
	}
	return s.refuse(reason, &own)
}

// appendCarried returns the staged file as it was without the carried appends.
func (s *Save) appendCarried() (saved identity.Stat, err error) {
	if s.merging == nil && len(s.carried) == 0 {
		return saved, nil
	}
	if saved, err = publish.Stat(s.pending.File()); err != nil {
		return saved, err
	}
	tail := io.NewOffsetWriter(s.pending.File(), saved.Size)
	for _, carried := range s.carried {
		if _, err := tail.Write(carried.data); err != nil {
			return saved, err
		}
	}
	return saved, nil
}

// recordCombined records the save, and after it each carried append.
func (s *Save) recordCombined(final []byte, saved identity.Stat) {
	change, _ := s.arrive(history.Write, nil, &revision{})
	end := change.After
	if len(s.carried) > 0 {
		change.After = Mark{Version: saved.Version, Mode: saved.Mode}
		if final != nil {
			change.After.Hash = history.Sum(final)
			s.g.warn(s.g.History.Put(change.After.Hash, final))
		}
	}
	s.f.onlyBy = ""
	s.g.warn(s.g.History.Append(append([]history.Change{change}, s.carriedChanges(change.After, end)...)...))
}

func (s *Save) carriedChanges(from, end Mark) (changes []history.Change) {
	for i, carried := range s.carried {
		to := Mark{Version: from.Version, Mode: from.Mode}
		if to.Version.Size += int64(len(carried.data)); i == len(s.carried)-1 {
			to = end
		}
		changes = append(changes, history.Change{
			Op: history.Append, Path: s.f.path, Time: time.Now(), Author: carried.by.author(), Before: from, After: to,
		})
		from = to
	}
	return changes
}

// abandon leaves the file as it was before a staged save that is not published.
// It returns false if the staged file is the only copy of what its writer takes for saved.
func (s *Save) abandon(cause error) (dispensable bool) {
	g, f := s.g, s.f
	dispensable = s.w.intent != nil || IsRefusal(cause) || s.failed != nil // else close may have succeeded
	if own, whole, _ := s.stagedContent(); whole && s.w.intent == nil {
		switch {
		case s.early.reason != "" && !s.wrote:
			_ = s.refuse(s.early.reason, nil)
		case s.early.reason != "":
			_ = s.refuse(s.early.reason, &own)
		case !dispensable:
			refusal := s.recordRefusal(ReasonInterrupted, &own)
			g.tell(refusal)
			dispensable = refusal.Conflict != ""
		}
	}
	switch {
	case s.created.Exists() && s.now.read:
		// Its writer has moved the old file away, and may not notice the refusal.
		g.warn(errors.Join(s.pending.Set(s.now.content), s.pending.File().Chmod(s.now.Mode), s.pending.Replace(f.path)))
		removal := f.removal
		change, _ := s.arrive(history.Write, nil, &revision{})
		g.warn(g.History.Append(change))
		f.removal = removal
	case s.created.Exists():
		g.warn(g.Root.Remove(f.path))
	case len(s.carried) > 0:
		f.become(f.stat, &revision{})
		g.warn(g.History.Append(s.carriedChanges(s.now.State, f.state())...))
	}
	return dispensable || s.created.Exists()
}
