package tool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

type pathArgs struct {
	Path string `json:"file_path,omitempty"`
}

func (a pathArgs) Subject() Subject { return Subject{Like: "write", Path: a.Path} }

// saying is a tool that answers with a fixed text.
func saying(t Tool, text string) *Tool {
	return New(t, func(context.Context, *Call, pathArgs) (Result, error) { return Result{Text: text}, nil })
}

// outcome is what the model reads after a call.
func outcome(ctx context.Context, r *Registry, call *Call) string {
	result, failure := r.Run(ctx, call)
	return result.Outcome(failure)
}

// traced returns a registry with a tool "work" and one hook of each kind. Each adds its name to the trace,
// and then returns what act does, if it can return an error.
func traced(act func(step string) error) (*Registry, *[]string) {
	var trace []string
	step := func(name string) error {
		trace = append(trace, name)
		return act(name)
	}
	r := &Registry{}
	r.Succeeded.Add(func(context.Context, *Call, *Result) { _ = step("succeeded") })
	r.After.Add(func(*Call, *Result) { _ = step("after") })
	r.Around.Add(func(*Call) func(*Result) {
		_ = step("around")
		return func(*Result) { _ = step("finish") }
	})
	r.Gates.Add(func(context.Context, *Call) error { return step("gate") })
	r.Before.Add(func(context.Context, *Call) error { return step("before") })
	r.Tools.Add(New(Tool{Name: "work"}, func(context.Context, *Call, pathArgs) (Result, error) {
		return Result{Text: "output"}, step("tool")
	}))
	return r, &trace
}

func TestAFailureSkipsTheRightSteps(t *testing.T) {
	for _, c := range []struct{ name, tool, arguments, failAt, steps, outcome string }{
		{"no failure", "work", "{}", "", "before gate around tool finish after succeeded", "output"},
		{"an early gate", "work", "{}", "before", "before", "Error: NO: refused"},
		{"a gate", "work", "{}", "gate", "before gate", "Error: NO: refused"},
		{"the tool", "work", "{}", "tool", "before gate around tool finish after", "Error: NO: refused\noutput"},
		{"an unknown tool", "play", "{}", "", "", `Error: UNKNOWN_TOOL: there is no tool "play"; the tools are work`},
		{"bad arguments", "work", `{"append":true}`, "", "", "Error: INVALID_ARGS: there is no parameter append. The parameters are file_path"},
	} {
		r, trace := traced(func(step string) error {
			if step == c.failAt {
				return fmt.Errorf("wrapped: %w", sessionlog.Fail("NO", "refused"))
			}
			return nil
		})
		got := outcome(t.Context(), r, r.Prepare("1", c.tool, c.arguments))
		if steps := strings.Join(*trace, " "); steps != c.steps || got != c.outcome {
			t.Errorf("%s: the steps were %q, and the outcome %q", c.name, steps, got)
		}
	}
}

func TestAPanicAnywhereBecomesAFailure(t *testing.T) {
	for _, at := range []string{"before", "gate", "around", "tool", "finish", "after", "succeeded"} {
		r, trace := traced(func(step string) error {
			if step == at {
				panic("boom")
			}
			return nil
		})
		if got := outcome(t.Context(), r, r.Prepare("1", "work", "{}")); !strings.HasPrefix(got, "Error: TOOL_FAILED: work crashed: boom") {
			t.Errorf("a panic in %s gave %q", at, got)
		}
		if at == "tool" && !slices.Contains(*trace, "finish") {
			t.Error("the Around hook was not finished")
		}
	}
}

func TestAnErrorWithoutACodeGetsOne(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx  context.Context
		err  error
		want string
	}{
		{t.Context(), errors.New("disk full"), "TOOL_FAILED: disk full"},
		{cancelled, errors.New("signal: killed"), "ABORTED: the call was cancelled"},
		{cancelled, sessionlog.Fail("OWN", "kept"), "OWN: kept"},
	} {
		r, _ := traced(func(string) error { return c.err })
		if got := outcome(c.ctx, r, r.Prepare("1", "work", "{}")); got != "Error: "+c.want {
			t.Errorf("%v gave %q", c.err, got)
		}
	}
}

