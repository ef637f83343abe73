package guard

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// recordOutside records that f was changed without going through the guard, unless the journal already accounts for
// its content. It needs f.mu.
func (g *Guard) recordOutside(f *file, current snapshot) {
	f.recorded = true
	if current.Mode.IsDir() {
		return
	}
	last, hasHistory := history.First(g.History.Records(f.path))
	if hasHistory && last.After.SameBytes(current.State) {
		return
	}
	// For a file without history, the only sign of a change is a ctime later than the mount. That proves nothing if
	// the file has other links, because making one also sets the ctime.
	whileMounted := g.Scope != nil && current.Version.CtimeNs > g.started.UnixNano()
	if !hasHistory && (!whileMounted || f.stat.Links > 1) {
		return
	}
	change := history.Change{
		Op: history.Write, Path: f.path, Time: time.Now(), Author: history.Author{Actor: identity.Outside},
		Before: last.After, After: current.State,
	}
	switch {
	case !hasHistory:
		var same bool
		change.Before, same = g.guessEarlier(f.path, current)
		if same {
			return
		}
	case !current.Exists():
		change.Op = history.Delete
	}
	if current.Exists() {
		change.Time = time.Unix(0, current.Version.CtimeNs)
		if !change.Before.Exists() {
			change.Op = history.Create
		}
		if g.Scope != nil && !whileMounted {
			change.Actor = identity.User // what was changed before the mount counts as the user's
		}
	}
	if current.hasBytes {
		g.warn(g.History.Put(current.Hash, current.bytes))
	}
	change.Losses = g.lossesToOutside(f, change.Before, current)
	g.warn(g.History.Append(change))
}

// guessEarlier returns what a file without history was before an outside change. The best guess is what HEAD has. same
// is true if the file still has that content, or if the two cannot be compared.
func (g *Guard) guessEarlier(path string, current snapshot) (earlier history.State, same bool) {
	head := g.Repos.Head(path)
	if !head.Exists || !current.hasBytes {
		return history.State{}, head.Exists
	}
	content, err := head.Content()
	if err != nil || head.Is(current.bytes) {
		return history.State{}, true
	}
	return g.storeText(content, current.Mode), false
}

// lossesToOutside returns the uncommitted work of agents that an outside change has removed. It needs f.mu.
func (g *Guard) lossesToOutside(f *file, before history.State, after snapshot) []history.Loss {
	if !before.Hash.Known() || !g.History.ChangedByAgent(f.path) {
		return nil
	}
	a := g.newAttempt(WriterFor(identity.Outside), f, policy.Replace)
	a.current = snapshot{State: before, content: policy.NewContent(before.Hash)}
	a.current.bytes, a.current.hasBytes = g.History.Get(before.Hash)
	return slices.DeleteFunc(a.losses(after.text()), isUsersLoss)
}

// isUsersLoss picks out the losses that are not reported for a change by an unknown author. That author is most likely
// the user, who then has only changed their own lines.
func isUsersLoss(l history.Loss) bool { return !l.Actor.IsAgent() }

// IsRecorded reports whether the journal's last record of path says that dshfs itself has put this inode there. The
// change is then not an outside one, although it did not come through the mount.
func (g *Guard) IsRecorded(path string, version identity.Version) bool {
	last, _ := history.First(g.History.Records(path))
	return last.After.Version.SameInode(version) && last.Actor != identity.Outside && last.Program == identity.Self
}
