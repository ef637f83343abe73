package authorship

import (
	"math"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// extent is how far back an actor's uncommitted steps go. That has to be worked out from the lines, because git keeps
// no record of which steps a commit took in.
type extent struct {
	// oldest is the actor's oldest step that is not wholly committed.
	oldest history.ID
	// whole is the step from which on the commit has no part of any step.
	whole history.ID
	// early are the user's lines from before history began.
	early []Line
	// added holds the lines that the steps before whole have added.
	added map[string]bool
}

// noStep is later than every step.
const noStep history.ID = math.MaxUint64

// isBy reports whether a step is the actor's work. An undo is not the work of whoever asked for it.
func isBy(step Step, actor identity.Actor) bool {
	return actor.Includes(step.Actor) && step.Undoes == ""
}

// extentOf finds an actor's extent. isLate tells the steps that count even if they have left no uncommitted line.
func (a *Account) extentOf(actor identity.Actor, isLate func(Step) bool) extent {
	r := extent{oldest: noStep, whole: noStep, added: map[string]bool{}}
	if a.Clean {
		for step := range a.authored() {
			if isBy(step, actor) && isLate(step) && step.New() == a.Now {
				r.oldest, r.whole = step.ID, step.ID+1 // it is what made the file clean
				a.extend(&r, actor, isLate)
			}
			if isBy(step, actor) || !isLate(step) || step.Op == history.MoveIn {
				break
			}
		}
		return r
	}
	for line := range a.Lines() {
		if actor.Includes(line.By.Actor) && line.By.ID == 0 {
			r.early = append(r.early, line)
		} else if actor.Includes(line.By.Actor) {
			r.oldest = min(r.oldest, line.By.ID)
		}
	}
	var last history.ID
	reachedBase := a.walk(func(step Step, _ Text) bool {
		last = step.ID
		return true
	})
	if reachedBase {
		r.oldest, r.whole = last, last
	}
	a.extend(&r, actor, isLate)
	return r
}

// extend takes the extent back over the actor's earlier steps that have left no line: those that are late, and those
// whose uncommitted lines the actor has replaced since. If the file has been as committed in between, a late step
// counts only if nobody else's step followed it.
func (a *Account) extend(r *extent, actor identity.Actor, isLate func(Step) bool) {
	committed, replaced := map[string]bool{}, map[string]bool{}
	for _, line := range split(a.Base) {
		committed[line] = true
	}
	unbroken := true
	for step := range a.authored() {
		own := isBy(step, actor)
		counts := step.ID >= r.oldest || isLate(step) && (r.whole == noStep || unbroken && own)
		if !counts && len(replaced) == 0 {
			return
		}
		unbroken = counts && own && step.Path == a.Path && step.Op != history.MoveIn
		if step.ID >= r.whole || !own && len(replaced) == 0 {
			continue
		}
		gone, come := changedLines(step)
		for _, line := range come {
			counts = counts || replaced[line]
			delete(replaced, line)
		}
		if !own || !counts {
			continue
		}
		r.oldest = min(r.oldest, step.ID)
		for _, line := range come {
			r.added[line] = true
		}
		for _, line := range gone {
			if !committed[line] {
				replaced[line] = true
			}
		}
	}
}

// changedLines returns the lines that a step removed, and those that it added.
func changedLines(step Step) (gone, come []string) {
	oldLines, newLines, _ := changedPart(step.Old(), step.New())
	for _, h := range merge.Diff(oldLines, newLines) {
		gone = append(gone, oldLines[h.OldStart:h.OldEnd]...)
		come = append(come, newLines[h.NewStart:h.NewEnd]...)
	}
	return gone, come
}

// lessUncommitted returns the text that a step would have left if it had made only those of its changes that are
// committed. That is where an undo of a partly committed step goes back to.
func (a *Account) lessUncommitted(step Step, r extent) Text {
	before, after := step.Old(), step.New()
	if before.Lost || after.Lost || a.Base.Lost || !after.Exists || !a.Base.Exists {
		return before
	}
	base, oldLines, newLines := split(a.Base), split(before), split(after)
	isNew, isMissing := map[int]bool{}, map[string]bool{}
	for _, h := range merge.Diff(base, newLines) {
		for _, line := range base[h.OldStart:h.OldEnd] {
			isMissing[line] = true
		}
		for i := h.NewStart; i < h.NewEnd; i++ {
			isNew[i] = true
		}
	}
	var out []string
	done := 0
	for _, h := range merge.Diff(oldLines, newLines) {
		var committed []string
		for i := h.NewStart; i < h.NewEnd; i++ {
			if !isNew[i] {
				committed = append(committed, newLines[i])
			}
		}
		out = append(out, newLines[done:h.NewStart]...)
		done = h.NewEnd
		for _, line := range oldLines[h.OldStart:h.OldEnd] {
			if isMissing[line] || r.added[line] || committed == nil && h.NewEnd > h.NewStart {
				out = append(out, line)
			}
		}
		out = append(out, committed...)
	}
	if !before.Exists && out == nil {
		return before
	}
	return Text{Content: strings.Join(append(out, newLines[done:]...), ""), Exists: true}
}
