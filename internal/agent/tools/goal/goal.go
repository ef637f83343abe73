// Package goal keeps an agent at one objective over many turns, until it says that it is done or cannot go on.
package goal

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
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
	// patience is how many rounds the model must try before it may give up by itself.
	patience = 3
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

// Keeper holds a session's goal. Connect Record to the log, and Next to the loop.
type Keeper struct {
	log   *sessionlog.Log
	asked atomic.Bool // the user has spoken in this turn
	// armed lets rounds start. A restart, or a turn that does not complete, leaves that to the user.
	armed atomic.Bool

	mu    sync.Mutex
	state Change
}

// New returns the goal that the log left off with.
func New(log *sessionlog.Log) *Keeper {
	k := &Keeper{log: log}
	for change := range sessionlog.Each[Change](log.Past, Event) {
		if change.Version == 1 {
			k.state = change
		}
	}
	return k
}

// Record watches the log.
func (k *Keeper) Record(e sessionlog.Event) {
	switch e.Type {
	case sessionlog.UserMessage:
		if m, _ := sessionlog.Decode[sessionlog.Message](e); m.Source.Kind == sessionlog.FromUser {
			k.asked.Store(true)
		}
	case sessionlog.TurnEnd:
		k.asked.Store(false)
		if d, _ := sessionlog.Decode[sessionlog.TurnEndData](e); d.Reason.Kind != sessionlog.Completed {
			k.armed.Store(false)
		}
	}
}

// Next starts another round, if the goal calls for one.
func (k *Keeper) Next() (*sessionlog.Message, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.state
	if next.Goal.Phase != Active || !k.armed.Load() {
		return nil, nil
	}
	if next.Rounds >= next.Goal.MaxRounds {
		next.Goal.Phase, next.Goal.Reason = Blocked, "it has used all its rounds"
		next.Goal.Revision++
		return nil, k.save("block", next)
	}
	next.Rounds++
	text := fmt.Sprintf("Round %d of at most %d on your goal (id %s, revision %d):\n%s\nCarry on. Once you have checked that it is met, say so with update_goal.",
		next.Rounds, next.Goal.MaxRounds, next.Goal.ID, next.Goal.Revision, next.Goal.Objective)
	return new(sessionlog.PluginMessage("goal", text)), k.save("round", next)
}

func (k *Keeper) save(operation string, next Change) error {
	next.Kind, next.Version, next.Operation, next.UpdatedAt = Event, 1, operation, time.Now().UnixMilli()
	k.state = next
	return k.log.Add(Event, next)
}

type createArgs struct {
	Objective string `json:"objective"`
	MaxRounds int    `json:"max_goal_rounds,omitempty"`
}

type updateArgs struct {
	ID        string `json:"goal_id"`
	Revision  int    `json:"revision"`
	Action    string `json:"action"`
	Objective string `json:"objective,omitempty"`
	MaxRounds int    `json:"max_goal_rounds,omitempty"`
	Reason    string `json:"blocked_reason,omitempty"`
}

// Tools returns create_goal, get_goal and update_goal.
func (k *Keeper) Tools() []*tool.Tool {
	const returns = "{goal: {id: string; revision: number; objective: string; phase: string} | null; roundsStarted?: number; running?: boolean}"
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "create_goal", ReadOnly: true, Returns: returns,
			Description: "Set a goal, if the user wants long work to go on unattended. You then get turn after turn until it is met.",
		}, locked(k, k.create)),
		tool.New(tool.Tool{Name: "get_goal", ReadOnly: true, Returns: returns, Description: "Get the goal, with its id and revision."},
			locked(k, func(struct{}) error { return nil })),
		tool.New(tool.Tool{
			Name: "update_goal", ReadOnly: true, Returns: returns, Description: "Change the goal. Edit, pause or resume it only when the user asks.",
			Refine: func(s *jsonschema.Schema) {
				s.Properties["action"].Enum = []any{"edit", "pause", "resume", Complete, Blocked}
			},
		}, locked(k, k.update)),
	}
}

// locked makes a tool that acts, and then shows the goal.
func locked[A any](k *Keeper, act func(A) error) func(context.Context, *tool.Call, A) (tool.Result, error) {
	return func(_ context.Context, _ *tool.Call, args A) (tool.Result, error) {
		k.mu.Lock()
		defer k.mu.Unlock()
		if err := act(args); err != nil {
			return tool.Result{}, err
		} else if k.state.Goal.ID == "" {
			return tool.Data(map[string]any{"goal": nil})
		}
		return tool.Data(map[string]any{"goal": k.state.Goal, "roundsStarted": k.state.Rounds, "running": k.state.Goal.Phase == Active && k.armed.Load()})
	}
}

func refuse(format string, args ...any) error {
	return sessionlog.Fail("GOAL_REFUSED", format, args...)
}

func (g Goal) check() error {
	if strings.TrimSpace(g.Objective) == "" || g.MaxRounds < 1 || g.MaxRounds > maxRounds {
		return sessionlog.Fail(tool.InvalidArgs, "a goal needs an objective, and 1 to %d rounds", maxRounds)
	}
	return nil
}

func (k *Keeper) create(args createArgs) error {
	goal := Goal{ID: "goal-" + sessionlog.NewID()[:8], Revision: 1, Objective: args.Objective, Phase: Active, MaxRounds: cmp.Or(args.MaxRounds, maxRounds)}
	switch err := goal.check(); {
	case err != nil:
		return err
	case !k.asked.Load():
		return refuse("a goal can be set only in a turn where the user has spoken")
	case k.state.Goal.ID != "" && k.state.Goal.Phase != Complete:
		return refuse("there is a goal already: edit it, or complete it")
	}
	k.armed.Store(true)
	return k.save("create", Change{Goal: goal, CreatedAt: time.Now().UnixMilli()})
}

func (k *Keeper) update(args updateArgs) error {
	next, asked := k.state, k.asked.Load()
	goal, operation := &next.Goal, args.Action
	switch {
	case goal.ID == "" || goal.ID != args.ID || goal.Revision != args.Revision:
		return sessionlog.Fail("GOAL_STALE", "that is not the goal's id and revision: get_goal has them")
	case goal.Phase == Complete:
		return refuse("the goal is complete")
	case args.Action == Complete:
		goal.Phase, goal.Reason = Complete, ""
	case args.Action == Blocked && (args.Reason == "" || !asked && next.Rounds < patience):
		return refuse("giving up takes a blocked_reason, and %d rounds of trying", patience)
	case args.Action == Blocked:
		goal.Phase, goal.Reason, operation = Blocked, args.Reason, "block"
	case !asked:
		return refuse("only the user can have you %s the goal", args.Action)
	case args.Action == "edit":
		goal.Objective, goal.MaxRounds = cmp.Or(args.Objective, goal.Objective), cmp.Or(args.MaxRounds, goal.MaxRounds)
	case args.Action == "pause":
		goal.Phase = Paused
	case next.Rounds >= goal.MaxRounds:
		return refuse("it has used all its rounds: edit max_goal_rounds first")
	default:
		goal.Phase, goal.Reason = Active, ""
		k.armed.Store(true)
	}
	if err := goal.check(); err != nil {
		return err
	}
	goal.Revision++
	return k.save(operation, next)
}
