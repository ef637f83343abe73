package goal

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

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
func (t *Tracker) Tools() []*tool.Tool {
	const returns = "{goal: {id: string; revision: number; objective: string; phase: string} | null; " +
		"roundsStarted?: number; running?: boolean}"
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "create_goal", ReadOnly: true, Returns: returns,
			Description: "Set a goal, if the user wants long work to go on unattended. " +
				"You then get turn after turn until it is met.",
		}, locked(t, t.create)),
		tool.New(tool.Tool{
			Name: "get_goal", ReadOnly: true, Returns: returns,
			Description: "Get the goal, with its id and revision.",
		}, locked(t, func(struct{}) error { return nil })),
		tool.New(tool.Tool{
			Name: "update_goal", ReadOnly: true, Returns: returns,
			Description: "Change the goal. Edit, pause or resume it only when the user asks.",
			Refine: func(s *jsonschema.Schema) {
				s.Properties["action"].Enum = []any{"edit", "pause", "resume", Complete, Blocked}
			},
		}, locked(t, t.update)),
	}
}

// locked makes a tool that acts, and then shows the goal.
func locked[A any](t *Tracker, act func(A) error) func(context.Context, *tool.Call, A) (tool.Result, error) {
	return func(_ context.Context, _ *tool.Call, args A) (tool.Result, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if err := act(args); err != nil {
			return tool.Result{}, err
		} else if t.state.Goal.ID == "" {
			return tool.Data(map[string]any{"goal": nil})
		}
		return tool.Data(map[string]any{
			"goal":          t.state.Goal,
			"roundsStarted": t.state.Rounds,
			"running":       t.state.Goal.Phase == Active && t.running.Load(),
		})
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

func (t *Tracker) create(args createArgs) error {
	goal := Goal{
		ID: "goal-" + sessionlog.NewID()[:8], Revision: 1, Phase: Active,
		Objective: args.Objective, MaxRounds: cmp.Or(args.MaxRounds, maxRounds),
	}
	switch err := goal.check(); {
	case err != nil:
		return err
	case !t.userSpoke.Load():
		return refuse("a goal can be set only in a turn where the user has spoken")
	case t.state.Goal.ID != "" && t.state.Goal.Phase != Complete:
		return refuse("there is a goal already: edit it, or complete it")
	}
	t.running.Store(true)
	return t.save("create", Change{Goal: goal, CreatedAt: time.Now().UnixMilli()})
}

func (t *Tracker) update(args updateArgs) error {
	next := t.state
	goal := &next.Goal
	operation := args.Action
	userSpoke := t.userSpoke.Load()
	mayGiveUp := args.Reason != "" && (userSpoke || next.Rounds >= minRounds)
	switch {
	case goal.ID == "" || goal.ID != args.ID || goal.Revision != args.Revision:
		return sessionlog.Fail("GOAL_STALE", "that is not the goal's id and revision: get_goal has them")
	case goal.Phase == Complete:
		return refuse("the goal is complete")
	case args.Action == Complete:
		goal.Phase, goal.Reason = Complete, ""
	case args.Action == Blocked && !mayGiveUp:
		return refuse("giving up takes a blocked_reason, and %d rounds of trying", minRounds)
	case args.Action == Blocked:
		goal.Phase, goal.Reason = Blocked, args.Reason
		operation = "block"
	case !userSpoke:
		return refuse("only the user can have you %s the goal", args.Action)
	case args.Action == "edit":
		goal.Objective = cmp.Or(args.Objective, goal.Objective)
		goal.MaxRounds = cmp.Or(args.MaxRounds, goal.MaxRounds)
	case args.Action == "pause":
		goal.Phase = Paused
	case next.Rounds >= goal.MaxRounds:
		return refuse("it has used all its rounds: edit max_goal_rounds first")
	default: // resume
		goal.Phase, goal.Reason = Active, ""
		t.running.Store(true)
	}
	if err := goal.check(); err != nil {
		return err
	}
	goal.Revision++
	return t.save(operation, next)
}
