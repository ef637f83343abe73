package credit

import (
	"math"
	"strings"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/identity"
)

// Which steps a commit took in. git keeps no record of that.

// reach returns the oldest step that is known to be uncommitted, and the user's lines from
// before history began. If exact is set, the commit has nothing of that step or the later ones.
func (a *Account) reach(actor identity.Actor, isLate func(Step) bool) (oldest history.ID, exact bool, early []Line) {
	oldest = math.MaxUint64
	if a.Clean {
		for step := range a.authored() {
			if step.Actor == actor && isLate(step) && step.New() == a.Now {
				return step.ID, true, nil // it is what made the file clean
			} else if step.Actor == actor || !isLate(step) || step.Op == history.MoveIn {
				break
			}
		}
		return oldest, true, nil
	}
	for line := range a.Lines() {
		if line.By.Actor == actor && line.By.ID == 0 {
			early = append(early, line)
		} else if line.By.Actor == actor {
			oldest = min(oldest, line.By.ID)
		}
	}
	// With no step that starts from the commit, only the lines and the time tell.
	var last history.ID
	if a.walk(func(step Step, _ Text) bool {
		if last = step.ID; step.Actor == actor && isLate(step) {
			oldest = min(oldest, step.ID)
		}
		return true
	}) {
		return last, true, early
	}
	return oldest, false, early
}

// lessUncommitted returns what a step left, less those of its changes that the commit lacks.
func (a *Account) lessUncommitted(step Step) Text {
	before, after := step.Old(), step.New()
	if after == a.Base && !after.Lost {
		return after
	} else if before.Lost || after.Lost || a.Base.Lost || !after.Exists || !a.Base.Exists {
		return before
	}
	oldLines, newLines := split(before), split(after)
	// By position in after: whether the commit lacks that line, and whether it has others just above it.
	added, removedAbove := map[int]bool{}, map[int]bool{}
	for _, h := range merge.Diff(split(a.Base), newLines) {
		removedAbove[h.NewStart] = h.OldEnd > h.OldStart
		for i := h.NewStart; i < h.NewEnd; i++ {
			added[i] = true
		}
	}
	var out []string
	done := 0
	for _, h := range merge.Diff(oldLines, newLines) {
		out, done = append(out, newLines[done:h.NewStart]...), h.NewEnd
		var committed []string
		for i := h.NewStart; i < h.NewEnd; i++ {
			if !added[i] {
				committed = append(committed, newLines[i])
			}
		}
		if committed == nil && (h.NewEnd > h.NewStart || removedAbove[h.NewStart]) {
			committed = oldLines[h.OldStart:h.OldEnd]
		}
		out = append(out, committed...)
	}
	return Text{Content: strings.Join(append(out, newLines[done:]...), ""), Exists: true}
}
