package guard

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// errRefused says that s.verdict is a refusal, which abandon has to record.
var errRefused = errors.New("refused")

// Commit ends the save. Staged content is judged once more, and published. If durable is set, it is also synced.
// asWritten is false if the file now holds something other than what was written, as after a refusal or a merge.
func (s *Save) Commit(durable bool) (asWritten bool, err error) {
	s.file = s.guard.lockFile(s.file.path) // the entry may have been swept while the save was suspended
	asWritten, err = s.commit(durable)
	s.unlock()
	for _, link := range s.hardLinks {
		link.file = s.guard.lockFile(link.file.path)
		change, differs := link.noteWritten(s.op(), nil, &policy.Content{})
		if differs {
			change.Losses = nil // the record of the save's own path has them
			s.guard.record(change)
		}
		if asWritten {
			link.reportSaved(policy.Saved{After: link.file.asCopy(), Part: s.isPartial()})
		}
		link.unlock()
	}
	return asWritten, err
}

func (s *Save) op() history.Op {
	if s.Kind == save.Append {
		return history.Append
	}
	return history.Write
}

// isPartial reports whether the save leaves bytes in the file that its writer may never have read. That is so for an
// append, and for a write in place under a lock. Neither is judged, so neither may bring the writer up to date.
func (s *Save) isPartial() bool {
	truncates := s.Kind == save.Rewrite || s.Kind == save.Replace
	return s.decision.Route == policy.Append || s.decision.Locked && !truncates
}

// commit is Commit for the save's own path. It needs file.mu.
func (s *Save) commit(durable bool) (asWritten bool, err error) {
	s.noRetry = true
	if s.State() == save.Suspended && (s.file.save != nil || s.file.stat.Version != s.diskVersion) {
		// Somebody has changed the file, or has begun to, while this save was suspended.
		_ = s.applyVerdict(s.conflictWith(nil))
		s.current, _ = s.guard.load(s.file, s.readLimit())
	}
	if s.file.save == s {
		s.file.save = nil
	}
	if s.Staged() == nil {
		s.End(false)
		s.guard.openSaves.end(s.logID)
		s.commitInPlace()
		return true, nil
	}
	asWritten, err = s.judgeAndPublish(durable)
	if err != nil {
		var canDiscard bool
		canDiscard, err = s.abandon(err)
		if !canDiscard {
			s.End(true) // the save also stays in the log, so that Recover finds its staging file
			return false, err
		}
	}
	s.End(false)
	s.guard.openSaves.end(s.logID)
	if durable && err == nil {
		err = s.guard.Root.SyncName(s.file.path)
	}
	return asWritten, err
}

// commitInPlace records a save whose writes have gone straight to the real file.
func (s *Save) commitInPlace() {
	if !s.Wrote() {
		// Truncating an empty file writes nothing, but gives it a new version. That must not make the writer stale.
		if stat, err := s.guard.Root.Stat(s.file.path); err == nil && stat.Size == s.file.stat.Size {
			s.file.stat = stat
			s.guard.applyEvent(policy.Touched{
				Writer: s.writer.Writer, Path: s.file.path, Before: s.current.Version, After: stat.Version,
			})
		}
		return
	}
	change, differs := s.noteWritten(s.op(), nil, s.visible())
	if differs && (s.class == scope.Guarded || change.Before.Exists()) {
		s.guard.record(change)
	}
	s.reportSaved(policy.Saved{After: s.file.asCopy(), Part: s.isPartial()})
}

// judgeAndPublish gives the last verdict on a staged save. If that allows, it renames the staging file into place and
// records the change. After an error, the caller must call abandon.
func (s *Save) judgeAndPublish(durable bool) (asWritten bool, err error) {
	own, whole, err := s.Content(s.readLimit())
	switch {
	case s.verdict.Reason != "":
		return false, errRefused
	case err != nil || s.Failure() != nil:
		return false, errors.Join(err, s.Failure())
	case s.WriterKilled():
		return false, &Error{Code: IOError, Path: s.file.path, Message: "its writer was killed"}
	}
	if durable {
		if err := s.Pending().Sync(); err != nil {
			return false, err
		}
	}
	if err := s.reloadIfChanged(); err != nil {
		return false, err
	}
	staged, err := publish.Stat(s.Staged())
	if err != nil {
		return false, err
	}
	s.verdict = s.judgeWhole(own, whole)
	if announced := s.writer.announcement; announced != nil && staged.Size != announced.size {
		// The write was cut short. If its writer had only stalled, it takes this for a lost race and starts again.
		s.verdict.Reason = policy.Changed
	}
	if s.verdict.Reason != "" {
		return false, errRefused
	}
	final := own
	if s.verdict.Merges {
		final = []byte(s.verdict.Merged)
		// The writer's own content is stored because it is the base for merging its next save.
		storeErr := s.guard.History.Put(history.Sum(own), own)
		if err := errors.Join(storeErr, s.Pending().Set(final)); err != nil {
			return false, err
		}
	}
	s.Pending().Displace = s.keepAndUnlink
	err = s.Publish(s.file.path, !s.diskVersion.Exists())
	switch {
	case errors.Is(err, publish.ErrExists): // a program outside the guard has just made the file
		err = s.reload()
		s.verdict = policy.Verdict{Reason: policy.Exists}
		return false, cmp.Or(err, errRefused)
	case err != nil:
		return false, err
	case !s.verdict.Merges && len(s.appenders) == 0:
		s.recordWrite(history.Write, own, s.visible())
		return true, nil
	}
	s.recordCombined(own, final, staged.Version, whole)
	return false, nil
}

