package hook

import (
	"bytes"
	"encoding/gob"
	"errors"
	"math"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// This file keeps the state that outlasts one hook or one daemon. None of it is essential: an agent whose file is lost
// counts as having seen nothing, and is refused once more than it needs to be.

const (
	storedVersion = 1
	// forgetAfter is how long a session can be resumed with what it had seen.
	forgetAfter = 30 * 24 * time.Hour
)

// stored is the content of each file in the state's sessions folder.
type stored[T any] struct {
	Version int
	Value   T
}

func load[T any](g *guard.Guard, name string) (value T, ok bool) {
	data, err := g.StateRoot().ReadFile(path.Join(guard.SessionsDir, name), math.MaxInt64)
	if holdsText(name) {
		data = []byte(g.History.DecryptText(string(data)))
	}
	if err != nil {
		return value, false
	}
	var file stored[T]
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&file); err != nil || file.Version != storedVersion {
		return value, false
	}
	return file.Value, true
}

// holdsText reports whether a file quotes commands or lines. It is then encrypted, since those may hold secrets, and
// the state folder is part of any copy of the checkout.
func holdsText(name string) bool { return name == callsFile }

func store[T any](g *guard.Guard, name string, value T) error {
	var encoded strings.Builder
	if err := gob.NewEncoder(&encoded).Encode(stored[T]{storedVersion, value}); err != nil {
		return err
	}
	data := encoded.String()
	if holdsText(name) {
		data = g.History.EncryptText(data)
	}
	name = path.Join(guard.SessionsDir, name)
	if err := g.StateRoot().MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := g.StateRoot().Open(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return g.StateRoot().Rename(name+".new", name)
}

// actorState is what is stored of one actor: how far it has been notified, and what it has seen.
type actorState struct {
	Briefing  guard.NoticeCursor
	Knowledge policy.Knowledge
}

const actorFileSuffix = ".seen"

func (x *exchange) actorFile() string { return url.PathEscape(string(x.w.Actor())) + actorFileSuffix }

// loadActor loads the actor's state, unless this guard has it already. A new session gets no notice of what happened
// before it started.
func (x *exchange) loadActor() {
	actor := x.w.Actor()
	if _, known := x.g.NoticeCursor(actor); known {
		return
	}
	m, found := load[actorState](x.g, x.actorFile())
	if found {
		x.g.RestoreKnowledge(actor, m.Knowledge)
	} else if x.hasSession || x.unmounted != nil {
		latest := x.g.LatestID()
		m.Briefing = guard.NoticeCursor{Changes: latest, Losses: latest, Branch: x.branch()}
		x.forgetOldSessions()
	} else {
		return
	}
	x.g.UpdateNoticeCursor(actor, func(b *guard.NoticeCursor) { *b = m.Briefing })
}

func (x *exchange) storeActor() error {
	briefing, _ := x.g.NoticeCursor(x.w.Actor())
	return store(x.g, x.actorFile(), actorState{briefing, x.g.Knowledge(x.w.Actor())})
}

func (x *exchange) forgetOldSessions() {
	entries, _ := x.g.StateRoot().ReadDir(guard.SessionsDir)
	for _, entry := range entries {
		name := path.Join(guard.SessionsDir, entry.Name())
		stat, _ := x.g.StateRoot().Stat(name)
		if path.Ext(name) == actorFileSuffix && time.Since(time.Unix(0, stat.MtimeNs)) > forgetAfter {
			_ = x.g.StateRoot().Remove(name) // it is tried again at the next new session
		}
	}
}
