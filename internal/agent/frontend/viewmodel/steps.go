package viewmodel

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/sessionlog"
)

// Step says where the time of one request and its calls went. Times are Unix milliseconds, and 0 until reached.
type Step struct {
	sessionlog.Position
	Start      int64 `json:"start"`
	FirstToken int64 `json:"firstToken"`
	Replied    int64 `json:"replied"`
	End        int64 `json:"end"`
	// Input is time spent waiting for the person: before the step's turn, and for approvals.
	Input []Span `json:"input,omitempty"`
	Tools []Span `json:"tools,omitempty"`
	// Attempts are the requests for the step's reply. The Subject of one that failed says why.
	Attempts []Span           `json:"attempts"`
	Usage    sessionlog.Usage `json:"usage"`
	// Request is the number of an event by which the step's request had been sent, for Conversation.Request.
	Request int `json:"request"`
}

// Span is a stretch of time. One that is still running ends now.
type Span struct {
	Name    string `json:"name"`
	Subject string `json:"subject,omitzero"`
	Start   int64  `json:"start"`
	End     int64  `json:"end"`
	State   State  `json:"state,omitzero"`
}

// step returns the latest step. Before the first, it returns a throwaway one, so that callers need no check.
func (t *Thread) step() *Step {
	if len(t.Steps) == 0 {
		return &Step{}
	}
	return &t.Steps[len(t.Steps)-1]
}

// recordTiming updates Steps for an event.
func (t *Thread) recordTiming(e sessionlog.Event) {
	switch step := t.step(); e.Type {
	case sessionlog.StepStart:
		next := Step{Position: decode[sessionlog.Position](e), Start: e.Time}
		next.Attempts = []Span{attemptAt(e.Time)}
		if next.Step == 1 && step.End != 0 {
			next.Input = []Span{{Name: "message", Start: step.End, End: e.Time}}
		}
		t.Steps = append(t.Steps, next)
	case model.ReceiptEvent:
		if step.Replied == 0 && step.End == 0 {
			step.Request = e.Seq
		}
	case sessionlog.AssistantChunk:
		step.FirstToken, step.Request = cmp.Or(step.FirstToken, e.Time), cmp.Or(step.Request, e.Seq)
	case sessionlog.AssistantMessage:
		step.Replied, step.Request = e.Time, cmp.Or(step.Request, e.Seq)
		step.endAttempt(e.Time, Done, "")
	case sessionlog.Retry:
		d := decode[sessionlog.RetryData](e)
		step.endAttempt(e.Time, Failed, fmt.Sprint(d.Failure))
		step.Attempts = append(step.Attempts, attemptAt(e.Time+d.DelayMs))
		step.FirstToken = 0
	case sessionlog.TurnEnd:
		end := decode[sessionlog.TurnEndData](e).Reason
		why := string(end.Kind)
		if end.Error != nil {
			why = end.Error.Error()
		}
		step.endAttempt(cmp.Or(step.End, e.Time), Failed, why)
	case sessionlog.ApprovalAsked:
		step.Input = append(step.Input, Span{Name: "approval", Start: e.Time, End: e.Time, State: Running})
	case sessionlog.ApprovalDecided:
		if last := len(step.Input) - 1; last >= 0 {
			step.Input[last].End, step.Input[last].State = e.Time, Done
		}
	case sessionlog.StepEnd:
		step.End = e.Time
	}
}

func attemptAt(start int64) Span {
	return Span{Name: "model", Start: start, End: start, State: Running}
}

func (s *Step) endAttempt(at int64, state State, why string) {
	if last := len(s.Attempts) - 1; last >= 0 && s.Attempts[last].State == Running {
		a := &s.Attempts[last]
		a.End, a.State, a.Subject = max(a.Start, at), state, why
	}
}

// Steps returns the timing of each step so far.
func (c *Conversation) Steps() []Step {
	c.mu.Lock()
	defer c.mu.Unlock()
	steps := slices.Clone(c.thread.Steps)
	if len(steps) == 0 {
		return nil
	}
	last := &steps[len(steps)-1]
	last.Input = slices.Clone(last.Input)
	last.Attempts = slices.Clone(last.Attempts)
	last.Tools = slices.Clone(last.Tools)
	if !c.running || last.End != 0 {
		return steps
	}
	for _, index := range slices.Sorted(maps.Values(c.thread.calls)) {
		if call := c.thread.Items[index].Call; call.State == Running {
			span := Span{Name: call.Name, Subject: call.Subject, Start: call.Started, State: Running}
			last.Tools = append(last.Tools, span)
		}
	}
	for _, spans := range [][]Span{last.Input, last.Attempts, last.Tools} {
		for i := range spans {
			if spans[i].State == Running {
				spans[i].End = max(spans[i].Start, time.Now().UnixMilli())
			}
		}
	}
	return steps
}

// Request is the body that was sent for a step.
type Request struct {
	Body string `json:"body"`
	// Proven means that the body has the hash that was logged when it was sent.
	Proven bool `json:"proven"`
}

// Request rebuilds the request that a Step names.
func (c *Conversation) Request(event int) (Request, error) {
	snap, err := c.snapshot()
	if err != nil {
		return Request{}, err
	}
	var last *inspect.Request
	if event > 0 && event < len(snap.Events) {
		snap.Events = snap.Events[:event+1]
		err = inspect.Requests(snap, func(r inspect.Request) error { last = &r; return nil })
	}
	if err != nil || last == nil {
		return Request{}, cmp.Or(err, fmt.Errorf("there is no request at event %d", event))
	}
	return Request{string(bytes.Join(last.Body.Parts, nil)), last.Proven}, nil
}
