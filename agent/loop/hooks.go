package loop

import (
	"context"
	"strings"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/sessionlog"
)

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
	// Stopping hooks are asked when the model has answered. If one returns a message, the model takes another step.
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

// Background is work that goes on between turns, and sends the agent a message when it ends.
type Background interface {
	// Busy must turn false and the last message be sent under one lock. Otherwise Run could return before the message
	// arrives, or wait for one that it has already handled.
	Busy() bool
	// Stop ends the work without a message, and waits for it.
	Stop()
}

// review shows a user's message to the Input hooks, and returns the messages that they add.
func (h *Hooks) review(ctx context.Context, m sessionlog.Message) (added []sessionlog.Message, _ error) {
	if m.Source.Kind != sessionlog.FromUser {
		return nil, nil
	}
	for hook := range h.Input.All() {
		more, err := hook(ctx, m.Text())
		if err != nil {
			return nil, err
		}
		added = append(added, more...)
	}
	return added, nil
}

// mayStop gives plugins the chance to ask for another step, and reports whether none did.
func (a *Agent) mayStop(ctx context.Context) (bool, error) {
	for hook := range a.Hooks.Stopping.All() {
		if m := hook(ctx); m != nil {
			return false, a.Steer(*m)
		}
	}
	return true, nil
}
