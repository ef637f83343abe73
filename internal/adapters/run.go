package adapters

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

const (
	// guardTimeout is how long a hook waits for the guard. It is longer than the 3 s for which the guard may hold
	// a write back behind another session's.
	guardTimeout = 5 * time.Second
	// retryTimeout applies once a session's hook has failed, so that a stopped daemon does not slow each call.
	retryTimeout = 250 * time.Millisecond
	// scanTimeout applies with no mount, where the first hook scans the workspace. Copilot CLI gives a hook 30 s.
	scanTimeout = 25 * time.Second
)

// Hook is one run of `dshfs hook`. It never fails, and never waits long: either would break the agent.
type Hook struct {
	// Report asks the guard.
	Report func(hook.Event) (hook.Answer, error)
	// Mounted reports whether a daemon serves the folder. Like Report, it may never return.
	Mounted func(dir string) bool
	// After is time.After.
	After          func(time.Duration) <-chan time.Time
	Stdout, Stderr io.Writer
}

// Run answers one payload of an agent. point is the event's name, for the agent whose payload lacks it.
func (h Hook) Run(agent, eventName string, payload []byte) {
	x, err := read(agent, eventName, payload)
	if err != nil || x.event.Kind != "" {
		h.answer(agent, x, err)
	}
}

// Tell returns the notices for the actor that the calling process belongs to. It serves agents that have no adapter.
func (h Hook) Tell(dir string) (notices string) {
	keep := func(text string) object {
		notices = text
		return nil
	}
	h.answer("", exchange{event: hook.Event{Kind: hook.After, Dir: dir}, tell: keep}, nil)
	return notices
}

// RunAnonymous answers a payload of Claude Code or Codex when the command line names no agent, and reports whether the
// payload was an event. The reply has the notices for the calling process. The guard is not told of a session, because
// such hooks run only after calls, and it would wait in vain for a session's other events.
func (h Hook) RunAnonymous(payload []byte, dir string) bool {
	var p common
	if err := json.Unmarshal(payload, &p); err != nil || p.EventName == "" {
		return false
	}
	x := exchange{event: hook.Event{Kind: hook.After, Dir: cmp.Or(p.Dir, dir)}, tell: p.addContext}
	if p.EventName == "Stop" || p.EventName == "SubagentStop" {
		x.event.Kind, x.event.Mute = hook.Stop, p.Continued
		x.tell = unlessContinued(p.Continued, blockDecision)
	}
	h.answer("", x, nil)
	return true
}

// answer asks the guard and prints the reply. err is set if the payload could not be read. A session is warned of a
// failure once, and not at each of its calls.
func (h Hook) answer(agent string, x exchange, err error) {
	marker := failureMarkerOf(agent, cmp.Or(x.event.Session, x.event.Dir))
	warned := marker.isRecent()
	var answer hook.Answer
	if err == nil {
		answer, err = h.ask(x.event, warned)
	}
	reply := x.reply(answer)
	switch {
	case err == nil && warned:
		marker.remove()
	case err != nil && !warned:
		marker.create()
		warning := fmt.Sprintf("dshfs hook: %v. The agent goes on without it; see `dshfs doctor`.", err)
		fmt.Fprintln(h.Stderr, warning)
		if warn := adapters[agent].warn; warn != nil && reply == nil {
			reply = warn(warning)
		}
	}
	if reply != nil {
		encoder := json.NewEncoder(h.Stdout)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(reply) // this fails only if the agent has exited
	}
}

// ask is Report with a deadline. After the deadline, the call is left running until the process exits.
func (h Hook) ask(event hook.Event, failedBefore bool) (hook.Answer, error) {
	type result struct {
		answer hook.Answer
		err    error
	}
	done := make(chan result, 1)
	go func() {
		defer func() {
			// A panic exits with 2, which every harness takes as an order to block the call.
			if cause := recover(); cause != nil {
				done <- result{err: fmt.Errorf("internal error: %v", cause)}
			}
		}()
		answer, err := h.Report(event)
		done <- result{answer, err}
	}()
	wait := guardTimeout
	if failedBefore {
		wait = retryTimeout
	}
	// Only a slow call checks for a mount, so that the usual fast one does not pay for the check.
	slow := h.After(retryTimeout / 2)
	deadline := h.After(wait)
	unmounted := make(chan struct{}, 1)
	for {
		select {
		case r := <-done:
			return r.answer, r.err
		case <-slow:
			go func() {
				if !h.Mounted(event.Dir) {
					unmounted <- struct{}{}
				}
			}()
		case <-unmounted:
			deadline = h.After(scanTimeout)
		case <-deadline:
			return hook.Answer{}, errors.New("the guard does not answer")
		}
	}
}