// reloadIfChanged loads and keeps the real file again if a program outside the guard has changed it during the save.
// The last verdict is then about the content that would really be replaced.
func (s *Save) reloadIfChanged() error {
	stat, err := s.guard.Root.Restat(s.file.path, s.diskVersion)
	if err != nil || stat.Version == s.diskVersion {
		return err
	}
	if s.created.Exists() && s.created.SameInode(stat.Version) && stat.Size == 0 {
		return nil // it is still the empty file that Create made, with other metadata
	}
	s.DropCarried()
	s.appenders = nil
	s.created = identity.Version{}
	if err := s.reload(); err != nil {
		return err
	}
	return s.keepOldContent()
}

// recordCombined records a published save whose result includes others' work, because it was merged or is followed by
// carried appends. own is what the writer wrote, and final is that after any merge. Each append gets a record of its
// own. The writer has seen only own, so the policy is told that, and merges its next save from there.
func (s *Save) recordCombined(own, final []byte, staged identity.Version, whole bool) {
	change, _ := s.noteWritten(history.Write, nil, &policy.Content{})
	end := change.After
	written := policy.Copy{Content: &policy.Content{}, Version: staged}
	if whole {
		written.Content.Learn(history.Sum(own))
	}
	if len(s.appenders) > 0 {
		// The save's own record ends before the appends, in a state that the file never had on disk.
		change.After = history.State{Version: staged, Mode: end.Mode}
		if whole {
			change.After.Hash = history.Sum(final)
			change.After.Version.Size = int64(len(final))
			s.guard.warn(s.guard.History.Put(change.After.Hash, final))
		}
	}
	s.file.soleAuthor = ""
	s.guard.record(append([]history.Change{change}, s.carriedChanges(change.After, end)...)...)
	s.reportSaved(policy.Saved{After: written, Combined: true})
}

// carriedChanges returns a record for each carried append. Together they lead from one state to the other.
func (s *Save) carriedChanges(from, end history.State) (changes []history.Change) {
	for i, data := range s.Carried() {
		to := history.State{Version: from.Version, Mode: from.Mode}
		to.Version.Size += int64(len(data))
		if i == len(s.appenders)-1 {
			to = end
		}
		changes = append(changes, history.Change{
			Op: history.Append, Path: s.file.path, Time: time.Now(), Author: s.appenders[i].Author(),
			Before: from, After: to,
		})
		from = to
	}
	return changes
}

// abandon cleans up after a staged save that is not published. It leaves the file as it was, keeps the new content as
// a conflict if it should, and returns the error for the writer. canDiscard is false if the staging file is the only
// copy of content that the writer believes to be saved.
func (s *Save) abandon(cause error) (canDiscard bool, err error) {
	var kept *[]byte
	own, whole, _ := s.Content(s.readLimit())
	if whole && (s.Wrote() || s.Failure() == nil) {
		kept = &own
	}
	err = cause
	switch {
	case errors.Is(cause, errRefused):
		canDiscard = true
		err = s.refuse(s.verdict, kept)
		if kept != nil && len(*kept) == 0 {
			s.file.refusedTruncation = s
		}
	case s.writer.intent != nil || s.Failure() != nil:
		canDiscard = true // the writer gets the error, so it knows that nothing was saved
	case kept != nil:
		interrupted := policy.Verdict{
			Reason: ReasonInterrupted, Since: time.Now().UnixNano(),
			Base: s.Text(), Seen: s.Text(), SeenState: s.current.State,
		}
		refusal := s.recordRefusal(interrupted, kept)
		canDiscard = refusal.Conflict != ""
	}
	if s.created.Exists() {
		s.guard.warn(s.undoCreate())
	} else if len(s.appenders) > 0 {
		// The carried appends went to the real file too, and they stay there.
		s.file.setContent(s.file.stat, &policy.Content{})
		s.guard.record(s.carriedChanges(s.current.State, s.file.state())...)
	}
	return canDiscard || s.created.Exists(), err
}

// undoCreate removes the empty file that Create made, when its save is not published. If the writer had first removed
// or renamed an old file, the old content is put back instead, because the writer may not notice the refusal.
func (s *Save) undoCreate() error {
	if text := s.Text(); !text.Exists || text.Lost {
		return s.guard.Root.Remove(s.file.path)
	}
	err := s.guard.overwrite(s.file.path, s.current.bytes, s.current.Mode)
	removal := s.file.removal
	change, _ := s.noteWritten(history.Write, nil, &policy.Content{})
	change.Tools = nil
	change.Restores = true
	s.guard.record(change)
	s.file.removal = removal
	return err
}

// overwrite replaces the content of a file in place, so it is only for a file that nobody is reading yet. If mode is
// not zero, the file gets it.
func (g *Guard) overwrite(path string, content []byte, mode fs.FileMode) error {
	file, err := g.Root.Open(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if mode != 0 {
		err = errors.Join(err, file.Chmod(mode))
	}
	return errors.Join(err, file.Close())
}
