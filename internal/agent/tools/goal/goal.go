// Package goal keeps an agent at one objective over many turns, until it says that it is done or cannot go on.
//
// goal.go keeps the goal and starts each round, and tools.go has the tools with which the model changes it.
package goal

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

// Event is logged for each change. Its data is a Change.
const Event = "goal/change"

// The phases of a goal.
const (
	Active   = "active"
	Paused   = "paused"
	Blocked  = "blocked"
	Complete = "complete"
)

const (
	maxRounds = 256
	// minRounds is how many rounds the model must try before it may give up by itself.
	minRounds = 3
)

// Goal is a session's objective.
type Goal struct {
	ID        string `json:"id"`
	Revision  int    `json:"revision"`
	Objective string `json:"objective"`
	Phase     string `json:"phase"`
	MaxRounds int    `json:"maxGoalRounds"`
	Reason    string `json:"blockedReason,omitempty"`
}

// Change is the whole state after an operation.
type Change struct {
	Kind      string `json:"kind"`
	Version   int    `json:"version"`
	Operation string `json:"operation"`
	Goal      Goal   `json:"goal"`
	Rounds    int    `json:"roundsStarted"`
	CreatedAt int64  `json:"createdAt"`
	UpdatedAt int64  `json:"updatedAt"`
}

// Tracker holds a session's goal. Connect Record to the log, and Next to the loop.
type Tracker struct {
	log       *sessionlog.Log
	userSpoke atomic.Bool // the user has spoken in this turn
	// running lets rounds start. It is false after a restart, or a turn that did not complete, until the user has the
	// model resume the goal.
	running atomic.Bool

	mu    sync.Mutex
	state Change
}

// New returns the goal that the log left off with.
func New(log *sessionlog.Log) *Tracker {
	t := &Tracker{log: log}
	for change := range sessionlog.Each[Change](log.Past, Event) {
		if change.Version == 1 {
			t.state = change
		}
	}
	return t
}

// Record watches the log.
func (t *Tracker) Record(e sessionlog.Event) {
	switch e.Type {
	case sessionlog.UserMessage:
		if m, _ := sessionlog.Decode[sessionlog.Message](e); m.Source.Kind == sessionlog.FromUser {
			t.userSpoke.Store(true)
		}
	case sessionlog.TurnEnd:
		t.userSpoke.Store(false)
		if d, _ := sessionlog.Decode[sessionlog.TurnEndData](e); d.Reason.Kind != sessionlog.Completed {
			t.running.Store(false)
		}
	}
}

// Next starts another round, if the goal calls for one.
func (t *Tracker) Next() (*sessionlog.Message, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.state
	if next.Goal.Phase != Active || !t.running.Load() {
		return nil, nil
	}
	if next.Rounds >= next.Goal.MaxRounds {
		next.Goal.Phase, next.Goal.Reason = Blocked, "it has used all its rounds"
		next.Goal.Revision++
		return nil, t.save("block", next)
	}
	next.Rounds++
	text := fmt.Sprintf("Round %d of at most %d on your goal (id %s, revision %d):\n%s\n"+
		"Carry on. Once you have checked that it is met, say so with update_goal.",
		next.Rounds, next.Goal.MaxRounds, next.Goal.ID, next.Goal.Revision, next.Goal.Objective)
	return new(sessionlog.PluginMessage("goal", text)), t.save("round", next)
}

func (t *Tracker) save(operation string, next Change) error {
	next.Kind, next.Version = Event, 1
	next.Operation = operation
	next.UpdatedAt = time.Now().UnixMilli()
	t.state = next
	return t.log.Add(Event, next)
}
