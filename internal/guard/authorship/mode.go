package authorship

import (
	"io/fs"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// isExecutable reports the only bit of a mode that git keeps.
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

// ModeChange reports whether the file's executable bit differs from the commit's, and which change made it so.
func (a *Account) ModeChange() (by history.Change, changed bool) {
	if a.CommittedMode() == a.State.Mode {
		return by, false
	}
	by = beforeHistory
	chmod, ok := history.First(a.Store.ModeChanges(a.Path))
	if ok && isExecutable(chmod.After.Mode) == isExecutable(a.State.Mode) {
		by = chmod
	}
	// A later save can change the mode too, as `install -m` does. But when git or dshfs only brings a mode back, that
	// stays its earlier author's.
	for step := range a.withoutDetours(noStep) {
		if step.ID < by.ID {
			break
		}
		was := isExecutable(step.Before.Mode) || !step.Before.Exists() && a.head.Executable
		changesMode := step.After.Exists() && was != isExecutable(step.After.Mode)
		isAuthor := !step.Restores || by.ID == 0 && !step.SetsAside
		if changesMode && isAuthor {
			return step.Change, true
		}
	}
	return by, true
}
