package guard

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// supersedeConflicts ends those of the file's conflicts that an accepted change makes obsolete, because it is their
// writer's second try. text is what the change has left in the file.
func (a *attempt) supersedeConflicts(accepted history.Change, text authorship.Text) {
	for _, refusal := range a.guard.History.Waiting(a.file.path) {
		if refusal.Actor == accepted.Actor && a.isSecondTry(refusal, accepted, text) {
			a.guard.warn(a.guard.History.SupersedeConflict(refusal.Conflict))
		}
	}
}

// isSecondTry reports whether an accepted change redoes a refused one by the same actor. Having the same actor is not
// enough, since the user runs many programs and an agent many commands. The change must come from the program that was
// refused, or include the refused edit.
func (a *attempt) isSecondTry(refusal, accepted history.Change, text authorship.Text) bool {
	if accepted.After.Hash.Same(refusal.After.Hash) {
		return false // an editor has only put its backup back
	}
	reason := Reason(refusal.Reason)
	wasVerdict := !isGitReason(reason) && reason != ReasonInterrupted && reason != ReasonDisplaced
	sameProgram := refusal.Program == accepted.Program && (refusal.PID == accepted.PID || accepted.Actor.IsAgent())
	if wasVerdict && sameProgram {
		return true
	}
	conflict, err := a.guard.History.Conflict(refusal.Conflict)
	return err == nil && !text.Lost && hasChange(text.Content, string(conflict.Base), string(conflict.Content))
}

// hasChange reports whether text has every line that turning base into changed adds, and none that it removes.
func hasChange(text, base, changed string) bool {
	type counts struct{ base, changed, text int }
	lines := map[string]*counts{}
	of := func(line string) *counts {
		if lines[line] == nil {
			lines[line] = &counts{}
		}
		return lines[line]
	}
	for line := range strings.Lines(base) {
		of(line).base++
	}
	for line := range strings.Lines(changed) {
		of(line).changed++
	}
	for line := range strings.Lines(text) {
		of(line).text++
	}
	differs := false
	for _, n := range lines {
		lacksAdded := n.changed > n.base && n.text < n.changed
		hasRemoved := n.changed < n.base && n.text > n.changed
		if lacksAdded || hasRemoved {
			return false
		}
		differs = differs || n.changed != n.base
	}
	return differs || text == changed
}
