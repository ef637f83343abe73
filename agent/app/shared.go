package app

import (
	"sync"

	"github.com/dshfs/dshfs/agent/config"
)

// shared is what the agents of one run read only once. Each then starts quickly, and
// none can change what a later one may do by editing a file of settings.
type shared struct {
	composition *config.Composition
	loaded      sync.Map // by row: a func() (T, error)
}

// WithConfig returns a copy of the launch with its configuration read. Sessions that
// start from copies of that one share it, whatever their layers and overrides say.
func (l *Launch) WithConfig() (*Launch, error) {
	own := *l
	if own.shared != nil {
		return &own, nil
	}
	l.TrimPath()
	composition, err := l.Compose()
	own.shared = &shared{composition: composition}
	return &own, err
}

// once returns what load gave the first agent that ran this row.
func once[T any](l *Launch, row string, load func() (T, error)) (T, error) {
	first, _ := l.shared.loaded.LoadOrStore(row, sync.OnceValues(load))
	return first.(func() (T, error))()
}
