package guard

import (
	"errors"
	"os"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// Save is a save.Save from its verdict to its record. A file has at most one that is not suspended.
// Its methods must not run concurrently.
type Save struct {
	*save.Save
	*attempt

	// verdict is the latest: the one at its beginning, or the refusal that has ended its chances.
	verdict policy.Verdict
	// onDisk is the version that the real file should have while the save is staged.
	onDisk  identity.Version
	created identity.Version // of the new file, while it was empty
	logged  int              // its entry in the log of open saves
	// view is what readers have seen since the last write. It needs f.mu.
	view *policy.Content
	// appenders made the carried appends.
	appenders []*Writer
	// twins are the file's other names.
	twins []*attempt
}

var routes = [...]policy.Route{
	save.Replace: policy.Replace, save.Revise: policy.Replace, save.Rewrite: policy.Overwrite, save.Modify: policy.Overwrite,
	save.Continue: policy.Append, save.Append: policy.Append,
}

// Begin gives the verdict on a change to an existing file, and makes its old
// content safe. It returns nil if the guard has no interest in the file.
func (g *Guard) Begin(w *Writer, path string, kind save.Kind) (*Save, error) {
	if err := g.refuseBackup(w, path); err != nil || g.classify(w, path) == scope.Free {
		return nil, err
	}
	a, err := g.attempt(w, path, routes[kind], kind == save.Append)
	if err != nil {
		return nil, err
	}
	defer a.end()
	if !a.now.Exists() || a.class == scope.Kept && a.now.Version.Size > smallFile {
		return nil, nil
	}
	s := &Save{Save: save.New(kind), attempt: a, verdict: a.judge()}
	// `: > f` ignores its refusal, and `cat new >> f` would then double the file.
	if last := a.f.unemptied; kind == save.Append && last != nil && w.SharesTerminal(last.w.Image) &&
		time.Duration(w.arrived-last.w.arrived) < history.RejoinWindow {
		s.verdict = last.verdict
	}
	if err := a.refuse(s.verdict, nil); err != nil {
		return nil, err
	}
	if kind == save.Append {
		err = g.History.Reserve()
	} else {
		err = a.keep()
	}
	// A truncation is staged in any case, so that nobody reads half of the new content.
	if err == nil && (kind == save.Replace && a.class == scope.Guarded && a.now.Version.Size > 0 || s.needsStaging()) {
		err = s.stage()
	}
	if err != nil {
		return nil, err
	}
	s.onDisk, a.f.save = a.f.stat.Version, s
	return s, nil
}

// Create gives the verdict on a new file, and calls create to make it, empty.
// It returns nil if the guard has no interest in the file.
func (g *Guard) Create(w *Writer, path string, kind save.Kind, create func() (identity.Version, error)) (*Save, error) {
	if w.Is(identity.Editor) {
		g.step(policy.Created{Writer: w.Writer, Path: path, Time: w.arrived})
	}
	if g.classify(w, path) == scope.Free {
		_, err := create()
		return nil, err
	}
	a, err := g.attempt(w, path, routes[kind], false)
	if err != nil {
		return nil, err
	}
	defer a.end()
	if a.now.Exists() {
		return nil, os.ErrExist
	}
	a.rejoin()
	s := &Save{Save: save.New(save.Replace), attempt: a, verdict: a.judge()}
	if err := errors.Join(a.refuse(s.verdict, nil), g.History.Reserve()); err != nil {
		return nil, err
	}
	if s.created, err = create(); err != nil {
		return nil, err
	}
	s.incoming, s.onDisk = s.created, s.created
	s.Save.Changing()
	if a.absence == policy.TakenAway && !a.decision.Locked {
		s.Hold() // it is the second half of a save, and nobody must find the file empty
	}
	if s.needsStaging() {
		if err := s.stage(); err != nil {
			return nil, errors.Join(err, s.putBack())
		}
	} else if a.class == scope.Guarded {
		s.logged = g.openSaves.begin(s)
	}
	a.f.save = s
	return s, nil
}

// needsStaging reports whether the content may yet be refused or merged, or is promised whole.
func (s *Save) needsStaging() bool {
	if s.decision.Route != policy.Replace || !s.guarded() || s.Kind == save.Revise && !s.now.read {
		return false
	}
	return s.w.intent != nil || s.verdict.AwaitsSource || s.decision.AwaitsContent(&s.past)
}

func (s *Save) stage() error {
	pending, err := publish.Replacement(s.g.Root, s.f.path, s.g.stagingDir())
	if err != nil {
		return err
	}
	if s.Kind == save.Revise {
		known := s.now.bytes
		if s.verdict.Merges {
			known = []byte(s.verdict.Base.Content)
		}
		if err := pending.Set(known); err != nil {
			pending.Discard()
			return err
		}
	}
	s.Stage(pending)
	s.logged = s.g.openSaves.begin(s)
	return nil
}

// AlsoAt tells the save of another name of its file, whose history and
// observations then follow. Call it before the first write.
func (s *Save) AlsoAt(path string) {
	if s.g.classify(s.w, path) != scope.Guarded {
		return
	}
	if twin, err := s.g.attempt(s.w, path, s.decision.Route, s.appends); err == nil {
		s.twins = append(s.twins, twin)
		twin.end()
	}
}

// Path returns the file that is being saved.
func (s *Save) Path() string { return s.f.path }

// Writer returns who is saving.
func (s *Save) Writer() *Writer { return s.w }

// Locked reports whether the writer holds a lock on the file.
func (s *Save) Locked() bool { return s.decision.Locked }

// Informed reports whether the save rests on an observation.
func (s *Save) Informed() bool { return s.decision.Informed() }

// Changing must be called before each change to the file's bytes. source, if not nil, makes that change.
func (s *Save) Changing(source *Writer) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.Save.Changing()
	s.view = nil
	if source == nil || s.decision.Source != nil || s.class != scope.Guarded {
		return
	}
	s.decision.Source = &source.Writer
	s.decision.Tools = s.g.step(s.decision.Attempt).Tools
	if s.verdict.AwaitsSource {
		_ = s.settle(s.judge()) // the write that follows returns it
	}
}

