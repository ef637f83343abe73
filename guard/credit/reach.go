package credit

import (
	"math"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/identity"
)

// reach is how far back an actor's uncommitted steps go. git keeps no record of which ones a commit took in.
type reach struct {
	oldest history.ID
	// early are the user's lines from before history began.
	early []Line
	// added is set if the commit may have parts of those steps. It holds the lines that they added.
	added map[string]bool
}

// isBy leaves out an undo, which is no work of whoever asked for it.
func isBy(step Step, actor identity.Actor) bool { return step.Actor == actor && step.Undoes == "" }

func (a *Account) reach(actor identity.Actor, isLate func(Step) bool) reach {
	r := reach{oldest: math.MaxUint64}
	if a.Clean {
		for step := range a.authored() {
			if isBy(step, actor) && isLate(step) && step.New() == a.Now {
				r.oldest = step.ID // it is what made the file clean
			}
			if isBy(step, actor) || !isLate(step) || step.Op == history.MoveIn {
				break
			}
		}
		return r
	}
	for line := range a.Lines() {
		if line.By.Actor == actor && line.By.ID == 0 {
			r.early = append(r.early, line)
		} else if line.By.Actor == actor {
			r.oldest = min(r.oldest, line.By.ID)
		}
	}
	var last history.ID
	if a.walk(func(step Step, _ Text) bool { last = step.ID; return true }) {
		r.oldest = last
	} else {
		a.extend(&r, actor, isLate)
	}
	return r
}

// extend is for a history with no step that starts from the commit. Beside the steps that left
// a line, those count that are late, or whose uncommitted lines the actor has replaced since.
func (a *Account) extend(r *reach, actor identity.Actor, isLate func(Step) bool) {
	committed, replaced := map[string]bool{}, map[string]bool{}
	for _, line := range split(a.Base) {
		committed[line] = true
	}
	r.added = map[string]bool{}
	a.walk(func(step Step, old Text) bool {
		counts := step.ID >= r.oldest || isLate(step)
		if !isBy(step, actor) || !counts && len(replaced) == 0 {
			return counts || len(replaced) > 0
		}
		var gone, come []string
		oldLines, newLines, _ := changedPart(old, step.New())
		for _, h := range merge.Diff(oldLines, newLines) {
			gone, come = append(gone, oldLines[h.OldStart:h.OldEnd]...), append(come, newLines[h.NewStart:h.NewEnd]...)
		}
		if !counts && !slices.ContainsFunc(come, func(line string) bool { return replaced[line] }) {
			return true
		}
		r.oldest = min(r.oldest, step.ID)
		for _, line := range come {
			r.added[line] = true
			delete(replaced, line)
		}
		for _, line := range gone {
			if !committed[line] {
				replaced[line] = true
			}
		}
		return true
	})
}

// lessUncommitted returns what a step left, less those of its changes that the commit lacks.
func (a *Account) lessUncommitted(step Step, r reach) Text {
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
		out, done = append(out, newLines[done:h.NewStart]...), h.NewEnd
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
