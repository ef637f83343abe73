package guard

import (
	"time"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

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
	sourceRoute := policy.Overwrite
	if exchange {
		sourceRoute = policy.Replace
	}
	source, target := g.newAttempt(w, first, sourceRoute), g.newAttempt(w, second, policy.Replace)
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
	now = snapshot{State: Mark{Version: stat.Version, Mode: stat.Mode}, content: &policy.Content{}}
	now.bytes, now.read, err = g.readContent(path, stat, limit)
	return now, err
}

func (a *attempt) tracked() bool {
	return a.class == scope.Guarded || a.class == scope.Kept && a.now.read
}

func (g *Guard) move(source, target *attempt, rename func() error) (merged bool, err error) {
	if source.guarded() {
		if err := source.refuse(source.decision.JudgeMove(&source.past, target.f.path), nil); err != nil {
			return false, err
		}
	}
	target.rejoin()
	own := source.now
	verdict, err := target.admitMove(own)
	if err != nil {
		return false, err
	}
	final, replaces := own.bytes, target.now.Exists() && !target.rejoined()
	if target.tracked() {
		err = target.keep()
	}
	if err == nil && source.tracked() && (!replaces || verdict.Merges || target.now.Version.Size == 0) { // else arrive stores it
		err = source.keep()
	}
	if err == nil && verdict.Merges {
		final = []byte(verdict.Merged)
		err = g.overwrite(source.f.path, final, 0)
	}
	if err == nil && target.tracked() {
		err = target.displace(rename)
	} else if err == nil {
		err = rename()
	}
	if err != nil {
		return false, err
	}

	var changes []history.Change
	if target.tracked() {
		op := history.MoveIn
		if !source.tracked() || replaces {
			op = history.Write
		}
		arriving := &policy.Content{}
		if !verdict.Merges {
			arriving.Learn(own.Hash)
		}
		target.incoming = own.Version
		change, differs := target.arrive(op, final, arriving)
		change.BringsPast = op == history.MoveIn && target.isRenameOf(source)
		change.Other = source.f.path
		if differs {
			changes = append(changes, change)
		}
		target.movedHere(source, verdict.Merges)
	}
	if source.tracked() {
		if !target.tracked() {
			source.noteUnkept()
		}
		departure := source.depart(target.f.path, false)
		if len(changes) > 0 {
			departure.Time = changes[0].Time
		}
		changes = append([]history.Change{departure}, changes...)
		target.f.arrival = source.f.removal
	}
	if len(changes) > 0 {
		g.record(changes...)
	}
	return verdict.Merges, nil
}

// isRenameOf tells a file that takes a name which was once in use, or takes back its own, from a new text for that name.
func (a *attempt) isRenameOf(source *attempt) bool {
	if a.rejoined() {
		return a.absence == policy.MovedAway && a.now.Version.SameInode(source.now.Version)
	}
	_, used := history.First(a.g.History.Records(a.f.path))
	return used && a.g.Repos.Head(source.f.path).Exists
}

// admitMove gives the verdict on replacing a's file with another.
func (a *attempt) admitMove(moved snapshot) (policy.Verdict, error) {
	if a.rejoined() && moved.SameBytes(a.now.State) {
		return policy.Verdict{}, nil // an editor puts its backup back
	}
	var kept *[]byte
	if moved.read && moved.Mode.IsRegular() {
		kept = &moved.bytes
	}
	v := a.judgeWhole(moved.bytes, kept != nil)
	if v.Merges {
		return v, a.g.History.Put(history.Sum(moved.bytes), moved.bytes)
	}
	return v, a.refuse(v, kept)
}

// movedHere tells the policy what the mover knows of the file under its new name.
func (a *attempt) movedHere(source *attempt, merged bool) {
	if merged {
		written := policy.Copy{Content: policy.NewContent(history.Sum(source.now.bytes)), Version: source.now.Version}
		a.saved(policy.Saved{After: written, Combined: true})
		return
	}
	// One that moves a file to a new name knows no more of it than before.
	renames := source.tracked() && !a.now.Exists()
	a.saved(policy.Saved{After: a.f.copy(), Part: renames && !source.decision.Informed()})
	if renames && a.class == scope.Guarded {
		here := a.f.copy()
		here.At = time.Now().UnixNano()
		a.g.step(policy.Renamed{Writer: a.w.Writer, From: source.f.path, To: a.f.path, File: here})
	}
}

func (g *Guard) exchange(one, other *attempt, rename func() error) error {
	pairs := [][2]*attempt{{one, other}, {other, one}}
	for _, pair := range pairs {
		a, incoming := pair[0], pair[1].now
		if !a.tracked() {
			continue
		}
		v := a.judgeWhole(incoming.bytes, incoming.read)
		if v.Merges {
			v = policy.Verdict{Reason: policy.Changed, Seen: v.Base, Since: time.Now().UnixNano()} // the other file must stay as it is
		}
		if err := a.refuse(v, nil); err != nil {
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
			pair[0].landed(history.Write, pair[1].now.bytes, &policy.Content{})
		}
	}
	return nil
}
