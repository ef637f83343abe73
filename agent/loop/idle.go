package loop

import (
	"context"

	"github.com/dshfs/dshfs/sessionlog"
)

// Background is work that goes on between turns, and sends the agent a message when it ends.
type Background interface {
	// Busy must turn false in the same act that sends the last message.
	Busy() bool
	// Stop ends the work without a message, and waits for it.
	Stop()
}

// await reports whether there is another turn to take. It waits for background work to ask for one.
func (a *Agent) await(ctx context.Context) (bool, error) {
	for {
		busy := false
		for work := range a.Hooks.Background.All() {
			busy = busy || work.Busy() // before the inbox is read, so that a last message is not missed
		}
		if a.Log.View().Waiting() {
			return true, nil
		}
		if !busy {
			break
		}
		select {
		case <-a.arrivals():
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	for next := range a.Hooks.Idle.All() {
		if m, err := next(); err != nil {
			return false, err
		} else if m != nil {
			return true, a.Followup(*m)
		}
	}
	return false, nil
}

func (a *Agent) arrivals() chan struct{} {
	a.prepare.Do(func() { a.arrived = make(chan struct{}, 1) })
	return a.arrived
}

func (a *Agent) stopBackground() {
	for work := range a.Hooks.Background.All() {
		work.Stop()
	}
}

// admit lets plugins see what the user has said, before it enters history. It returns what they add.
func (a *Agent) admit(ctx context.Context, messages []sessionlog.Message) (admitted []sessionlog.Message, refusal error) {
	for _, m := range messages {
		if added, err := a.Hooks.review(ctx, m); err != nil {
			refusal = err
		} else {
			admitted = append(append(admitted, m), added...)
		}
	}
	return admitted, refusal
}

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
