package guard

import (
	"cmp"
	"errors"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// Commit ends the save. Staged content is judged once more, and published.
// asWritten is false if the file now holds something other than what was written.
func (s *Save) Commit(durable bool) (asWritten bool, err error) {
	s.f = s.g.lockFile(s.f.path)
	asWritten, err = s.commit(durable)
	s.end()
	for _, twin := range s.twins {
		twin.f = s.g.lockFile(twin.f.path)
		change, differs := twin.arrive(s.op(), nil, &policy.Content{})
		if differs {
			change.Losses = nil // they are told of once
			s.g.record(change)
		}
		if asWritten {
			twin.saved(policy.Saved{After: twin.f.copy(), Part: s.isPart()})
		}
		twin.end()
	}
	return asWritten, err
}

func (s *Save) op() history.Op {
	if s.Kind == save.Append {
		return history.Append
	}
	return history.Write
}

// isPart reports whether the save was let through unjudged, and leaves bytes that its writer may never have read.
func (s *Save) isPart() bool {
	return s.decision.Route == policy.Append || s.decision.Locked && s.Kind != save.Rewrite && s.Kind != save.Replace
}

// commit needs f.mu.
func (s *Save) commit(durable bool) (asWritten bool, err error) {
	s.final = true
	if s.State() == save.Suspended && (s.f.save != nil || s.f.stat.Version != s.onDisk) {
		_ = s.settle(s.overtakenBy(nil))
		s.now, _ = s.g.load(s.f, s.limit())
	}
	if s.f.save == s {
		s.f.save = nil
	}
	if s.Staged() == nil {
		s.End(false)
		s.g.openSaves.end(s.logged)
		s.commitInPlace()
		return true, nil
	}
	asWritten, err = s.publish(durable)
	if err != nil {
		var dispensable bool
		dispensable, err = s.abandon(err)
		if !dispensable {
			s.End(true) // with its line in the log, for Recover
			return false, err
		}
	}
	s.End(false)
	s.g.openSaves.end(s.logged)
	if durable && err == nil {
		err = s.g.Root.SyncName(s.f.path)
	}
	return asWritten, err
}

func (s *Save) commitInPlace() {
	if !s.Wrote() {
		if stat, err := s.g.Root.Stat(s.f.path); err == nil && stat.Size == s.f.stat.Size {
			s.f.stat = stat
			s.g.step(policy.Retouched{Writer: s.w.Writer, Path: s.f.path, Before: s.now.Version, After: stat.Version})
		}
		return
	}
	change, differs := s.arrive(s.op(), nil, s.visible())
	if differs && (s.class == scope.Guarded || change.Before.Exists()) {
		s.g.record(change)
	}
	s.saved(policy.Saved{After: s.f.copy(), Part: s.isPart()})
}

// errRefused says that s.verdict is a refusal, which abandon is to record.
var errRefused = errors.New("refused")

func (s *Save) publish(durable bool) (asWritten bool, err error) {
	own, whole, err := s.Content(s.limit())
	switch {
	case s.verdict.Reason != "":
		return false, errRefused
	case err != nil || s.Failure() != nil:
		return false, errors.Join(err, s.Failure())
	case s.CutOff():
		return false, &Error{Code: IOError, Path: s.f.path, Message: "its writer was killed"}
	}
	if durable {
		if err := s.Pending().Sync(); err != nil {
			return false, err
		}
	}
	if err := s.noticeOutsideChange(); err != nil {
		return false, err
	}
	staged, err := publish.Stat(s.Staged())
	if err != nil {
		return false, err
	}
	s.verdict = s.judgeWhole(own, whole)
	if announced := s.w.announcement; announced != nil && staged.Size != announced.size {
		s.verdict.Reason = policy.Changed // a writer that had only stalled takes this for a lost race, and starts again
	}
	if s.verdict.Reason != "" {
		return false, errRefused
	}
	final := own
	if s.verdict.Merges {
		final = []byte(s.verdict.Merged)
		if err := errors.Join(s.g.History.Put(history.Sum(own), own), s.Pending().Set(final)); err != nil {
			return false, err
		}
	}
	s.Pending().Displace = s.displace
	err = s.Publish(s.f.path, !s.onDisk.Exists())
	switch {
	case errors.Is(err, publish.ErrExists): // a program outside the guard has just made the file
		err = s.reload()
		s.verdict = policy.Verdict{Reason: policy.Exists}
		return false, cmp.Or(err, errRefused)
	case err != nil:
		return false, err
	case !s.verdict.Merges && len(s.appenders) == 0:
		s.landed(history.Write, own, s.visible())
		return true, nil
	}
	s.recordCombined(own, final, staged.Version, whole)
	return false, nil
}

// noticeOutsideChange makes the final verdict rest on the real file.
func (s *Save) noticeOutsideChange() error {
	stat, err := s.g.Root.Restat(s.f.path, s.onDisk)
	if err != nil || stat.Version == s.onDisk || s.created.Exists() && s.created.SameInode(stat.Version) && stat.Size == 0 {
		return err
	}
	s.DropCarried()
	s.appenders, s.created = nil, identity.Version{}
	if err := s.reload(); err != nil {
		return err
	}
	return s.keep()
}

// recordCombined records a save that was merged or had appends carried over, and after it each of those.
// The writer has seen only its own content, so its next save is merged from that.
func (s *Save) recordCombined(own, final []byte, staged identity.Version, whole bool) {
	change, _ := s.arrive(history.Write, nil, &policy.Content{})
	end := change.After
	written := policy.Copy{Content: &policy.Content{}, Version: staged}
	if whole {
		written.Content.Learn(history.Sum(own))
	}
	if len(s.appenders) > 0 {
		change.After = Mark{Version: staged, Mode: end.Mode}
		if whole {
			change.After.Hash, change.After.Version.Size = history.Sum(final), int64(len(final))
			s.g.warn(s.g.History.Put(change.After.Hash, final))
		}
	}
	s.f.onlyBy = ""
	s.g.record(append([]history.Change{change}, s.carriedChanges(change.After, end)...)...)
	s.saved(policy.Saved{After: written, Combined: true})
}

func (s *Save) carriedChanges(from, end Mark) (changes []history.Change) {
	for i, data := range s.Carried() {
		to := Mark{Version: from.Version, Mode: from.Mode}
		to.Version.Size += int64(len(data))
		if i == len(s.appenders)-1 {
			to = end
		}
		changes = append(changes, history.Change{
			Op: history.Append, Path: s.f.path, Time: time.Now(), Author: s.appenders[i].Author(), Before: from, After: to,
		})
		from = to
	}
	return changes
}

// abandon leaves the file as it was before a staged save that is not published, and returns the error for
// its writer. dispensable is false if the staged file is the only copy of what that takes for saved.
func (s *Save) abandon(cause error) (dispensable bool, err error) {
	var kept *[]byte
	if own, whole, _ := s.Content(s.limit()); whole && (s.Wrote() || s.Failure() == nil) {
		kept = &own
	}
	switch {
	case errors.Is(cause, errRefused):
		dispensable, err = true, s.refuse(s.verdict, kept)
		if kept != nil && len(*kept) == 0 {
			s.f.unemptied = s
		}
	case s.w.intent != nil || s.Failure() != nil:
		dispensable, err = true, cause // its writer has had the error
	case kept != nil:
		refusal := s.recordRefusal(policy.Verdict{Reason: ReasonInterrupted, Since: time.Now().UnixNano(), Base: s.Text(), Seen: s.Text(), SeenState: s.now.State}, kept)
		dispensable, err = refusal.Conflict != "", cause
	default:
		err = cause
	}
	if s.created.Exists() {
		s.g.warn(s.putBack())
	} else if len(s.appenders) > 0 {
		s.f.become(s.f.stat, &policy.Content{})
		s.g.record(s.carriedChanges(s.now.State, s.f.state())...)
	}
	return dispensable || s.created.Exists(), err
}

// putBack undoes the creation of a file whose save is not published. If its writer
// had taken the old file away, that comes back: the writer may not notice the refusal.
func (s *Save) putBack() error {
	if text := s.Text(); !text.Exists || text.Lost {
		return s.g.Root.Remove(s.f.path)
	}
	err := s.g.overwrite(s.f.path, s.now.bytes, s.now.Mode)
	removal := s.f.removal
	change, _ := s.arrive(history.Write, nil, &policy.Content{})
	change.Tools, change.Restores = nil, true
	s.g.record(change)
	s.f.removal = removal
	return err
}
