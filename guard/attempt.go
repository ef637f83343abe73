package guard

import (
	"cmp"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/review"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

const (
	// smallFile is the size up to which an ignored file is kept when it is changed.
	smallFile = 256 << 10
	// hashedAppend is the size up to which a file is hashed after each append.
	hashedAppend = 64 << 10
)

// attempt is one writer's try at changing one file: it loads the file, has the
// policy judge, keeps the old content and records the result. Its methods need f.mu.
type attempt struct {
	past
	w        *Writer
	class    scope.Class
	decision policy.Decision
	// appends is set if the old bytes stay in the file.
	appends bool
	// kept is set once history has them.
	kept bool
	// setsAside is set if git is taking uncommitted work out of the file.
	setsAside bool
	// final is set if the kernel will not repeat the step after a refusal.
	final bool
	// incoming is the inode that is to take the path, if that is known.
	incoming identity.Version
}

// attempt locks path and gathers what a verdict needs. Pair it with end.
func (g *Guard) attempt(w *Writer, path string, route policy.Route, appends bool) (*attempt, error) {
	a := g.newAttempt(w, g.lockFile(path), route)
	a.appends = appends
	if err := a.reload(); err != nil {
		a.end()
		return nil, err
	}
	return a, nil
}

func (g *Guard) newAttempt(w *Writer, f *file, route policy.Route) *attempt {
	a := &attempt{past: past{g: g, f: f, actor: w.Actor()}, w: w, class: g.classify(w, f.path)}
	a.decision.Attempt = policy.Attempt{Writer: w.Writer, Path: f.path, Route: route, Time: w.arrived, Locked: w.Locks(f.path)}
	if w.intent != nil {
		a.decision.Intent = &policy.Intent{Expect: w.intent.Expect, Unconditional: w.intent.Unconditional, Unread: w.intent.Unread}
	}
	if a.class == scope.Guarded {
		a.decision = g.step(a.decision.Attempt)
	}
	return a
}

func (a *attempt) end() { a.g.unlockFile(a.f) }

// limit is the size up to which content is read and hashed.
func (a *attempt) limit() int64 {
	limit := int64(a.g.Config.History.MaxFile)
	switch {
	case a.appends:
		return min(limit, hashedAppend)
	case a.class != scope.Guarded:
		return min(limit, smallFile)
	}
	return limit
}

// reload brings now up to date with the real file.
func (a *attempt) reload() (err error) {
	if a.now.Exists() {
		if stat, err := a.g.Root.Restat(a.f.path, a.now.Version); err != nil || stat.Version == a.now.Version {
			return err
		}
	}
	now, err := a.g.load(a.f, a.limit())
	if err != nil {
		return err
	}
	a.past = past{g: a.g, f: a.f, actor: a.actor, now: now, ownsAll: a.f.onlyBy == a.actor || !now.Exists()}
	a.kept = false
	if a.f.removal.setsAsideFor(a.w) {
		a.absence = policy.SetAside
	}
	return a.tellKeeper()
}

// rejoin makes a creation continue the writer's own removal of the file, so that it is judged against what was there.
func (a *attempt) rejoin() {
	r := a.f.removal
	switch {
	case a.now.Exists() || r == nil || r.temporary || a.w.intent != nil:
		return
	case r.by.Process == a.w.Process && time.Since(r.at) < history.RejoinWindow:
		a.absence = policy.TakenAway
	case (r.movedTo != "" || r.by.Is(identity.Replacer)) && a.w.SharesTerminal(r.by.Image): // mv to another disk ends with an unlink
		a.absence = policy.MovedAway
		if a.actor.IsAgent() && policy.IsBackup(r.path, r.movedTo) {
			a.absence = policy.TakenAway
		}
	default:
		return
	}
	a.now, a.kept, a.ownsAll, a.setsAside = r.was, true, r.ownsAll, r.setsAside
	if !r.inFolder {
		return
	}
	if moved, err := a.g.peek(r.movedTo, a.limit()); err == nil && moved.read && moved.Version == r.was.Version {
		a.now.bytes, a.now.read, a.now.Hash = moved.bytes, true, history.Sum(moved.bytes)
		a.g.warn(a.g.History.Put(a.now.Hash, a.now.bytes))
	}
}

func (a *attempt) rejoined() bool {
	return a.absence == policy.TakenAway || a.absence == policy.MovedAway
}

// guarded reports whether the policy has a say.
func (a *attempt) guarded() bool {
	return a.class == scope.Guarded && (a.w.intent != nil || !a.now.Exists() || a.now.Mode.IsRegular())
}

// judge gives the verdict on a step whose content is not known yet.
func (a *attempt) judge() policy.Verdict {
	if !a.guarded() {
		return policy.Verdict{}
	}
	return a.decision.Judge(&a.past)
}

// judgeWhole gives the verdict on a whole new content, which is not at hand unless whole is set.
func (a *attempt) judgeWhole(content []byte, whole bool) policy.Verdict {
	if !a.guarded() {
		return policy.Verdict{}
	}
	return a.decision.JudgeWhole(&a.past, asText(content, whole))
}

func (a *attempt) change(op history.Op, before, after history.State) history.Change {
	change := history.Change{
		Op: op, Path: a.f.path, Time: time.Now(), Author: a.w.Author(), Before: before, After: after,
		Restores: a.w.Is(identity.Restorer), Formats: a.w.Is(identity.Formatter), SetsAside: a.setsAside,
		Ignored: a.class == scope.Kept,
	}
	if a.w.intent != nil {
		change.Undoes, change.Operation = a.w.intent.Undoes, a.w.intent.Operation
		change.Reverts, change.Restores = a.w.intent.Reverts, change.Restores || a.w.intent.Restores
	}
	return change
}

// losses returns what others lose if the file comes to hold next.
func (a *attempt) losses(next authorship.Text) []history.Loss {
	if !a.guarded() {
		return nil
	}
	return a.decision.Losses(&a.past, next)
}

// landed records that the writer's bytes are now the file. If they are nil they are read back.
func (a *attempt) landed(op history.Op, bytes []byte, content *policy.Content) {
	if change, differs := a.arrive(op, bytes, content); differs {
		a.g.record(change)
	}
	a.saved(policy.Saved{After: a.f.copy()})
}

// arrive brings f up to date after a write, and returns the change to record.
func (a *attempt) arrive(op history.Op, bytes []byte, content *policy.Content) (change history.Change, differs bool) {
	g, f := a.g, a.f
	stat, err := g.Root.Restat(f.path, cmp.Or(a.incoming, f.stat.Version))
	g.warn(err)
	read := bytes != nil && int64(len(bytes)) <= a.limit()
	if bytes == nil {
		bytes, read, err = g.readContent(f.path, stat, a.limit())
		g.warn(err)
	}
	if (read || bytes != nil) && !content.Hash().Known() {
		content.Learn(history.Sum(bytes))
	}
	before := a.now.State
	differs = !content.Hash().Same(before.Hash)
	if differs && stat.Mode.IsRegular() && op != history.MoveIn {
		stat = publish.Advance(g.Root, f.path, stat, f.last)
	}
	var losses []history.Loss
	if differs {
		losses = a.losses(asText(bytes, read))
	} else if a.now.content != nil {
		content = a.now.content
	}
	if differs && op != history.Append {
		a.noteUnkept()
	}
	// An edit's result is stored too, in case the next change comes from outside.
	if read && differs && before.Version.Size > 0 && op != history.Append && (!a.rejoined() || a.decision.Informed()) {
		g.warn(g.History.Put(content.Hash(), bytes))
	}
	if a.rejoined() || !before.Exists() {
		before, differs = history.State{}, true
		if op != history.MoveIn {
			op = history.Create
		}
	}
	f.become(stat, content)
	if op == history.Create && !a.rejoined() {
		f.madeBy = a.w
	}
	if a.ownsAll && op != history.MoveIn && a.absence != policy.MovedAway {
		f.onlyBy = a.actor
	}
	change = a.change(op, before, f.state())
	change.Tools, change.Losses = a.decision.Tools, losses
	change.Rejoins = a.absence == policy.TakenAway || a.absence == policy.MovedAway && read && review.Related(a.Text().Content, string(bytes))
	if differs && op != history.Append && change.Operation == "" {
		a.supersedeConflicts(change, asText(bytes, read))
	}
	return change, differs
}

// saved tells the policy what the writer has left in the file.
func (a *attempt) saved(e policy.Saved) {
	if announcement := a.w.announcement; announcement != nil {
		a.g.mu.Lock()
		announcement.result = e.After.State()
		announcement.result.Mode = a.f.stat.Mode
		a.g.mu.Unlock()
	}
	if a.class == scope.Guarded && a.g.Scope != nil {
		e.Writer, e.Path, e.Before = a.w.Writer, a.f.path, a.Now()
		e.After.At = time.Now().UnixNano()
		a.g.step(e)
	}
}
