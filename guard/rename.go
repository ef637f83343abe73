package guard

import (
	"time"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Rename gives the verdict on renaming a file, keeps what that replaces, and calls rename. If exchange is set, the two
// files swap. merged is true if a merge has changed the moved file's content.
func (g *Guard) Rename(w *Writer, from, to string, exchange bool, rename func() error) (merged bool, err error) {
	// The entries are locked in the order of their paths, so that two renames cannot deadlock.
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
	source := g.newAttempt(w, first, sourceRoute)
	target := g.newAttempt(w, second, policy.Replace)
	for _, a := range []*attempt{source, target} {
		if a.class == scope.Free {
			a.current, err = g.readSnapshot(a.file.path, target.readLimit())
		} else {
			err = a.reload()
		}
		if err != nil {
			return false, err
		}
	}
	if !source.current.Exists() || source.current.Version.SameInode(target.current.Version) {
		return false, rename()
	}
	if exchange {
		return false, g.exchange(source, target, rename)
	}
	return g.move(source, target, rename)
}

// move is Rename without an exchange. For the target, it is a save whose new content is the source's.
func (g *Guard) move(source, target *attempt, rename func() error) (merged bool, err error) {
	if source.guarded() {
		v := source.decision.JudgeMove(&source.policyFile, target.file.path)
		if err := source.refuse(v, nil); err != nil {
			return false, err
		}
	}
	target.continueRemoval()
	moved := source.current
	verdict, err := target.judgeReplacement(moved)
	if err != nil {
		return false, err
	}

	replaces := target.current.Exists() && !target.recreates()
	if target.tracked() {
		if err := target.keepOldContent(); err != nil {
			return false, err
		}
	}
	// If the moved bytes replace other content as they are, noteWritten stores them as the result of an edit.
	storedAsEdit := replaces && !verdict.Merges && target.current.Version.Size != 0
	if source.tracked() && !storedAsEdit {
		if err := source.keepOldContent(); err != nil {
			return false, err
		}
	}
	final := moved.bytes
	if verdict.Merges {
		final = []byte(verdict.Merged)
		if err := g.overwrite(source.file.path, final, 0); err != nil {
			return false, err
		}
	}
	if target.tracked() {
		err = target.keepAndUnlink(rename)
	} else {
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
		content := &policy.Content{}
		if !verdict.Merges {
			content.Learn(moved.Hash)
		}
		target.newInode = moved.Version
		change, differs := target.noteWritten(op, final, content)
		change.BringsPast = op == history.MoveIn && target.isRenameOf(source)
		change.Other = source.file.path
		if differs {
			changes = append(changes, change)
		}
		target.reportMove(source, verdict.Merges)
	}
	if source.tracked() {
		if !target.tracked() {
			source.noteIfNotKept()
		}
		moveOut := source.noteRemoved(target.file.path, false)
		if len(changes) > 0 {
			moveOut.Time = changes[0].Time
		}
		changes = append([]history.Change{moveOut}, changes...)
		target.file.movedFrom = source.file.removal
	}
	if len(changes) > 0 {
		g.record(changes...)
	}
	return verdict.Merges, nil
}

// isRenameOf decides whose history continues at a path that has had a file before. It returns true if the source
// brings its own: it is a committed file, or it is returning to its old name. It returns false if the source is only a
// new text for the path, as a temporary file is.
func (a *attempt) isRenameOf(source *attempt) bool {
	if a.recreates() {
		return a.absence == policy.MovedAway && a.current.Version.SameInode(source.current.Version)
	}
	_, used := history.First(a.guard.History.Records(a.file.path))
	return used && a.guard.Repos.Head(source.file.path).Exists
}

// judgeReplacement gives the verdict on renaming the moved file over a's, and records a refusal.
func (a *attempt) judgeReplacement(moved snapshot) (policy.Verdict, error) {
	if a.recreates() && moved.SameBytes(a.current.State) {
		return policy.Verdict{}, nil // an editor puts its backup back
	}
	var kept *[]byte
	if moved.hasBytes && moved.Mode.IsRegular() {
		kept = &moved.bytes
	}
	v := a.judgeWhole(moved.bytes, kept != nil)
	if v.Merges {
		// The writer's own content is stored because it is the base for merging its next save.
		return v, a.guard.History.Put(history.Sum(moved.bytes), moved.bytes)
	}
	return v, a.refuse(v, kept)
}

// reportMove tells the policy what the writer knows of the file under its new name.
func (a *attempt) reportMove(source *attempt, merged bool) {
	if merged {
		written := policy.Copy{
			Content: policy.NewContent(history.Sum(source.current.bytes)), Version: source.current.Version,
		}
		a.reportSaved(policy.Saved{After: written, Combined: true})
		return
	}
	// Giving a file a new name does not show the writer its content, so that must not count as having read it.
	renames := source.tracked() && !a.current.Exists()
	a.reportSaved(policy.Saved{After: a.file.asCopy(), Part: renames && !source.decision.HasObservation()})
	if renames && a.class == scope.Guarded {
		here := a.file.asCopy()
		here.At = time.Now().UnixNano()
		a.guard.applyEvent(policy.Renamed{Writer: a.writer.Writer, From: source.file.path, To: a.file.path, File: here})
	}
}

// exchange swaps two files. Each is judged as a save of the other's content.
func (g *Guard) exchange(one, other *attempt, rename func() error) error {
	pairs := [][2]*attempt{{one, other}, {other, one}}
	for _, pair := range pairs {
		a, incoming := pair[0], pair[1].current
		if !a.tracked() {
			continue
		}
		v := a.judgeWhole(incoming.bytes, incoming.hasBytes)
		if v.Merges {
			// A merge would change the content of the other file, which an exchange must leave as it is.
			v = policy.Verdict{Reason: policy.Changed, Seen: v.Base, Since: time.Now().UnixNano()}
		}
		if err := a.refuse(v, nil); err != nil {
			return err
		}
		if err := a.keepOldContent(); err != nil {
			return err
		}
	}
	if err := rename(); err != nil {
		return err
	}
	for _, pair := range pairs {
		if pair[0].tracked() {
			pair[0].recordWrite(history.Write, pair[1].current.bytes, &policy.Content{})
		}
	}
	return nil
}
