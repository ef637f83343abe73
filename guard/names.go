package guard

import (
	"path"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
)

// The steps that change a file's names or metadata, not its bytes.

// Remove gives the verdict on unlinking path, keeps its content, and calls remove.
func (g *Guard) Remove(w *Writer, path string, remove func() error) error {
	if g.classify(w, path) == scope.Free {
		return remove()
	}
	a, err := g.attempt(w, path, routeRemove)
	if err != nil {
		return err
	}
	defer a.end()
	if !a.now.Exists() || a.class == scope.Kept && !a.now.read {
		return remove()
	}
	if err := a.judge(); err != nil {
		return err
	}
	if err := a.keep(); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	g.warn(g.History.Append(a.depart(history.Delete, true)))
	return nil
}

// depart notes that the file has left its path, and returns the change to record.
func (a *attempt) depart(op history.Op, judged bool) history.Change {
	a.f.become(identity.Stat{}, nil)
	a.f.removal = &removal{by: a.w.process, at: time.Now(), rev: a.now.rev, state: a.now.State}
	// An editor that moves a file aside while stale stays stale, so that its create is refused.
	if judged || a.sawCurrent() || a.inherited {
		a.advance(sight{}, true)
	}
	return a.change(op, a.now.State, history.State{})
}

// RemovedFolder records the mode of a folder that was removed, for restore.
func (g *Guard) RemovedFolder(w *Writer, path string, stat identity.Stat) {
	before := history.State{Version: stat.Version, Mode: stat.Mode}
	g.warn(g.History.Append(history.Change{Op: history.Rmdir, Path: path, Time: time.Now(), Author: w.author(), Before: before}))
}

// Arrive gives the verdict on a file that appears at path whole, as a link or
// a symlink does, and calls create to make it.
func (g *Guard) Arrive(w *Writer, path string, create func() error) error {
	if g.classify(w, path) != scope.Guarded {
		return create()
	}
	a, err := g.attempt(w, path, routeWrite)
	if err != nil {
		return err
	}
	defer a.end()
	if a.now.Exists() {
		return create() // fails
	}
	if a.rejoin(); !a.rejoined {
		if err := a.judge(); err != nil {
			return err
		}
	}
	if err := create(); err != nil {
		return err
	}
	a.f.last = identity.Version{} // a link has its file's times, which must not be moved
	a.landed(history.Create, nil)
	return nil
}

// Retouch calls change, which gives path a new version but not new bytes. w may be nil.
func (g *Guard) Retouch(w *Writer, path string, change func() error) error {
	g.mu.Lock()
	known := g.files[path] != nil
	g.mu.Unlock()
	if !known {
		return change()
	}
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if f.save != nil {
		return change()
	}
	before, _ := g.Root.Restat(path, f.stat.Version)
	if err := change(); err != nil || before.Version != f.stat.Version {
		return err
	}
	after, _ := g.Root.Restat(path, f.stat.Version)
	if !after.SameInode(before.Version) || after.Size != before.Size {
		return nil
	}
	if f.stat = after; w != nil && g.options.Strict {
		a := g.newAttempt(w, f, routeAppend)
		a.now = snapshot{State: Mark{Version: before.Version}, rev: f.rev}
		a.findObservation()
		a.advanceIfCurrent()
	}
	return nil
}

// Rename gives the verdict on moving a file over to, keeps what that replaces,
// and calls rename. If exchange is set, the two files swap. merged is true if
// the moved file's content was changed by a merge.
func (g *Guard) Rename(w *Writer, from, to string, exchange bool, rename func() error) (merged bool, err error) {
	first := g.lockFile(min(from, to))
	defer g.unlockFile(first)
	second := g.lockFile(max(from, to))
	defer g.unlockFile(second)
	if from > to {
		first, second = second, first
	}
	source, target := g.newAttempt(w, first, routeRemove), g.newAttempt(w, second, routeRename)
	for _, a := range []*attempt{source, target} {
		if a.class == scope.Free {
			a.now, err = g.peek(a.f.path, target.limit())
		} else {
			err = a.reload()
		}
		if err != nil {
			return false, err
		}
	}
	if !source.now.Exists() || source.now.Version.SameInode(target.now.Version) {
		return false, rename()
	}
	if exchange {
		return false, g.exchange(source, target, rename)
	}
	return g.move(source, target, rename)
}

// peek reads a file that has no history of its own.
func (g *Guard) peek(path string, limit int64) (now snapshot, err error) {
	stat, err := g.Root.Stat(path)
	if err != nil || !stat.Exists() {
		return now, err
	}
	now = snapshot{State: Mark{Version: stat.Version, Mode: stat.Mode}, rev: &revision{}}
	now.content, now.read, err = g.readContent(path, stat, limit)
	return now, err
}

func (a *attempt) tracked() bool {
	return a.class == scope.Guarded || a.class == scope.Kept && a.now.read
}