// settle takes a verdict that comes while the save is open. A refusal is recorded at the end, with all that was written.
func (s *Save) settle(v policy.Verdict) error {
	if v.Reason != "" || s.verdict.AwaitsSource {
		s.verdict = v
	}
	if v.Reason == "" {
		return nil
	}
	err := s.refusalError(v)
	s.Refuse(err)
	return err
}

// Write adds data to a staged save. It fails once the content so far shows that the save will be refused.
func (s *Save) Write(data []byte, offset int64) error {
	return s.Save.Write(data, offset, func(size int64) error {
		s.f.mu.Lock()
		defer s.f.mu.Unlock()
		if s.w.intent != nil || !s.guarded() || !s.decision.AwaitsContent(&s.past) {
			return nil
		}
		content, whole, _ := s.Content(s.limit())
		start := asText(content[:min(size, int64(len(content)))], whole)
		switch {
		case !whole:
			return nil
		case offset == 0 && s.w.Is(identity.Agent): // it writes a file in one piece, and Codex ignores the close
			return s.settle(s.decision.JudgeWhole(&s.past, start))
		}
		return s.settle(s.decision.JudgeStart(&s.past, start.Content))
	})
}

// Flush notes the close of one descriptor, and reports what would happen if that
// were the last. It may not be, so it decides nothing.
func (s *Save) Flush(killed func() bool) error {
	err := s.Failure()
	if err == nil && s.Wrote() {
		if v := s.foresee(s.decision.JudgeClose); v.Reason != "" {
			err = s.refusalError(v)
		}
	}
	s.Flushing(err, killed)
	return err
}

// visible returns the content that a reader gets while s is open.
func (s *Save) visible() *policy.Content {
	if !s.Wrote() && s.Staged() == nil {
		return s.now.content
	}
	if s.view == nil {
		s.view = &policy.Content{}
	}
	return s.view
}
