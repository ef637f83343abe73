package guard

import (
	"errors"
	"os"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// What happens when a save is slow, or somebody else needs its file while it is open.

// foresee judges what has been staged so far.
func (s *Save) foresee(judge func(policy.File, authorship.Text) policy.Verdict) policy.Verdict {
	if s.Staged() == nil || s.w.intent != nil {
		return policy.Verdict{}
	}
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if s.State() == save.Suspended && s.f.stat.Version != s.onDisk {
		return s.overtakenBy(nil)
	}
	if !s.guarded() || !s.decision.AwaitsContent(&s.past) {
		return policy.Verdict{}
	}
	content, whole, _ := s.Content(s.limit())
	return judge(&s.past, asText(content, whole))
}

func (s *Save) awaitsContent() bool {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	return s.Staged() != nil && s.w.intent == nil && s.guarded() && s.decision.AwaitsContent(&s.past)
}

// Expiry is what becomes of a save whose timer has run out.
type Expiry uint8

const (
	// Publish has it committed as it stands. Like `make > log`, it then goes on in place.
	Publish Expiry = iota
	// Wait lets it go on holding the file.
	Wait
	// Suspend wants Save.Suspend: its content is yet to be judged, and a part is never judged as the whole.
	Suspend
)

// Expire says what becomes of s now that its timer has run out.
func (s *Save) Expire() Expiry {
	switch {
	case s.w.announcement != nil && s.Prolong():
		return Wait // it cannot be published in part, and has a known end
	case s.Failure() == nil && !s.CutOff() && len(s.appenders) == 0 && s.awaitsContent():
		return Suspend
	}
	return Publish
}

// Suspend gives the file back to others. If any changes it, s will be refused.
func (s *Save) Suspend() {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.Save.Suspend()
	s.f.save = nil
	if s.created.Exists() {
		s.g.warn(s.putBack())
		s.created, s.incoming, s.absence = identity.Version{}, identity.Version{}, policy.Present
		s.now.Version, s.onDisk, s.trail, s.account = s.f.stat.Version, s.f.stat.Version, nil, nil
	}
}

// Doubtful reports whether a staged save looks like being refused for its content.
// Nobody should then be refused for its sake: see Overtaken.
func (s *Save) Doubtful() bool {
	switch {
	case s.created.Exists() || len(s.appenders) > 0 || !s.awaitsContent():
		return false
	case s.Wrote():
		return s.Failure() != nil || s.foresee(s.decision.JudgeWhole).Reason != ""
	}
	return true
}

// Overtaken refuses a save because w has replaced or removed its file. Commit must follow.
func (s *Save) Overtaken(w *Writer) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	_ = s.settle(s.overtakenBy(w))
	s.now = snapshot{State: s.f.state(), content: s.f.content}
}

// overtakenBy describes the refusal of a save whose file has changed under it. If w is nil, history knows by whom.
func (s *Save) overtakenBy(w *Writer) policy.Verdict {
	began := s.Now()
	began.At = s.w.arrived
	v := policy.Describe(&past{g: s.g, f: s.f, now: snapshot{State: s.f.state(), content: s.f.content}}, began)
	v.Reason, v.Base, v.Seen = policy.Changed, s.Text(), s.Text()
	if w != nil {
		v.Against = []string{w.Author().String()}
	}
	return v
}

// Interrupt gives the verdict on another writer's step while s is still open.
// One that has observed the file cannot have seen what s will leave. If the
// result is nil, end s before taking the step.
func (s *Save) Interrupt(w *Writer, route policy.Route) error {
	a := s.g.newAttempt(w, s.g.lockFile(s.f.path), route)
	defer a.end()
	return a.judgeAgainstOpenSave()
}

func (a *attempt) judgeAgainstOpenSave() error {
	s := a.f.save
	if s.visible() == s.now.content {
		return nil
	}
	// The bytes that s will leave have no version yet.
	a.now, a.absence = snapshot{content: s.visible()}, policy.BeingSaved
	return a.refuse(a.judge(), nil)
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
	s.Save.Carry(data)
	s.appenders = append(s.appenders, w)
	if after, err := s.g.Root.Stat(s.f.path); err == nil && before.Version == s.onDisk {
		s.f.stat, s.onDisk = after, after.Version
	}
	return nil
}

// Judge gives the verdict on a write to path, and begins nothing.
func (g *Guard) Judge(w *Writer, path string, kind save.Kind) error {
	route := routes[kind]
	if route == policy.Replace {
		route = policy.Overwrite
	}
	a, err := g.attempt(w, path, route, kind == save.Append)
	if err != nil {
		return err
	}
	defer a.end()
	if a.f.save != nil && a.decision.Informed() && a.f.save.visible() != a.now.content {
		return a.judgeAgainstOpenSave()
	}
	return a.refuse(a.judge(), nil)
}

// Opening gives the verdict on w's opening path to write, if that comes so early. Editors open only
// to save, and clean up after a failed open, but not after a failed write.
func (g *Guard) Opening(w *Writer, path string) error {
	if !w.Is(identity.Editor) || g.options.Merge {
		return nil
	}
	return g.Judge(w, path, save.Modify)
}

// refuseBackup stops a write that has reached an editor's backup by the file's old name, and would be removed with it.
func (g *Guard) refuseBackup(w *Writer, path string) error {
	g.mu.Lock()
	known := g.files[path] != nil
	g.mu.Unlock()
	if !known {
		return nil
	}
	f := g.lockFile(path)
	original := f.backupOf(w)
	g.unlockFile(f)
	if original == "" {
		return nil
	}
	return g.Misdirected(w, original, false)
}

// Misdirected refuses a write that is meant for path, but has reached a file which has just left it.
// If retried is set, the kernel looks the name up again, and it is a refusal only if that fails too.
func (g *Guard) Misdirected(w *Writer, path string, retried bool) error {
	a, err := g.attempt(w, path, policy.Overwrite, false)
	if err != nil {
		return err
	}
	defer a.end()
	v := policy.Describe(&a.past, policy.Copy{At: w.arrived})
	v.Reason = policy.Changed
	if retried && !a.takeRetry(v) {
		a.expectRetry(v)
		return a.refusalError(v)
	}
	a.final = true
	return a.refuse(v, nil)
}

// KeepStray keeps what w has written to a file after somebody put another in its place at path, as `sed -i` does
// under `make > log`. The file had size bytes when that happened.
func (g *Guard) KeepStray(w *Writer, path string, file *os.File, size int64) error {
	if g.classify(w, path) != scope.Guarded {
		return nil
	}
	a, err := g.attempt(w, path, policy.Append, false)
	if err != nil {
		return err
	}
	defer a.end()
	last, _ := history.First(g.History.Records(path))
	v := policy.Verdict{Reason: ReasonDisplaced, Against: []string{last.Author.String()}, Since: last.Time.UnixNano()}
	content, err := publish.ReadAll(file, a.limit())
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