func (g *Guard) move(source, target *attempt, rename func() error) (merged bool, err error) {
	// Moving a file loses nothing. But moving it aside is the first step of a
	// save, and only editors are known to put it back if the next is refused.
	aside := isBackup(source.f.path, target.f.path) && !source.w.is(identity.Editor|identity.Unseeing)
	judged := aside && !source.inherited && source.seen != nil && !source.sawCurrent() && !g.options.Merge
	if judged {
		if err := source.judge(); err != nil {
			return false, err
		}
	}
	target.rejoin()
	own := source.now
	final, merged, err := target.admitMove(own)
	if err != nil {
		return false, err
	}
	replaces := target.now.Exists() && !target.rejoined
	if target.tracked() {
		err = target.keep()
	}
	if err == nil && source.tracked() && (!replaces || merged || target.now.Version.Size == 0) { // else arrive stores it
		err = source.keep()
	}
	if err == nil && merged {
		err = g.overwrite(source.f.path, final)
	}
	if err == nil {
		err = rename()
	}
	if err != nil {
		return false, err
	}

	var changes []history.Change
	if source.tracked() {
		changes = append(changes, source.depart(history.MoveOut, judged))
		changes[0].Other, source.f.removal.aside = target.f.path, source.w.SetsAside(source.f.path, target.f.path)
	}
	if target.tracked() {
		op := history.MoveIn
		if !source.tracked() || replaces {
			op = history.Write
		}
		arriving := &revision{}
		if target.incoming = own.Version; !merged {
			arriving.learn(own.Hash)
		}
		change, differs := target.arrive(op, final, arriving)
		if change.Other = source.f.path; differs {
			changes = append(changes, change)
		}
		target.advanceAfterMove(source, own, merged)
	}
	if len(changes) > 0 {
		g.warn(g.History.Append(changes...))
	}
	return merged, nil
}

// isBackup reports whether name looks like one for a backup of file. When f~
// is taken, vim changes the last letter of f.
func isBackup(file, name string) bool {
	file, name = path.Base(file), path.Base(name)
	return len(name) > len(file) && (strings.HasPrefix(name, file) || strings.HasSuffix(name, "~") && strings.HasPrefix(name, file[:len(file)-1]))
}

// SetsAside reports whether this rename by w is the first step of an editor's save.
func (w *Writer) SetsAside(from, to string) bool { return w.is(identity.Editor) && isBackup(from, to) }

// IsSetAside reports whether another's editor has moved path away to save it.
func (g *Guard) IsSetAside(w *Writer, path string) bool {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	return f.setAsideFor(w)
}

func (a *attempt) advanceAfterMove(source *attempt, own snapshot, merged bool) {
	switch {
	case merged:
		a.advance(sight{rev: revisionOf(history.Sum(own.content)), version: own.Version}, true)
	case a.f.rev == a.now.rev && !a.sawCurrent():
		// It has put its backup back, and is as stale as before.
	case a.seen != nil || source.seen != nil || !source.tracked() || a.now.Exists():
		a.advance(sight{rev: a.f.rev, version: a.f.stat.Version}, a.f.rev != a.now.rev)
		if source.sawCurrent() && source.seen.read && (a.seen == nil || a.seen.gone) && a.class == scope.Guarded {
			a.bringRead(source)
		}
	default:
		a.noteUnseeingSave()
	}
}

// bringRead makes the mover's read of a file count under its new name, as in `sed -i.bak … f; rm f.bak`.
func (a *attempt) bringRead(source *attempt) {
	a.g.mu.Lock()
	defer a.g.mu.Unlock()
	brought := *source.seen
	brought.sight = sight{a.f.rev, a.f.stat.Version, time.Now().UnixNano()}
	a.g.set(source.holder, a.f, brought)
}

// admitMove gives the verdict on replacing a's file with the content of another.
func (a *attempt) admitMove(moved snapshot) (final []byte, merged bool, err error) {
	if !a.tracked() || a.rejoined && moved.SameBytes(a.f.removal.state) {
		return moved.content, false, nil
	}
	reason := verdict(a.situation())
	base := a.mergeBase(reason)
	if whole := moved.read && moved.Mode.IsRegular(); reason == "" || base != nil {
		final, reason = a.judgeContent(moved.content, whole, base)
	}
	if reason != "" && moved.read && moved.Mode.IsRegular() {
		return nil, false, a.refuse(reason, &moved.content)
	}
	if reason == "" && base != nil {
		return final, true, a.g.History.Put(history.Sum(moved.content), moved.content)
	}
	return final, false, a.refuse(reason, nil)
}

func (g *Guard) exchange(one, other *attempt, rename func() error) error {
	one.route = routeRename
	pairs := [][2]*attempt{{one, other}, {other, one}}
	for _, pair := range pairs {
		a, incoming := pair[0], pair[1].now
		if !a.tracked() {
			continue
		}
		_, reason := a.judgeContent(incoming.content, incoming.read, nil)
		if err := a.refuse(reason, nil); err != nil {
			return err
		}
		if err := a.keep(); err != nil {
			return err
		}
	}
	if err := rename(); err != nil {
		return err
	}
	for _, pair := range pairs {
		if pair[0].tracked() {
			pair[0].landed(history.Write, pair[1].now.content)
		}
	}
	return nil
}
