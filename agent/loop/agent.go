// Package loop runs turns and steps. A step is one model request and the calls
// that it asks for; a turn is steps until the model stops asking.
//
// The loop keeps no conversation of its own. It appends to the session log and
// builds every request from the log's projection, and front ends watch that log.
package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/kernel"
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

// Hooks is where plugins take part in a step.
type Hooks struct {
	// Prompt holds the sections of the system prompt. Anything that can change belongs in a Notice.
	Prompt kernel.List[string]
	// Generated sections follow those. They should change only when the tools do.
	Generated kernel.List[func() string]
	// Notices are asked before each request for what the model should be told.
	Notices kernel.List[func() []Notice]
	// Fitters keep history within the model's window.
	Fitters kernel.List[Fitter]
	// Starting hooks run at the start of each turn.
	Starting kernel.List[func(context.Context)]
	// Input hooks see what the user says before the model does. They may add messages, or refuse it.
	Input kernel.List[func(ctx context.Context, text string) ([]sessionlog.Message, error)]
	// Stopping hooks are asked when the model has answered. A message from one earns it another step.
	Stopping kernel.List[func(context.Context) *sessionlog.Message]
	// Background work is waited for before Run returns, and stopped if Run is cancelled.
	Background kernel.List[Background]
	// Idle hooks are asked when nothing else is left. A message from one starts another turn.
	Idle kernel.List[func() (*sessionlog.Message, error)]
}

// System joins the prompt's sections.
func (h *Hooks) System() string {
	var sections []string
	for section := range h.Prompt.All() {
		sections = append(sections, strings.TrimSpace(section))
	}
	for generate := range h.Generated.All() {
		sections = append(sections, generate())
	}
	return strings.Join(sections, "\n\n")
}

// Fitter shortens history by logging replacements.
type Fitter interface {
	// Fit runs before each request.
	Fit(context.Context) error
	// Shrink runs after the provider refused a request as too long.
	Shrink(context.Context) error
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

	inbox    sync.Mutex // makes reading a queue and splicing it one act
	prepare  sync.Once
	arrived  chan struct{} // signalled for each message
	preamble *sessionlog.Preamble
	told     told
	repeats  repeats
}

// Followup implements Runner.
func (a *Agent) Followup(m sessionlog.Message) error { return a.enqueue(sessionlog.NextTurn, m) }

// Steer implements Runner.
func (a *Agent) Steer(m sessionlog.Message) error { return a.enqueue(sessionlog.NextStep, m) }

func (a *Agent) enqueue(queue sessionlog.Queue, m sessionlog.Message) error {
	a.inbox.Lock()
	defer a.inbox.Unlock()
	defer func() {
		select {
		case a.arrivals() <- struct{}{}:
		default:
		}
	}()
	return a.Log.Add(sessionlog.InboxSpliced, sessionlog.SpliceData{
		Target: queue, Start: len(a.Log.View().Inbox(queue)), Inserted: []sessionlog.Message{m},
	})
}

// Run implements Runner.
func (a *Agent) Run(ctx context.Context) (sessionlog.EndReason, error) {
	defer a.stopBackground() // there is none left, unless a turn did not complete
	for {
		more, err := a.await(ctx)
		view := a.Log.View()
		if err != nil && errors.Is(err, ctx.Err()) {
			// An empty turn records that the work is unfinished, so that a resume carries it on.
			more, err = true, a.Followup(sessionlog.PluginMessage("resume", "You were interrupted while you waited."))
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
	return a.Log.View().LastEnd, a.Log.Sync() // as logged, so that a server's echo of the key is redacted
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
		if err = errors.Join(err, a.Log.Add(sessionlog.StepEnd, at)); err != nil {
			return "", err
		}
		steered := kind == sessionlog.Completed && len(a.Log.View().Inbox(sessionlog.NextStep)) > 0
		if kind == sessionlog.Completed && !steered {
			if stop, err := a.mayStop(ctx); err != nil {
				return "", err
			} else if stop {
				return kind, nil
			}
		} else if kind != "" && !steered {
			return kind, nil
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
	}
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
	// The calls as logged, so that what runs is what the log says.
	history := a.Log.View().History
	calls := history[len(history)-1].Message.Calls()
	if len(calls) == 0 {
		return sessionlog.Completed, nil
	}
	return a.runCalls(ctx, at, calls)
}

// claim moves waiting messages into history: one that starts a turn, or all that steer.
func (a *Agent) claim(ctx context.Context, queue sessionlog.Queue) error {
	view := a.Log.View()
	messages := view.Inbox(queue)
	if len(messages) == 0 {
		return nil
	}
	if queue == sessionlog.NextTurn {
		messages = messages[:1]
	}
	drafts := []sessionlog.Draft{{Type: sessionlog.InboxSpliced, Data: sessionlog.SpliceData{Target: queue, Removed: len(messages), Inserted: []sessionlog.Message{}}}}
	admitted, refusal := a.admit(ctx, messages) // not under the lock: a hook may be slow, and others only add to the end
	for _, m := range admitted {
		drafts = append(drafts, sessionlog.Draft{Type: sessionlog.UserMessage, Data: m})
	}
	a.inbox.Lock()
	seq, err := a.Log.Append(drafts...)
	a.inbox.Unlock()
	said := slices.IndexFunc(admitted, func(m sessionlog.Message) bool { return m.Source.Kind == sessionlog.FromUser })
	if err = cmp.Or(err, refusal); err != nil || said < 0 {
		return err
	}
	a.repeats = repeats{}
	if view.Title != "" {
		return nil
	}
	title := fmt.Sprintf("%.60s", strings.Join(strings.Fields(admitted[said].Text()), " "))
	return a.Log.Add(sessionlog.Title, sessionlog.TitleData{Title: title, MessageSeqs: []int{seq - len(admitted) + 1 + said}, Source: sessionlog.Source{Kind: "fallback"}})
}

func (a *Agent) clearInbox() error {
	a.inbox.Lock()
	defer a.inbox.Unlock()
	_, err := a.Log.Append(a.Log.View().EmptyInbox()...)
	return err
}
