// Package loop runs turns and steps. A step is one model request and the calls
// that it asks for; a turn is steps until the model stops asking.
//
// The loop keeps no conversation of its own. It appends to the session log and
// builds every request from the log's view, and front ends watch that log.
// Start with [Agent.Run].
package loop

import (
	"context"
	"errors"
	"sync"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// Runner is what a front end needs from a loop.
type Runner interface {
	// Followup queues a message that will start a turn of its own.
	Followup(sessionlog.Message) error
	// Steer queues a message for the next step. It may be called while Run runs.
	Steer(sessionlog.Message) error
	// Run runs turns until no message waits or one does not complete, and says how
	// the last ended. Cancel ctx to abort. An error means that the log failed.
	Run(ctx context.Context) (sessionlog.EndReason, error)
}

// Limits bound one turn. Zero means no limit.
type Limits struct {
	MaxSteps    int               `yaml:"maxSteps"`
	MaxTokens   int               `yaml:"maxTokens"` // sent and received, cached input included
	MaxParallel int               `yaml:"maxParallel"`
	MaxRepeats  int               `yaml:"maxRepeats"`
	Retry       model.RetryPolicy `yaml:"retry"`
}

// Agent is the standard Runner.
type Agent struct {
	Log   *sessionlog.Log
	Model model.Client
	Tools *tool.Registry
	Hooks *Hooks
	Limits

	inbox       sync.Mutex // held while a queue is read and then changed, so that positions in it stay right
	makeArrived sync.Once
	arrived     chan struct{}        // signalled for each message
	preamble    *sessionlog.Preamble // the last that this process logged
	sent        sentNotices
	repeats     repeats
}

// Run implements Runner.
func (a *Agent) Run(ctx context.Context) (sessionlog.EndReason, error) {
	defer a.stopBackground() // there is none left, unless a turn did not complete
	for {
		more, err := a.await(ctx)
		view := a.Log.View()
		if err != nil && errors.Is(err, ctx.Err()) {
			// An empty turn records that the work is unfinished, so that a resume carries it on.
			more = true
			err = a.Followup(sessionlog.PluginMessage("resume", "You were interrupted while you waited."))
		}
		if err != nil || !more {
			return view.LastEnd, err
		}
		if end, err := a.turn(ctx, view.Turn+1); err != nil || end.Kind != sessionlog.Completed {
			return end, err
		}
	}
}

func (a *Agent) turn(ctx context.Context, turn int) (sessionlog.EndReason, error) {
	if err := a.Log.Add(sessionlog.TurnStart, sessionlog.Position{Turn: turn}); err != nil {
		return sessionlog.EndReason{}, err
	}
	for hook := range a.Hooks.Starting.All() {
		hook(ctx)
	}
	kind, err := a.steps(ctx, turn)
	end := sessionlog.EndReason{Kind: kind}
	if ctx.Err() != nil && kind != sessionlog.Completed {
		end = sessionlog.EndReason{Kind: sessionlog.Aborted, Cause: &sessionlog.AbortCause{Kind: "user"}}
		if err := a.clearInbox(); err != nil {
			return end, err
		}
	} else if err != nil {
		end = sessionlog.EndReason{Kind: sessionlog.Failed, Error: sessionlog.AsFailure(err)}
	}
	if err := a.Log.Add(sessionlog.TurnEnd, sessionlog.TurnEndData{Turn: turn, Reason: end}); err != nil {
		return end, err
	}
	// The reason is read back from the log, which has redacted it: a server's error may quote the API key.
	return a.Log.View().LastEnd, a.Log.Sync()
}

func (a *Agent) steps(ctx context.Context, turn int) (sessionlog.EndKind, error) {
	spentBefore := a.Log.View().Usage.Total()
	a.repeats = repeats{}
	for at := (sessionlog.Position{Turn: turn, Step: 1}); ; at.Step++ {
		switch {
		case a.MaxSteps > 0 && at.Step > a.MaxSteps:
			return sessionlog.StepBudget, nil
		case a.MaxTokens > 0 && a.Log.View().Usage.Total()-spentBefore >= a.MaxTokens:
			return sessionlog.TokenBudget, nil
		}
		if err := a.Log.Add(sessionlog.StepStart, at); err != nil {
			return "", err
		}
		kind, err := a.step(ctx, at)
		err = errors.Join(err, a.Log.Add(sessionlog.StepEnd, at))
		if err != nil {
			return "", err
		}
		ends, err := a.endsTurn(ctx, kind)
		if err != nil {
			return "", err
		}
		if ends {
			return kind, nil
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
	}
}

// endsTurn reports whether a step that returned kind is the turn's last. The model's answer is not, if a steering
// message waits or a Stopping hook sends one.
func (a *Agent) endsTurn(ctx context.Context, kind sessionlog.EndKind) (bool, error) {
	if kind != sessionlog.Completed {
		return kind != "", nil
	}
	if len(a.Log.View().Inbox(sessionlog.NextStep)) > 0 {
		return false, nil
	}
	return a.mayStop(ctx)
}

// step returns how the turn ends, or nothing if it goes on.
func (a *Agent) step(ctx context.Context, at sessionlog.Position) (sessionlog.EndKind, error) {
	if at.Step == 1 {
		if err := a.claim(ctx, sessionlog.NextTurn); err != nil {
			return "", err
		}
	}
	if err := a.claim(ctx, sessionlog.NextStep); err != nil {
		return "", err
	}
	reply, err := a.ask(ctx, at)
	if err != nil {
		return "", err
	}
	if reply.CutOff {
		return sessionlog.MaxTokens, nil
	}
	// The calls are read back from the log, so that what runs is what the log says.
	history := a.Log.View().History
	calls := history[len(history)-1].Message.Calls()
	if len(calls) == 0 {
		return sessionlog.Completed, nil
	}
	return a.runCalls(ctx, at, calls)
}
