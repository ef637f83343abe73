package guard

import (
	"errors"
	"os"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// Save is one save, from its first verdict until it is recorded. The embedded save.Save holds its progress and its
// staged bytes, and the attempt judges and records it. A file has at most one Save that is not suspended. Its methods
// must not run concurrently.
type Save struct {
	*save.Save
	*attempt

	// verdict is the one from the save's beginning, until a later one replaces it.
	verdict policy.Verdict
	// diskVersion is the version that the real file should have while the save is staged. Any other means that
	// somebody else has changed it.
	diskVersion identity.Version
	// created is the version of the empty file that Create made, if the save began that way.
	created identity.Version
	// logID is the save's id in the log of open saves, or 0.
	logID int
	// written stands for what has been written so far, once a reader has opened it. Each write resets it. It needs
	// file.mu.
	written *policy.Content
	// appenders has the writer of each carried append. See Carry.
	appenders []*Writer
	// hardLinks has an attempt for each of the file's other names.
	hardLinks []*attempt
}

// routes maps each kind of save to the policy's coarser classification.
var routes = [...]policy.Route{
	save.Replace:  policy.Replace,
	save.Revise:   policy.Replace,
	save.Rewrite:  policy.Overwrite,
	save.Modify:   policy.Overwrite,
	save.Continue: policy.Append,
	save.Append:   policy.Append,
}

// Begin gives the verdict on a change to an existing file, and keeps its old content. It returns nil if the guard has
// no interest in the file. Otherwise, the caller must end the save with Commit.
func (g *Guard) Begin(w *Writer, path string, kind save.Kind) (*Save, error) {
	if err := g.refuseBackup(w, path); err != nil {
		return nil, err
	}
	if g.classify(w, path) == scope.Free {
		return nil, nil
	}
	a, err := g.beginAttempt(w, path, routes[kind], kind == save.Append)
	if err != nil {
		return nil, err
	}
	defer a.unlock()
	if !a.current.Exists() || a.class == scope.Kept && a.current.Version.Size > maxIgnoredFile {
		return nil, nil
	}
	s := &Save{Save: save.New(kind), attempt: a, verdict: a.judge()}
	if kind == save.Append && a.followsRefusedTruncation() {
		s.verdict = a.file.refusedTruncation.verdict
	}
	if err := a.refuse(s.verdict, nil); err != nil {
		return nil, err
	}
	if kind == save.Append {
		err = g.History.Reserve()
	} else {
		err = a.keepOldContent()
	}
	if err != nil {
		return nil, err
	}
	// A truncation is staged even if it cannot be refused any more, so that nobody reads half of the new content.
	truncates := kind == save.Replace && a.class == scope.Guarded && a.current.Version.Size > 0
	if truncates || s.needsStaging() {
		if err := s.stage(); err != nil {
			return nil, err
		}
	}
	s.diskVersion = a.file.stat.Version
	a.file.save = s
	return s, nil
}

// followsRefusedTruncation reports whether the writer's terminal has just been refused emptying the file. In
// `: > f; cat new >> f` the shell does not notice that refusal, and the append would put the new text after the old.
// So it is refused too.
func (a *attempt) followsRefusedTruncation() bool {
	refused := a.file.refusedTruncation
	return refused != nil && a.writer.SharesTerminal(refused.writer.Image) &&
		time.Duration(a.writer.arrived-refused.writer.arrived) < history.RejoinWindow
}

// Create is Begin for a new file. If the verdict allows, it calls create, which must make the file, empty. It returns
// nil if the guard has no interest in the file.
func (g *Guard) Create(
	w *Writer, path string, kind save.Kind, create func() (identity.Version, error),
) (*Save, error) {
	if w.Is(identity.Editor) {
		g.applyEvent(policy.Created{Writer: w.Writer, Path: path, Time: w.arrived})
	}
	if g.classify(w, path) == scope.Free {
		_, err := create()
		return nil, err
	}
	a, err := g.beginAttempt(w, path, routes[kind], false)
	if err != nil {
		return nil, err
	}
	defer a.unlock()
	if a.current.Exists() {
		return nil, os.ErrExist
	}
	a.continueRemoval()
	s := &Save{Save: save.New(save.Replace), attempt: a, verdict: a.judge()}
	refusal := a.refuse(s.verdict, nil)
	if err := errors.Join(refusal, g.History.Reserve()); err != nil {
		return nil, err
	}
	if s.created, err = create(); err != nil {
		return nil, err
	}
	s.newInode, s.diskVersion = s.created, s.created
	s.Save.Changing()
	if a.absence == policy.TakenAway && !a.decision.Locked {
		// The writer has removed the file in order to write it anew. Others must wait, or they would find it empty.
		s.Hold()
	}
	if s.needsStaging() {
		if err := s.stage(); err != nil {
			return nil, errors.Join(err, s.undoCreate())
		}
	} else if a.class == scope.Guarded {
		s.logID = g.openSaves.begin(s)
	}
	a.file.save = s
	return s, nil
}

// needsStaging reports whether the writes must not reach the real file yet. That is so if the new content may still be
// refused or merged, or if the writer has an Intent, which promises it all or nothing.
func (s *Save) needsStaging() bool {
	if s.decision.Route != policy.Replace || !s.guarded() {
		return false
	}
	if s.Kind == save.Revise && !s.current.hasBytes {
		return false // the staging file would have to start as a copy of the old bytes
	}
	return s.writer.intent != nil || s.verdict.AwaitsSource || s.decision.AwaitsContent(&s.policyFile)
}

// stage makes the staging file, which takes the writes from now on.
func (s *Save) stage() error {
	pending, err := publish.Replacement(s.guard.Root, s.file.path, s.guard.stagingDir())
	if err != nil {
		return err
	}
	if s.Kind == save.Revise {
		// The writer writes over the content that it knows. In a merge, that is its older copy.
		known := s.current.bytes
		if s.verdict.Merges {
			known = []byte(s.verdict.Base.Content)
		}
		if err := pending.Set(known); err != nil {
			pending.Discard()
			return err
		}
	}
	s.Stage(pending)
	s.logID = s.guard.openSaves.begin(s)
	return nil
}

// AddHardLink tells the save of a hard link to its file. Commit then updates that path's history and observations too.
// Call it before the first write.
func (s *Save) AddHardLink(path string) {
	if s.guard.classify(s.writer, path) != scope.Guarded {
		return
	}
	if link, err := s.guard.beginAttempt(s.writer, path, s.decision.Route, s.appends); err == nil {
		s.hardLinks = append(s.hardLinks, link)
		link.unlock()
	}
}

// Path returns the file that is being saved.
func (s *Save) Path() string { return s.file.path }

// Writer returns who is saving.
func (s *Save) Writer() *Writer { return s.writer }

// Locked reports whether the writer holds a lock on the file.
func (s *Save) Locked() bool { return s.decision.Locked }

// HasObservation reports whether the writer has an observation of the file.
func (s *Save) HasObservation() bool { return s.decision.HasObservation() }

// Changing must be called before each change to the file's bytes. If a shell has opened the file, source is the
// process that writes to it, such as cmd in `cmd > f`. Otherwise it is nil.
func (s *Save) Changing(source *Writer) {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	s.Save.Changing()
	s.written = nil
	if source == nil || s.decision.Source != nil || s.class != scope.Guarded {
		return
	}
	s.decision.Source = &source.Writer
	s.decision.Tools = s.guard.applyEvent(s.decision.Attempt).Tools
	if s.verdict.AwaitsSource {
		_ = s.applyVerdict(s.judge()) // the write that follows returns any refusal
	}
}

// applyVerdict takes a verdict that is given while the save is open, and returns its error if it is a refusal. Only
// Commit records that refusal, so that the conflict has everything that was written.
func (s *Save) applyVerdict(v policy.Verdict) error {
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
		s.file.mu.Lock()
		defer s.file.mu.Unlock()
		if s.writer.intent != nil || !s.guarded() || !s.decision.AwaitsContent(&s.policyFile) {
			return nil
		}
		content, whole, _ := s.Content(s.readLimit())
		start := asText(content[:min(size, int64(len(content)))], whole)
		switch {
		case !whole:
			return nil
		case offset == 0 && s.writer.Is(identity.Agent):
			// A harness writes a file in one piece, so this is all of it. Codex ignores an error from close, so the
			// refusal has to come from the write.
			return s.applyVerdict(s.decision.JudgeWhole(&s.policyFile, start))
		}
		return s.applyVerdict(s.decision.JudgeStart(&s.policyFile, start.Content))
	})
}

