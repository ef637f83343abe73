package guard

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// supersedeConflicts ends the conflicts of a file that a save, which has left text there, is the retry of.
func (a *attempt) supersedeConflicts(save history.Change, text authorship.Text) {
	for _, refusal := range a.g.History.Waiting(a.f.path) {
		if refusal.Actor == save.Actor && a.retries(refusal, save, text) {
			a.g.warn(a.g.History.SupersedeConflict(refusal.Conflict))
		}
	}
}

// retries tells a writer's second try from other work by the same actor: the user has many programs, and an agent many commands.
func (a *attempt) retries(refusal, save history.Change, text authorship.Text) bool {
	if save.After.Hash.Same(refusal.After.Hash) {
		return false // an editor has put its backup back
	}
	_, isKeepers := gitReasons[Reason(refusal.Reason)]
	wasRefused := !isKeepers && Reason(refusal.Reason) != ReasonInterrupted && Reason(refusal.Reason) != ReasonDisplaced
	if wasRefused && refusal.Program == save.Program && (refusal.PID == save.PID || save.Actor.IsAgent()) {
		return true
	}
	conflict, err := a.g.History.Conflict(refusal.Conflict)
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
		if n.changed > n.base && n.text < n.changed || n.changed < n.base && n.text > n.changed {
			return false
		}
		differs = differs || n.changed != n.base
	}
	return differs || text == changed
}
