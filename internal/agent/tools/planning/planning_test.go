package planning

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

func expectCall(t *testing.T, called *tool.Tool, arguments, want string) tool.Result {
	t.Helper()
	var tools tool.Registry
	tools.Tools.Add(called)
	result, failure := tools.Run(t.Context(), tools.Prepare("1", called.Name, arguments))
	if got := result.Outcome(failure); !strings.Contains(got, want) {
		t.Errorf("%s gave %q, want %q", arguments, got, want)
	}
	return result
}

// planning returns a mode that is on. Its log's Past grows, so that NewMode finds what a resumed session would.
func planning(t *testing.T) *Mode {
	log, err := sessionlog.Store{Root: t.TempDir()}.Create(sessionlog.Header{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	log.Watch(func(e sessionlog.Event) { log.Past = append(log.Past, e) })
	m := NewMode(log)
	if told := m.Notices(); told != nil {
		t.Errorf("before any planning, the model is told %v", told)
	}
	if err := m.Set(true); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestTaskListIsCheckedAndLogged(t *testing.T) {
	const first = `{"todos":[{"content":"a","status":"completed"},`
	result := expectCall(t, TodoTool(), first+`{"content":"b","status":"pending"}]}`, "1 of 2 completed.")
	if len(result.Notes) != 1 || result.Notes[0].Type != sessionlog.TodoWrite {
		t.Errorf("logged %v", result.Notes)
	}
	expectCall(t, TodoTool(), first+`{"content":" a ","status":"pending"}]}`, "item 2 is empty, or repeats")
	expectCall(t, TodoTool(), first+`{"content":" ","status":"pending"}]}`, "item 2 is empty, or repeats")
	expectCall(t, TodoTool(), first+`{"content":"b","status":"done"}]}`, tool.InvalidArgs)
}

func TestQuestionsAreCheckedAndAnswered(t *testing.T) {
	ask := AskTool(func(_ context.Context, questions []Question) ([]Answer, error) {
		if questions[0].ID == "ignored" {
			return nil, context.Canceled
		}
		return []Answer{{ID: questions[0].ID, Custom: "blue"}}, nil
	})
	for questions, want := range map[string]string{
		`{"id":"a","question":"Colour?"}`:                     `[{"id":"a","custom":"blue"}]`,
		`{"id":"ignored","question":"Colour?"}`:               "NOT_ANSWERED",
		`{"id":"a","question":"?"},{"id":"a","question":"?"}`: "question 2 needs",
		`{"id":"","question":"?"}`:                            "question 1 needs",
		``:                                                    "at least one",
	} {
		expectCall(t, ask, `{"questions":[`+questions+`]}`, want)
	}
}

func TestPlanModeHoldsBackEveryChange(t *testing.T) {
	m := planning(t)
	for _, active := range []bool{true, false} {
		if err := m.Set(active); err != nil {
			t.Fatal(err)
		}
		for name, call := range map[string]*tool.Call{
			"write":      {Tool: &tool.Tool{}, Subject: tool.Subject{Like: "write"}},
			"edit":       {Tool: &tool.Tool{}, Subject: tool.Subject{Like: "edit"}},
			"escalation": {Tool: &tool.Tool{}, Subject: tool.Subject{Escalation: tool.Escalation{Mode: sandbox.FullAccess}}},
			"MCP tool":   {Tool: &tool.Tool{Unconfined: true}},
		} {
			if err := m.Refuse(t.Context(), call); (err != nil) != active {
				t.Errorf("%s, with plan mode %v: %v", name, active, err)
			}
		}
		command := &tool.Call{Tool: &tool.Tool{}, Subject: tool.Subject{Command: "ls"}, Policy: sandbox.Policy{Mode: sandbox.FullAccess}}
		err := errors.Join(m.Refuse(t.Context(), command), m.Confine(t.Context(), command))
		if err != nil || (command.Policy.Mode == sandbox.ReadOnly) != active {
			t.Errorf("a command, with plan mode %v: %v, %v", active, command.Policy.Mode, err)
		}
	}
}

func TestOnlyApprovalEndsPlanMode(t *testing.T) {
	m := planning(t)
	reviewer := func(approved bool, err error) Reviewer {
		return func(context.Context, string) (bool, string, error) { return approved, "shorter", err }
	}
	const plan = `{"plan":"# Plan"}`
	expectCall(t, m.Tool(nil), plan, "APPROVAL_UNAVAILABLE")
	expectCall(t, m.Tool(reviewer(true, context.Canceled)), plan, "APPROVAL_CANCELLED")
	expectCall(t, m.Tool(reviewer(false, nil)), plan, "another plan\nshorter")
	expectCall(t, m.Tool(reviewer(true, nil)), `{"plan":"no heading"}`, tool.InvalidArgs)
	if !m.Active() || !NewMode(m.log).Active() {
		t.Fatal("plan mode ended without approval")
	}
	expectCall(t, m.Tool(reviewer(true, nil)), plan, "approved")
	if m.Active() || NewMode(m.log).Active() || m.Notices()[0].Text != "Plan mode is off." {
		t.Error("plan mode did not end")
	}
}