func TestGatesJudgeTheRepairedCall(t *testing.T) {
	r := &Registry{}
	r.Tools.Add(saying(Tool{Name: "write"}, "written"))
	r.Gates.Add(func(_ context.Context, call *Call) error {
		if call.Subject.Path == "secret" {
			return sessionlog.Fail("DENIED", "%s", call.Arguments)
		}
		return nil
	})
	if got := outcome(t.Context(), r, r.Prepare("1", "write", `{"filename":"secret"}`)); got != `Error: DENIED: {"file_path":"secret"}` {
		t.Error(got)
	}
}

func TestOnlyTheModelIsToldOfRepairs(t *testing.T) {
	r := &Registry{}
	r.Tools.Add(saying(Tool{Name: "read"}, "[1]"))
	if got := outcome(t.Context(), r, r.Prepare("1", "read", `{"path":"f"}`)); got != "[1]\n[path was taken for file_path]" {
		t.Errorf("the model got %q", got)
	}
	if got := outcome(t.Context(), r, r.PrepareForProgram(SubCallID("1", 1), "read", `{"path":"f"}`)); got != "[1]" {
		t.Errorf("a program got %q", got)
	}
}

func TestWhoMayCallWhichTool(t *testing.T) {
	r := &Registry{}
	r.Tools.Add(saying(Tool{Name: "run_code", Direct: true}, ""))
	r.Tools.Add(saying(Tool{Name: "read"}, ""))
	expect := func(who string, listed []*Tool, prepare func(id, name, arguments string) *Call, want ...string) {
		t.Helper()
		var names, callable []string
		for _, tool := range listed {
			names = append(names, tool.Name)
		}
		for _, name := range []string{"read", "run_code"} {
			if _, failure := r.Run(t.Context(), prepare("1", name, "")); failure == nil {
				callable = append(callable, name)
			}
		}
		if !slices.Equal(names, want) || !slices.Equal(callable, want) {
			t.Errorf("%s is offered %q and can call %q, want %q", who, names, callable, want)
		}
	}
	expect("the model", r.Offered(), r.Prepare, "read", "run_code")
	expect("a program", r.ForPrograms(), r.PrepareForProgram, "read")
	r.BehindCode = true
	expect("the model in code mode", r.Offered(), r.Prepare, "run_code")
}

func TestALaterToolReplacesAnEarlierOneUntilItIsRemoved(t *testing.T) {
	r := &Registry{}
	r.Tools.Add(saying(Tool{Name: "read"}, "first"))
	remove := r.Tools.Add(saying(Tool{Name: "read"}, "second"))
	if got := outcome(t.Context(), r, r.Prepare("1", "read", "")); got != "second" || len(r.Specs()) != 1 {
		t.Errorf("got %q, with %d tools on offer", got, len(r.Specs()))
	}
	remove()
	if got := outcome(t.Context(), r, r.Prepare("2", "read", "")); got != "first" {
		t.Errorf("after the removal, got %q", got)
	}
}

// The loop decides which calls overlap. The registry must let them, and keep their arguments and output apart.
func TestCallsOfOneToolCanOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Registry{}
		r.Tools.Add(New(Tool{Name: "slow", Parallel: true}, func(_ context.Context, call *Call, a pathArgs) (Result, error) {
			time.Sleep(time.Minute)
			call.Live(a.Path)
			return Result{Text: a.Path}, nil
		}))
		var shown sync.Map
		r.Live.Add(func(callID, tail string) { shown.Store(callID, tail) })

		began := time.Now()
		var calls sync.WaitGroup
		for n := range 20 {
			calls.Go(func() {
				id := fmt.Sprint(n)
				got := outcome(t.Context(), r, r.Prepare(id, "slow", fmt.Sprintf(`{"file_path":%q}`, id)))
				if tail, _ := shown.Load(id); got != id || tail != id {
					t.Errorf("call %s returned %q, and showed %v", id, got, tail)
				}
			})
		}
		calls.Wait()
		if took := time.Since(began); took != time.Minute {
			t.Errorf("twenty calls of a minute each took %s", took)
		}
	})
}
