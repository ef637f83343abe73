package app

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// actorEvent keeps a chosen name, so that a resumed session still owns its earlier work.
const actorEvent = "dsh/actor"

type actorData struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
}

// ShortID is the part of a session's id that people see and type.
func ShortID(id string) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(id, "session-")) }

// ActorOf returns the name under which a session has worked so far. A fork does not inherit one.
func ActorOf(header sessionlog.Header, events []sessionlog.Event) string {
	name := "dsh-" + ShortID(header.ID)
	for data := range sessionlog.Each[actorData](header.Own(events), actorEvent) {
		if data.Version == 1 {
			name = data.Name
		}
	}
	return name
}

func (l *Launch) actor(log *sessionlog.Log) string {
	return cmp.Or(l.Actor, ActorOf(log.Header, log.Past))
}

func (l *Launch) recordActor(log *sessionlog.Log) error {
	if l.actor(log) == ActorOf(log.Header, log.Past) {
		return nil
	}
	return log.Add(actorEvent, actorData{1, l.Actor})
}