// Flush notes that one descriptor of the file was closed, and returns the error that the save would get if it ended
// now. Other descriptors may still be open, so it decides nothing. killed reports whether the closing process is being
// killed.
func (s *Save) Flush(killed func() bool) error {
	err := s.Failure()
	if err == nil && s.Wrote() {
		if v := s.judgeStaged(s.decision.JudgeClose); v.Reason != "" {
			err = s.refusalError(v)
		}
	}
	s.Flushing(err, killed)
	return err
}

// judgeStaged gives the verdict on what has been staged so far, without acting on it.
func (s *Save) judgeStaged(judge func(policy.File, authorship.Text) policy.Verdict) policy.Verdict {
	if s.Staged() == nil || s.writer.intent != nil {
		return policy.Verdict{}
	}
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	if s.State() == save.Suspended && s.file.stat.Version != s.diskVersion {
		return s.conflictWith(nil)
	}
	if !s.guarded() || !s.decision.AwaitsContent(&s.policyFile) {
		return policy.Verdict{}
	}
	content, whole, _ := s.Content(s.readLimit())
	return judge(&s.policyFile, asText(content, whole))
}

// visible returns the content that a reader gets while s is open. It needs file.mu.
func (s *Save) visible() *policy.Content {
	if !s.Wrote() && s.Staged() == nil {
		return s.current.content
	}
	if s.written == nil {
		s.written = &policy.Content{}
	}
	return s.written
}
