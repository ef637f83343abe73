package hook

import (
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Without a mount, dshfs's commands and editors also use the history while an agent's call is open.

// betweenHooks runs do under the lock that the hooks take.
func betweenHooks(g *guard.Guard, do func(*exchange) error) error {
	x := &exchange{g: g, w: guard.WriterFor(identity.User)}
	lock, state, err := x.lockState()
	if err != nil {
		return err
	}
	defer lock.Close()
	x.unmounted = newUnmounted(g, state)
	return do(x)
}

// CatchUp records what the open calls have changed so far, without waiting for their After hooks. Otherwise `sed -i … f
// && dshfs commit --by me` would find nothing, and `dshfs blame f` would put the change down to outside.
func CatchUp(g *guard.Guard) error {
	if state, _ := load[shared](g, callsFile); len(state.Calls) == 0 {
		return nil
	}
	return betweenHooks(g, (*exchange).scan)
}

// PersonSaved records that an editor has saved a file over this content. Otherwise the next scan would take the save
// for the work of an agent's command that happened to be running.
func PersonSaved(g *guard.Guard, path string, over guard.Mark, content []byte) error {
	return betweenHooks(g, func(x *exchange) error {
		last, known := history.First(g.History.Records(path))
		if known && !last.After.SameBytes(over) {
			return nil // the save is recorded already, or others' changes are mixed up with it
		}
		if !x.unmounted.Guards(path) {
			return nil
		}
		if err := g.History.Put(over.Hash, content); err != nil {
			return err
		}
		_, err := g.RecordFound(guard.FoundChange{Path: path, Was: over, By: x.w})
		return err
	})
}
