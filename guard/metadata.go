package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// ChangeMetadata calls change, which gives path a new version but leaves its bytes alone, as chmod and touch do. The
// file's entry follows, so that the new version is not taken for a change from outside. w may be nil.
func (g *Guard) ChangeMetadata(w *Writer, path string, change func() error) error {
	if !g.hasEntry(path) {
		return change()
	}
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if f.save != nil {
		return change()
	}
	before, _ := g.Root.Restat(path, f.stat.Version)
	if err := change(); err != nil {
		return err
	}
	if before.Version != f.stat.Version {
		return nil // the entry was out of date already, and the next load must notice that
	}
	after, _ := g.Root.Restat(path, f.stat.Version)
	if !after.SameInode(before.Version) || after.Size != before.Size {
		return nil
	}
	was := f.asCopy()
	f.stat = after
	if w != nil && g.options.Strict {
		// In strict mode any new version makes a reader stale, but w must not be made stale by its own step.
		g.applyEvent(policy.Touched{Writer: w.Writer, Path: path, Before: was.Version, After: after.Version})
	}
	return nil
}

// ChangedMode records a chmod by w if it has changed whether the file is executable, because git counts that as a
// change. w may be nil.
func (g *Guard) ChangedMode(w *Writer, path string, before, after identity.Stat) {
	executableChanged := after.Mode.IsRegular() && (before.Mode^after.Mode)&0o100 != 0
	if w != nil && executableChanged && g.classify(w, path) == scope.Guarded {
		g.record(history.Change{
			Op: history.Chmod, Path: path, Time: time.Now(), Author: w.Author(),
			Before: history.State{Version: before.Version, Mode: before.Mode},
			After:  history.State{Version: after.Version, Mode: after.Mode},
		})
	}
}
