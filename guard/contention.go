package guard

import (
	"errors"
	"os"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// This file handles a writer that needs a file while another's save of it is open, or just after another has replaced
// it.

// LikelyRefused reports whether a staged save is likely to be refused for its content. Another writer should not be
// refused for the sake of such a save. The caller lets that writer go first, and then calls [Save.RefuseOvertaken].
func (s *Save) LikelyRefused() bool {
	switch {
	case s.created.Exists() || len(s.appenders) > 0 || !s.awaitsContent():
		return false
	case s.Wrote():
		return s.Failure() != nil || s.judgeStaged(s.decision.JudgeWhole).Reason != ""
	}
	return true
}

// RefuseOvertaken refuses a save because w has replaced or removed its file. Commit must follow.
func (s *Save) RefuseOvertaken(w *Writer) {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	_ = s.applyVerdict(s.conflictWith(w))
	s.current = snapshot{State: s.file.state(), content: s.file.content}
}

// conflictWith returns the refusal of a save whose file w has changed while it was open. If w is nil, the authors are
// taken from history.
func (s *Save) conflictWith(w *Writer) policy.Verdict {
	began := s.Now()
	began.At = s.writer.arrived
	changed := snapshot{State: s.file.state(), content: s.file.content}
	v := policy.Describe(&policyFile{guard: s.guard, file: s.file, current: changed}, began)
	v.Reason = policy.Changed
	v.Base, v.Seen = s.Text(), s.Text()
	if w != nil {
		v.Against = history.Parties{w.Author().Party()}
	}
	return v
}

// JudgeOtherWriter gives the verdict on a step that another writer, w, wants to take while s is still open. If w has
// read the file, it is stale, because it cannot have seen what s will leave. If the result is nil, end s before taking
// the step.
func (s *Save) JudgeOtherWriter(w *Writer, route policy.Route) error {
	a := s.guard.newAttempt(w, s.guard.lockFile(s.file.path), route)
	defer a.unlock()
	return a.judgeAgainstOpenSave()
}

// judgeAgainstOpenSave judges the attempt as if the file's open save had already been published.
func (a *attempt) judgeAgainstOpenSave() error {
	s := a.file.save
	if s.visible() == s.current.content {
		return nil // it has changed nothing yet
	}
	// The bytes that s will leave have no version yet.
	a.current = snapshot{content: s.visible()}
	a.absence = policy.BeingSaved
	return a.refuse(a.judge(), nil)
}

// Carry handles an append by another writer, w, while s is staged. It calls write, which appends data to the real
// file. It also remembers data, to append it to the staged content too, since publishing that would otherwise lose it.
func (s *Save) Carry(w *Writer, data []byte, write func() error) error {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	before, _ := s.guard.Root.Stat(s.file.path)
	if err := write(); err != nil {
		return err
	}
	s.Save.Carry(data)
	s.appenders = append(s.appenders, w)
	if after, err := s.guard.Root.Stat(s.file.path); err == nil && before.Version == s.diskVersion {
		s.file.stat, s.diskVersion = after, after.Version
	}
	return nil
}

// Judge gives the verdict that a write to path would get, and records a refusal, but begins no save.
func (g *Guard) Judge(w *Writer, path string, kind save.Kind) error {
	route := routes[kind]
	if route == policy.Replace {
		route = policy.Overwrite // nothing will be staged, so no later verdict or merge can follow
	}
	a, err := g.beginAttempt(w, path, route, kind == save.Append)
	if err != nil {
		return err
	}
	defer a.unlock()
	if a.file.save != nil && a.decision.HasObservation() && a.file.save.visible() != a.current.content {
		return a.judgeAgainstOpenSave()
	}
	return a.refuse(a.judge(), nil)
}

// JudgeOpen gives an editor its verdict as soon as it opens path for writing. Other programs get theirs at the first
// write. An editor opens a file for writing only to save it, and it cleans up after a failed open, but not after a
// failed write.
func (g *Guard) JudgeOpen(w *Writer, path string) error {
	if !w.Is(identity.Editor) || g.options.Merge {
		return nil
	}
	return g.Judge(w, path, save.Modify)
}

// refuseBackup refuses a write to path if that is the backup of an editor's save in progress. w has then looked the
// file up by its old name, just before the editor renamed it. Its write would be removed together with the backup.
func (g *Guard) refuseBackup(w *Writer, path string) error {
	if !g.hasEntry(path) {
		return nil
	}
	f := g.lockFile(path)
	original := f.backupOf(w)
	g.unlockFile(f)
	if original == "" {
		return nil
	}
	return g.RefuseReplaced(w, original, false)
}

// RefuseReplaced refuses a write that is meant for path, but has reached a file that has just been replaced or renamed
// away. If kernelRetries is set, the kernel will look the name up again and repeat the request. The refusal is then
// recorded only if that fails too.
func (g *Guard) RefuseReplaced(w *Writer, path string, kernelRetries bool) error {
	a, err := g.beginAttempt(w, path, policy.Overwrite, false)
	if err != nil {
		return err
	}
	defer a.unlock()
	v := policy.Describe(&a.policyFile, policy.Copy{At: w.arrived})
	v.Reason = policy.Changed
	if kernelRetries {
		isRetry := a.takeRetry(v)
		if !isRetry {
			a.expectRetry(v)
			return a.refusalError(v)
		}
	}
	a.noRetry = true
	return a.refuse(v, nil)
}

// KeepDisplacedWrites keeps, as a conflict, what w has written to a file after somebody put another in its place at
// path. That happens if `sed -i` edits the log while `make > log` runs. size is how many bytes the file had before
// those writes.
func (g *Guard) KeepDisplacedWrites(w *Writer, path string, file *os.File, size int64) error {
	if g.classify(w, path) != scope.Guarded {
		return nil
	}
	a, err := g.beginAttempt(w, path, policy.Append, false)
	if err != nil {
		return err
	}
	defer a.unlock()
	last, _ := history.First(g.History.Records(path))
	v := policy.Verdict{
		Reason: ReasonDisplaced, Against: history.Parties{last.Author.Party()}, Since: last.Time.UnixNano(),
	}
	content, err := publish.ReadAll(file, a.readLimit())
	if errors.Is(err, publish.ErrTooLarge) {
		a.recordRefusal(v, nil)
		return nil
	}
	if err == nil {
		v.Base = asText(content[:min(size, int64(len(content)))], true)
		v.Seen = v.Base
		a.recordRefusal(v, &content)
	}
	return err
}
