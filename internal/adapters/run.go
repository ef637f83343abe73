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
	// patience is longer than the 3 s for which the guard may hold a write back behind another session's.
	patience = 5 * time.Second
	// shortPatience holds once the daemon has failed a session, so that a stopped one does not slow each of its calls.
	shortPatience = 250 * time.Millisecond
	// scanPatience is for the first scan of a workspace with no mount. Copilot CLI gives a hook 30 s.
	scanPatience = 25 * time.Second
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
func (h Hook) Run(agent, point string, payload []byte) {
	x, err := read(agent, point, payload)
	if err != nil || x.event.Kind != "" {
		h.answer(agent, x, err)
	}
}

// Tell returns the news for whoever the caller's process is, for an agent that has no adapter.
func (h Hook) Tell(dir string) (news string) {
	h.answer("", exchange{
		event: hook.Event{Kind: hook.After, Dir: dir},
		tell:  func(text string) object { news = text; return nil },
	}, nil)
	return news
}

// RunAnonymous answers an event of Claude Code or Codex with the news for the caller's process. It names no session:
// these hooks come only after calls, and the guard would wait in vain for the rest. It reports whether it was an event.
func (h Hook) RunAnonymous(payload []byte, dir string) bool {
	var p common
	if json.Unmarshal(payload, &p) != nil || p.Point == "" {
		return false
	}
	x := exchange{event: hook.Event{Kind: hook.After, Dir: cmp.Or(p.Dir, dir)}, tell: p.addContext}
	if p.Point == "Stop" || p.Point == "SubagentStop" {
		x.event.Kind, x.event.Mute, x.tell = hook.Stop, p.Continued, unlessContinued(p.Continued, blockDecision)
	}
	h.answer("", x, nil)
	return true
}

func (h Hook) answer(agent string, x exchange, err error) {
	trouble := troubleOf(agent, cmp.Or(x.event.Session, x.event.Dir))
	said := trouble.wasSaid()
	var answer hook.Answer
	if err == nil {
		answer, err = h.ask(x.event, said)
	}
	reply := x.reply(answer)
	switch {
	case err == nil && said:
		trouble.forget()
	case err != nil && !said:
		trouble.remember()
		warning := fmt.Sprintf("dshfs hook: %v. The agent goes on without it; see `dshfs doctor`.", err)
		fmt.Fprintln(h.Stderr, warning)
		if warn := adapters[agent].warn; warn != nil && reply == nil {
			reply = warn(warning)
		}
	}
	if reply != nil {
		encoder := json.NewEncoder(h.Stdout)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(reply) // the agent has gone
	}
}

// ask is Report with a deadline. A call that is given up on ends with the process.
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
	wait := patience
	if failedBefore {
		wait = shortPatience
	}
	// Whether there is a daemon is asked only of a slow call, which spares the usual one its cost.
	slow, deadline, unmounted := h.After(shortPatience/2), h.After(wait), make(chan struct{}, 1)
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
			deadline = h.After(scanPatience)
		case <-deadline:
			return hook.Answer{}, errors.New("the guard does not answer")
		}
	}
}
