package script

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/sessionlog"
)

// Run starts this test binary as the engine.
func TestMain(m *testing.M) {
	ServeHelper()
	os.Exit(m.Run())
}

func program(code string) Program {
	return Program{
		Code: code, Prelude: "globalThis.call = host", Args: map[string]int{"n": 20},
		Limits: Limits{ComputeMs: 60_000, MemoryMiB: 16, OutputBytes: 100, MaxCalls: 3},
	}
}

// echo answers a call with its arguments, unless its name is "refuse".
func echo(_ context.Context, name string, args json.RawMessage) func() (any, *sessionlog.Failure) {
	return func() (any, *sessionlog.Failure) {
		if name == "refuse" {
			return nil, sessionlog.Fail("DENIED", "no")
		}
		return args, nil
	}
}

func TestOutputAndFailures(t *testing.T) {
	for _, c := range []struct{ code, output, failure string }{
		{`const n: number = args.n; console.log("n", new Set([n])); return await call("echo", {n: n + 1})`, "n [20]\n{\"n\":21}", ""},
		{`try { await call("refuse") } catch (e) { return [e instanceof ToolCallError, e.code] }`, `[true,"DENIED"]`, ""},
		{`return [typeof std, typeof os, typeof fetch, typeof __send].join()`, "undefined,undefined,undefined,undefined", ""},
		{`console.log("so far"); throw new Error("boom")`, "so far", "exception: Error: boom"},
		{"\nlet = = 1", "", "exception: SyntaxError: line 2"},
		{`await new Promise(() => {})`, "", "exception: the program waits for a promise"},
		{`for (;;) await call("echo")`, "", "call-limit"},
		{`return "x".repeat(101)`, strings.Repeat("x", 100), "output-limit"},
		{`return new ArrayBuffer(32 << 20).byteLength`, "", "memory-limit"},
		{strings.Repeat(" ", maxCode+1), "", "input-limit"},
	} {
		output, err := Run(t.Context(), program(c.code), echo)
		asExpected := err == nil
		if c.failure != "" {
			asExpected = err != nil && strings.HasPrefix(err.Error(), Failed+": "+c.failure)
		}
		if output != c.output || !asExpected {
			t.Errorf("%.100s\ngave %q, %v", c.code, output, err)
		}
	}
}

func TestEndlessLoopIsStopped(t *testing.T) {
	for want, limits := range map[string]Limits{"computed for over": {ComputeMs: 10}, "ran for over": {ComputeMs: 60_000, WallMs: 10}} {
		p := program("for (;;);")
		p.Limits.ComputeMs, p.Limits.WallMs = limits.ComputeMs, limits.WallMs
		if _, err := Run(t.Context(), p, echo); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestCallsOverlapAndRunToTheirEndUnawaited(t *testing.T) {
	p := program(`call("first").then(console.log); await call("second")`)
	p.Limits.WallMs = 10_000 // in case the second call waits for the first
	second := make(chan struct{})
	output, err := Run(t.Context(), p, func(ctx context.Context, name string, _ json.RawMessage) func() (any, *sessionlog.Failure) {
		return func() (any, *sessionlog.Failure) {
			if name == "second" {
				close(second)
			}
			select {
			case <-second:
			case <-ctx.Done():
			}
			return name, nil
		}
	})
	if output != "first" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestCancelWaitsForTheHost(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := false
	_, err := Run(ctx, program(`await call("wait")`), func(ctx context.Context, _ string, _ json.RawMessage) func() (any, *sessionlog.Failure) {
		return func() (any, *sessionlog.Failure) {
			cancel()
			<-ctx.Done()
			ended = true
			return nil, sessionlog.Fail("ABORTED", "cancelled")
		}
	})
	if !errors.Is(err, context.Canceled) || !ended {
		t.Errorf("got %v; the call had ended: %v", err, ended)
	}
}
