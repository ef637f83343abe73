package hook

import (
	"sync"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Without a mount, others than hooks ask about history, and change files, while an agent's call is open.

// betweenHooks runs do in a turn of its own.
func betweenHooks(g *guard.Guard, do func(*exchange) error) error {
	x := &exchange{g: g, w: guard.Absent(identity.User)}
	lock, state, err := x.awaitTurn()
	if err != nil {
		return err
	}
	defer lock.Close()
	x.unmounted = &unmounted{g: g, rules: sync.OnceValue(g.MountScope), calls: state.Calls}
	return do(x)
}

// CatchUp credits the open calls with what they have changed so far. Else `sed -i … f && dshfs commit --by me`
// would find nothing, and a question about f would put the change down to outside.
func CatchUp(g *guard.Guard) error {
	if state, _ := load[shared](g, callsFile); len(state.Calls) == 0 {
		return nil
	}
	return betweenHooks(g, (*exchange).scan)
}

// PersonSaved records that an editor has saved a file over this content, so that no agent's command is credited with that.
func PersonSaved(g *guard.Guard, path string, over guard.Mark, content []byte) error {
	return betweenHooks(g, func(x *exchange) error {
		if last, known := history.First(g.History.Records(path)); known && !last.After.SameBytes(over) || !x.unmounted.Guards(path) {
			return nil // it is recorded already, or comes with changes of others
		}
		if err := g.History.Put(over.Hash, content); err != nil {
			return err
		}
		_, err := g.RecordFound(guard.Found{Path: path, Was: over, By: x.w})
		return err
	})
}
