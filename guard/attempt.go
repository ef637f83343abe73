package guard

import (
	"cmp"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

const (
	// smallFile is the size up to which an ignored file gets history.
	smallFile = 256 << 10
	// hashedAppend is the size up to which a file is hashed after each append.
	hashedAppend = 64 << 10
	maxUnkept    = 100
)

// route is the kind of call by which a writer changes a file.
type route uint8

const (
	routeWrite route = iota
	routeAppend
	routeRename
	routeRemove
)

// attempt is one writer's try at changing one file. Its methods need f.mu.
type attempt struct {
	g     *Guard
	w     *Writer
	f     *file
	class scope.Class
	route route
	began time.Time
	// harmless steps are allowed whatever the writer has seen.
	harmless bool

	// now is the file as the verdict found it. For a file that the writer has
	// just removed to create it anew, it is the file as it was then.
	now      snapshot
	rejoined bool
	kept     bool
	// incoming is the inode that is to take the path, if that is known.
	incoming identity.Version

	seen   *observation
	holder *observer
	// inherited is set if the observation is an ancestor's.
	inherited bool

	account  *credit.Account
	against  []string // authors, where the verdict came across them
	ownsAll  bool     // nobody else has uncommitted lines in now
	reviewer *reviewer
}

// attempt locks path and gathers what a verdict needs. Pair it with end.
func (g *Guard) attempt(w *Writer, path string, route route) (*attempt, error) {
	a := g.newAttempt(w, g.lockFile(path), route)
	if err := a.reload(); err != nil {
		a.end()
		return nil, err
	}
	return a, nil
}

func (g *Guard) newAttempt(w *Writer, f *file, route route) *attempt {
	return &attempt{g: g, w: w, f: f, route: route, began: time.Now(), class: g.classify(w, f.path), harmless: w.Locked || route == routeAppend}
}

func (a *attempt) end() { a.g.unlockFile(a.f) }

// limit is the size up to which content is read, hashed and kept.
func (a *attempt) limit() int64 {
	limit := int64(a.g.Config.History.MaxFile)
	switch {
	case a.route == routeAppend:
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
	if a.now, err = a.g.load(a.f, a.limit()); err != nil {
		return err
	}
	a.kept, a.account, a.reviewer = false, nil, nil
	a.ownsAll = a.f.onlyBy == a.w.Actor() || !a.now.Exists()
	a.findObservation()
	return nil
}

// rejoin makes a creation continue the writer's own removal of a moment ago.
func (a *attempt) rejoin() {
	r := a.f.removal
	if a.now.Exists() || r == nil || r.by != a.w.process || time.Since(r.at) > history.RejoinWindow || a.w.intent != nil {
		return
	}
	a.rejoined, a.kept, a.ownsAll = true, true, false
	if a.seen != nil {
		a.now = snapshot{State: r.state, rev: r.rev}
		a.now.content, a.now.read = a.g.History.Get(r.state.Hash)
	}
}

func (a *attempt) findObservation() {
	g := a.g
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.seen != nil && a.holder.process != nil && a.holder.process.Exited() {
		return // it has been handed up since, and may have been overtaken there
	}
	a.seen, a.holder = g.lookUp(a.w, a.f)
	if a.seen == nil {
		return
	}
	// An earlier `dshfs run` under the same name may vouch for a write, but not block one.
	if a.holder.process == nil && !a.w.image.Label.Session && !a.sawCurrent() {
		a.seen, a.holder = nil, nil
		return
	}
	a.inherited = a.holder.process != a.w.process && !a.w.seated
	if a.route != routeAppend {
		g.set(a.holder, a.f, a.seen.afterAttempt(a.w.arrived))
		a.seen = a.holder.seen[a.f]
	}
}

func (a *attempt) sawCurrent() bool {
	return a.seen != nil && a.now.Exists() && (a.seen.rev == a.now.rev || a.seen.state().SameBytes(a.now.State))
}

func (a *attempt) situation() situation {
	s := situation{
		strict: a.g.options.Strict, agent: a.w.Actor().IsAgent(), removes: a.route == routeRemove, replaces: a.w.is(identity.Replacer),
		harmless:  a.harmless || a.class != scope.Guarded || a.now.Exists() && !a.now.Mode.IsRegular(),
		permitted: a.w.image.Label.Force || a.f.allowed == cmp.Or(a.now.rev, absent),
		exists:    a.now.Exists(), empty: a.now.Version.Size == 0,
		deletedByOther: a.deletedByOther, othersWork: a.othersWork, setAside: a.f.setAsideFor(a.w),
	}
	if intent := a.w.intent; intent != nil {
		s.stated, s.harmless = !intent.Unconditional, true
		s.sawAbsent = !intent.Expect.Exists()
		s.sameVersion, s.sameBytes = intent.Expect.Version == a.now.Version, intent.Expect.SameBytes(a.now.State)
		return s
	}
	if a.seen != nil {
		s.observed, s.inherited, s.sawAbsent, s.sawPart = true, a.inherited, a.seen.gone, a.seen.partial
		s.sameVersion, s.sameBytes = a.seen.version == a.now.Version, a.sawCurrent()
		// One that the writer itself removed, and knew to be gone, was judged then.
		s.harmless = s.harmless || a.rejoined && a.seen.gone && !s.sameBytes
	}
	if last := a.lastRefusal(); last != nil {
		s.justRefused = true
		// A write after a re-read is a retry, by whatever route. A removal never is.
		reread := a.seen != nil && a.seen.read && !a.seen.gone && a.seen.at > last.at.UnixNano()
		// If the removal has passed this time, the creation that completes the save is part of that retry.
		sameRoute := last.route == a.route || last.route == routeRemove && a.rejoined
		s.fallsBack = !sameRoute && (s.removes || !reread) && !a.w.is(identity.Shell|identity.Editor)
	}
	return s
}

// judge gives the verdict on a step whose content is not known yet.
func (a *attempt) judge() error { return a.refuse(verdict(a.situation()), nil) }

func (a *attempt) deletedByOther() bool {
	last, _ := history.First(a.g.History.Records(a.f.path))
	return last.Actor != a.w.Actor() || last.After.Exists()
}

func (a *attempt) openAccount() *credit.Account {
	if a.account == nil {
		a.account = credit.Open(a.g.trail(a.f.path, a.now), a.g.Repos)
	}
	return a.account
}

func (a *attempt) othersWork() bool {
	if !a.now.Exists() {
		return a.w.is(identity.Restorer) && !a.rejoined && a.revivesDeleted()
	}
	if a.ownsAll || a.now.Version.Size == 0 && !a.w.is(identity.Restorer) {
		return false // an empty file, such as a lock, holds no work
	}
	other, found := a.openAccount().Other(a.w.Actor())
	if found {
		a.against = []string{other.String()}
	}
	a.ownsAll = !found && (a.account.Clean || a.now.Version.Size > 0)
	if !a.account.Clean && !a.account.Base.Exists && a.now.Version.Size == 0 {
		// git is clearing away an untracked empty file, which has no line to credit.
		creator, _ := history.First(a.g.History.Records(a.f.path))
		if found = creator.Actor != a.w.Actor(); creator.Actor != "" {
			a.against = []string{creator.Author.String()}
		}
	}
	return found
}

// revivesDeleted reports whether git is about to bring back a committed file
// that another actor has deleted from this checkout.
func (a *attempt) revivesDeleted() bool {
	last, known := history.First(a.g.History.Records(a.f.path))
	if !known || last.Actor == a.w.Actor() {
		return false
	}
	head := a.g.Repos.Head(a.f.path)
	a.against = []string{last.Author.String()}
	return head.Exists && last.Time.UnixNano() > head.RepoBorn && last.Actor != identity.Outside
}

// keep makes the old content safe, and room for the record. Only a removal may
// use up the journal's reserve: it is how a full disk gets emptied.
func (a *attempt) keep() error {
	if a.route != routeRemove {
		if err := a.g.History.Reserve(); err != nil {
			return err
		}
	}
	switch {
	case a.kept || !a.now.Exists():
	case a.now.read:
		if err := a.g.History.Put(a.now.Hash, a.now.content); err != nil {
			return err
		}
	case a.class == scope.Guarded && a.now.Mode.IsRegular():
		a.g.mu.Lock()
		if len(a.g.unkept) < maxUnkept {
			a.g.unkept[a.f.path] = true
		}
		a.g.mu.Unlock()
	}
	a.kept = true
	return nil
}

func (a *attempt) change(op history.Op, before, after history.State) history.Change {
	change := history.Change{
		Op: op, Path: a.f.path, Time: time.Now(), Author: a.w.author(),
		Before: before, After: after, Restores: a.w.is(identity.Restorer),
	}
	if a.w.intent != nil {
		change.Undoes = a.w.intent.Undoes
	}
	return change
}

// landed records that the writer's content is now in the file, and advances its
// observation. If content is nil it is read back.
func (a *attempt) landed(op history.Op, content []byte) Mark {
	change, differs := a.arrive(op, content, &revision{})
	if differs {
		a.g.warn(a.g.History.Append(change))
	}
	a.advance(sight{rev: a.f.rev, version: change.After.Version}, differs)
	return change.After
}

// arrive brings f up to date after a write, and returns the change to record.
func (a *attempt) arrive(op history.Op, content []byte, rev *revision) (change history.Change, differs bool) {
	g, f := a.g, a.f
	stat, err := g.Root.Restat(f.path, cmp.Or(a.incoming, f.stat.Version))
	g.warn(err)
	read := content != nil && int64(len(content)) <= a.limit()
	if content == nil {
		content, read, err = g.readContent(f.path, stat, a.limit())
		g.warn(err)
	}
	if (read || content != nil) && !rev.known().Known() {
		rev.learn(history.Sum(content))
	}
	before := a.now.State
	differs = !rev.known().Same(before.Hash)
	if differs && stat.Mode.IsRegular() && op != history.MoveIn {
		stat = publish.Advance(g.Root, f.path, stat, f.last)
	}
	if !differs && a.now.rev != nil {
		rev = a.now.rev
	}
	// An edit's result is stored too, in case the next change comes from outside.
	if read && differs && before.Version.Size > 0 && op != history.Append {
		g.warn(g.History.Put(rev.known(), content))
	}
	if a.rejoined || !before.Exists() {
		before, differs = history.State{}, true
		if op != history.MoveIn {
			op = history.Create
		}
	}
	f.become(stat, rev)
	if f.allowed != rev {
		f.allowed = nil
	}
	if a.ownsAll && op != history.MoveIn {
		f.onlyBy = a.w.Actor()
	}
	return a.change(op, before, f.state()), differs
}

// advance gives the writer its own save as an observation.
func (a *attempt) advance(saved sight, differs bool) {
	g, w := a.g, a.w
	saved.at = time.Now().UnixNano()
	var next observation
	if a.seen != nil {
		next = *a.seen
		next.own, next.read = next.own && !a.inherited, next.read && !a.inherited
	}
	next.sight, next.gone, next.wrote, next.prior, next.refused = saved, !saved.version.Exists(), true, nil, false
	if next.gone {
		next.sight = sight{a.now.rev, a.now.Version, saved.at}
		if a.seen != nil {
			next.rev, next.version = a.seen.rev, a.seen.version
		}
	} else if differs && !a.rejoined || differs && saved.rev != a.now.rev {
		a.rebase(&next)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if w.announcement != nil {
		w.announcement.result = Mark{Version: saved.version, Hash: saved.rev.known(), Mode: a.f.stat.Mode}
	}
	if a.class != scope.Guarded || g.Scope == nil || w.seated && !w.image.Label.Session {
		return
	}
	a.f.latest = &latestSave{by: w, sight: next.sight, gone: next.gone}
	if a.seen == nil && !w.seated {
		if since, holder := g.lookUp(w, a.f); since != nil && holder.process == w.process {
			next.read, next.own = since.read, since.own // it has read the file while it was saving
		} else {
			next.note = w.is(identity.Unseeing) || next.gone || w.is(identity.Shell) && !g.options.Strict
		}
		if next.note && !g.ancestorObserves(w, a.f) {
			return
		}
	}
	o := g.observerOf(w)
	g.set(o, a.f, next)
	g.leaveIfExited(o)
}

// rebase moves the base up to the writer's own save, if the file then holds
// nothing that the writer has not seen.
func (a *attempt) rebase(next *observation) {
	switch {
	case a.seen == nil, a.w.intent != nil, a.w.is(identity.Editor):
		next.base, next.trusted = next.sight, true
	case a.seen.base.rev == a.now.rev || a.reviewer != nil && len(a.reviewer.unseen) == 0:
		next.base = next.sight
	}
}

func (g *Guard) ancestorObserves(w *Writer, f *file) bool {
	for o := range g.line(w, false) {
		if o.seen[f] != nil {
			return true
		}
	}
	return false
}
