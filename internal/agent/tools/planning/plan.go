// Package planning has the tools with which the model plans its work and consults the user: the task list (todo.go),
// plan mode (plan.go) and questions (ask.go). The three do not depend on each other.
package planning

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// ModeEvent is logged when plan mode is entered or left. Its data is a ModeState.
const ModeEvent = "plan/mode"

// ModeState is the data of ModeEvent.
type ModeState struct {
	Active bool `json:"active"`
}

// Reviewer shows the user a plan in Markdown. A front end supplies it, and must return when ctx ends.
type Reviewer func(ctx context.Context, plan string) (approved bool, feedback string, err error)

// Mode says whether a session, and with it all its subagents, is planning. It is safe for concurrent use.
type Mode struct {
	log     *sessionlog.Log
	active  atomic.Bool
	wasUsed atomic.Bool // a model that was never in plan mode is not told that it is off
}

// NewMode returns the mode that the log left off in.
func NewMode(log *sessionlog.Log) *Mode {
	m := &Mode{log: log}
	for state := range sessionlog.Each[ModeState](log.Past, ModeEvent) {
		m.active.Store(state.Active)
		m.wasUsed.Store(true)
	}
	return m
}

// Active reports whether changes are held back.
func (m *Mode) Active() bool { return m.active.Load() }

// Set enters or leaves plan mode, from the next call on.
func (m *Mode) Set(active bool) error {
	if !m.active.CompareAndSwap(!active, active) {
		return nil
	}
	m.wasUsed.Store(true)
	return m.log.Add(ModeEvent, ModeState{active})
}

// Refuse stops the calls that are meant to write, before the user is asked about them.
func (m *Mode) Refuse(_ context.Context, call *tool.Call) error {
	changesFile := call.Subject.Like == "write" || call.Subject.Like == "edit"
	leavesSandbox := call.Subject.Mode != "" || call.Tool.Unconfined
	if m.Active() && (changesFile || leavesSandbox) {
		return sessionlog.Fail("PLAN_MODE", "nothing can be changed until the user approves a plan")
	}
	return nil
}

// Confine runs after the permission gate, and leaves commands nowhere to write.
func (m *Mode) Confine(_ context.Context, call *tool.Call) error {
	if m.Active() {
		call.Policy.Mode = sandbox.ReadOnly
	}
	return nil
}

// Notices tells the model when the mode changes.
func (m *Mode) Notices() []loop.Notice {
	if !m.wasUsed.Load() {
		return nil
	}
	text := "Plan mode is off."
	if m.Active() {
		text = "Plan mode is on: no file can be changed, by any tool or command. " +
			"Study the task, and if you have exit_plan_mode, put your plan forward with it."
	}
	return []loop.Notice{{Topic: "plan", Text: text, Standing: true}}
}

type planArgs struct {
	Plan string `json:"plan" jsonschema:"Markdown that opens with a # heading"`
}

// Tool returns exit_plan_mode. With no reviewer, no plan is approved.
func (m *Mode) Tool(review Reviewer) *tool.Tool {
	return tool.New(tool.Tool{
		Name:        "exit_plan_mode",
		Description: "In plan mode: ask the user to approve your plan, which lets you change files.",
	}, func(ctx context.Context, _ *tool.Call, args planArgs) (tool.Result, error) {
		switch {
		case !m.Active():
			return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "plan mode is not on")
		case !strings.HasPrefix(strings.TrimSpace(args.Plan), "#"):
			return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "the plan must open with a # heading")
		case review == nil:
			return tool.Result{}, sessionlog.Fail("APPROVAL_UNAVAILABLE",
				"nobody is there to approve it: give the plan as your final answer")
		}
		approved, feedback, err := review(ctx, args.Plan)
		switch {
		case err != nil:
			return tool.Result{}, sessionlog.Fail("APPROVAL_CANCELLED", "the user did not answer")
		case !approved:
			return tool.Result{Text: feedback}, sessionlog.Fail("APPROVAL_REJECTED", "the user wants another plan")
		}
		return tool.Result{Text: "The plan is approved. Carry it out."}, m.Set(false)
	})
}
