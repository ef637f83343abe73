package guard

import (
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

const (
	// maxIgnoredFile is the size up to which the old content of an ignored file is kept when the file is changed.
	maxIgnoredFile = 256 << 10
	// maxHashedAppend is the size up to which a file is hashed after each append.
	maxHashedAppend = 64 << 10
)

// attempt is one writer's attempt to change one file. Every kind of change goes through the same steps: load the file
// (reload), ask the policy (judge), and then either record a refusal (refuse), or keep the old content
// (keepOldContent), make the change and record it (recordWrite). Its methods need file.mu.
type attempt struct {
	policyFile
	writer *Writer
	class  scope.Class
	// decision is what the policy knew of the writer when the attempt began. Its methods give the verdicts.
	decision policy.Decision
	// appends is set if the old bytes stay in the file.
	appends bool
	// kept is set once history has the old content.
	kept bool
	// setsAside is set if git is taking uncommitted work out of the file, as `git stash` does.
	setsAside bool
	// noRetry is set if the kernel will not repeat the request after a refusal. See awaitedRetry.
	noRetry bool
	// newInode is a version of the inode that will be at the path afterwards, if that is known. It makes the stat
	// after the write cheaper.
	newInode identity.Version
}

// beginAttempt locks path's entry and loads the file. If it succeeds, call unlock.
func (g *Guard) beginAttempt(w *Writer, path string, route policy.Route, appends bool) (*attempt, error) {
	a := g.newAttempt(w, g.lockFile(path), route)
	a.appends = appends
	if err := a.reload(); err != nil {
		a.unlock()
		return nil, err
	}
	return a, nil
}

// newAttempt tells the policy of an attempt on f, which must be locked. It does not load the file.
func (g *Guard) newAttempt(w *Writer, f *file, route policy.Route) *attempt {
	a := &attempt{policyFile: policyFile{guard: g, file: f, actor: w.Actor()}, writer: w, class: g.classify(w, f.path)}
	a.decision.Attempt = policy.Attempt{
		Writer: w.Writer, Path: f.path, Route: route, Time: w.arrived, Locked: w.HoldsLock(f.path),
	}
	if w.intent != nil {
		a.decision.Intent = &policy.Intent{
			Expect: w.intent.Expect, Unconditional: w.intent.Unconditional, Unread: w.intent.Unread,
		}
	}
	if a.class == scope.Guarded {
		a.decision = g.applyEvent(a.decision.Attempt)
	}
	return a
}

func (a *attempt) unlock() { a.guard.unlockFile(a.file) }

// readLimit returns the size up to which the file is read and hashed.
func (a *attempt) readLimit() int64 {
	limit := int64(a.guard.Config.History.MaxFile)
	switch {
	case a.appends:
		return min(limit, maxHashedAppend)
	case a.class != scope.Guarded:
		return min(limit, maxIgnoredFile)
	}
	return limit
}

// reload brings a.current up to date with the file on disk.
func (a *attempt) reload() error {
	if a.current.Exists() {
		stat, err := a.guard.Root.Restat(a.file.path, a.current.Version)
		if err != nil || stat.Version == a.current.Version {
			return err
		}
	}
	current, err := a.guard.load(a.file, a.readLimit())
	if err != nil {
		return err
	}
	a.policyFile = policyFile{
		guard: a.guard, file: a.file, actor: a.actor, current: current,
		isSoleAuthor: a.file.soleAuthor == a.actor || !current.Exists(),
	}
	a.kept = false
	if a.file.removal.isBackupInProgress(a.writer) {
		a.absence = policy.SetAside
	}
	return a.notifyGitGuard()
}

// guarded reports whether the attempt gets a verdict. A change to a symlink or a device gets one only if its writer
// has an Intent.
func (a *attempt) guarded() bool {
	return a.class == scope.Guarded && (a.writer.intent != nil || !a.current.Exists() || a.current.Mode.IsRegular())
}

// tracked reports whether a rename records this file in history. An ignored file is recorded only if it was small
// enough to read.
func (a *attempt) tracked() bool {
	return a.class == scope.Guarded || a.class == scope.Kept && a.current.hasBytes
}

// judge gives the verdict on a step whose content is not known yet.
func (a *attempt) judge() policy.Verdict {
	if !a.guarded() {
		return policy.Verdict{}
	}
	return a.decision.Judge(&a.policyFile)
}

// judgeWhole gives the verdict on a whole new content. whole is false if that could not be read, for example because
// it is too large.
func (a *attempt) judgeWhole(content []byte, whole bool) policy.Verdict {
	if !a.guarded() {
		return policy.Verdict{}
	}
	return a.decision.JudgeWhole(&a.policyFile, asText(content, whole))
}

// losses returns the uncommitted work that others lose if the file's content becomes next.
func (a *attempt) losses(next authorship.Text) []history.Loss {
	if !a.guarded() {
		return nil
	}
	return a.decision.Losses(&a.policyFile, next)
}
