package authorship

import (
	"io/fs"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// isExecutable is all that git keeps of a mode.
func isExecutable(mode fs.FileMode) bool { return mode&0o100 != 0 }

// CommittedMode returns the file's mode, made executable or not as it is in the commit.
func (a *Account) CommittedMode() fs.FileMode {
	switch mode := a.State.Mode; {
	case !a.head.Exists || !mode.IsRegular() || !a.State.Exists() || a.head.Executable == isExecutable(mode):
		return mode
	case a.head.Executable:
		return mode | mode&0o444>>2
	default:
		return mode &^ 0o111
	}
}

// ModeChange returns who has made the file executable, or not, if it is otherwise in the commit.
func (a *Account) ModeChange() (by history.Change, changed bool) {
	if a.CommittedMode() == a.State.Mode {
		return by, false
	}
	by = earlier
	if chmod, ok := history.First(a.Store.ModeChanges(a.Path)); ok && isExecutable(chmod.After.Mode) == isExecutable(a.State.Mode) {
		by = chmod
	}
	// A save can bring a mode too, as from `install -m`. One that git or dshfs brings back is still its author's.
	for step := range a.withoutDetours(noStep) {
		if step.ID < by.ID {
			break
		}
		was := isExecutable(step.Before.Mode) || !step.Before.Exists() && a.head.Executable
		if brings := step.After.Exists() && was != isExecutable(step.After.Mode); brings && (!step.Restores || by.ID == 0 && !step.SetsAside) {
			return step.Change, true
		}
	}
	return by, true
}
