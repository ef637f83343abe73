// Package codemode lets the model call its tools from a program. Each such call
// takes the pipeline that a direct one takes: rules, hooks, sandbox, guard and log.
//
// Start with codemode.go, which runs a program. declare.go gives the model the types of the tools, and define.go
// lets it keep a program as a tool.
package codemode

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	maxParallel = 10
	// maxDepth is how deeply tools that the model defined may call each other.
	maxDepth = 4
	// maxTold bounds what the model is told beside a program's output, such as the diffs of refusals.
	maxTold = 32_000
)

// Events for the calls of a program. The data of both is a Dispatch.
const (
	StartEvent = "tool/code-dispatch-start"
	EndEvent   = "tool/code-dispatch"
)

// Dispatch is a call that a program makes, and at its end the outcome.
type Dispatch struct {
	Root      string             `json:"rootCallId"`
	Parent    string             `json:"parentCallId"`
	ID        string             `json:"subCallId"`
	Name      string             `json:"name"`
	Arguments json.RawMessage    `json:"arguments"`
	IsError   *bool              `json:"isError,omitempty"`
	Content   []sessionlog.Block `json:"content,omitempty"`
}

// Runner runs a session's programs.
type Runner struct {
	Limits script.Limits
	Tools  *tool.Registry
	Log    *sessionlog.Log
}

type arguments struct {
	Code        string `json:"code" jsonschema:"The body of an async TypeScript function"`
	Description string `json:"description,omitempty" jsonschema:"What it does, in a few words, for the user"`
}

// Tool returns run_code.
func (r *Runner) Tool() *tool.Tool {
	return tool.New(tool.Tool{
		Name: "run_code", Direct: true, ReadOnly: true, // dispatch syncs the log before each call that changes things
		Description: "Run a program that calls your tools. You see only what it logs and returns.",
	}, func(ctx context.Context, call *tool.Call, args arguments) (tool.Result, error) {
		return r.run(ctx, call, args.Code, nil)
	})
}

// prelude gives a program the object tools. `then` is left undefined, or awaiting it would call a tool of that name.
const prelude = `globalThis.tools = new Proxy({}, {` +
	` get: (_, name) => typeof name === "string" && name !== "then" ? (args) => host(name, args) : undefined });`

func (r *Runner) run(ctx context.Context, call *tool.Call, code string, args any) (tool.Result, error) {
	if _, depth := tool.Origin(call.ID); depth >= maxDepth {
		return tool.Result{}, sessionlog.Fail(script.Failed, "call-limit: programs may be nested %d deep", maxDepth)
	}
	p := &program{Runner: r, id: call.ID, slots: make(chan struct{}, maxParallel)}
	printed, err := script.Run(ctx, script.Program{Code: code, Prelude: prelude, Args: args, Limits: r.Limits}, p.take)
	told := p.told.String()
	if err == nil && p.failed > 0 {
		// The program may have caught the error, or never have awaited the call.
		told += fmt.Sprintf("[Of the calls that change things, %d failed. The first: %.300s]\n",
			p.failed, p.firstFailure)
	}
	text := strings.TrimSpace(printed + "\n" + told)
	return tool.Result{Text: text, Value: printed, MustTell: told, Images: p.images}, err
}

// program is one run.
type program struct {
	*Runner
	id    string
	calls int
	slots chan struct{}
	alone sync.RWMutex // held for writing by a call that may not run beside others

	mu           sync.Mutex // guards all below
	told         strings.Builder
	images       []sessionlog.Block
	failed       int
	firstFailure string
}

// take is the script.Host. It waits for the call's turn, so calls begin in the order made.
func (p *program) take(ctx context.Context, name string, args json.RawMessage) func() (any, *sessionlog.Failure) {
	p.calls++
	call := p.Tools.PrepareForProgram(tool.SubCallID(p.id, p.calls), name, string(args))
	var turn sync.Locker = &p.alone
	if call.Tool.Parallel {
		turn = p.alone.RLocker()
	}
	turn.Lock()
	p.slots <- struct{}{}
	return func() (any, *sessionlog.Failure) {
		defer turn.Unlock()
		defer func() { <-p.slots }()
		result, failure := p.dispatch(ctx, call, args)
		switch {
		case failure != nil:
			message := strings.TrimSpace(failure.Message + "\n" + result.Text)
			return nil, &sessionlog.Failure{Code: failure.Code, Message: message}
		case call.Tool.Returns != "":
			return result.Value, nil
		}
		return result.Text, nil
	}
}

// dispatch runs one call of the program, and logs its start and its end.
func (p *program) dispatch(
	ctx context.Context, call *tool.Call, args json.RawMessage,
) (tool.Result, *sessionlog.Failure) {
	root, _ := tool.Origin(p.id)
	event := Dispatch{Root: root, Parent: p.id, ID: call.ID, Name: call.Tool.Name, Arguments: args}
	err := ctx.Err()
	if err == nil {
		err = p.Log.Add(StartEvent, event)
	}
	if err == nil && !call.Tool.ReadOnly {
		err = p.Log.Sync()
	}
	if err != nil {
		return tool.Result{}, sessionlog.AsFailure(err)
	}
	result, failure := p.Tools.Run(ctx, call)
	event.IsError = new(failure != nil)
	event.Content = sessionlog.Text(result.Outcome(failure))
	if failure != nil && !call.Tool.ReadOnly {
		p.countFailure(call.Tool.Name + ": " + failure.Error())
	}
	relayed := p.relay(result)
	if !relayed {
		result.Notes = nil // they would record as observed a diff that the model is not shown
	}
	drafts := append([]sessionlog.Draft{{Type: EndEvent, Data: event}}, result.Notes...)
	if _, err := p.Log.Append(drafts...); err != nil {
		return result, cmp.Or(failure, sessionlog.AsFailure(err))
	}
	return result, failure
}

func (p *program) countFailure(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed++
	p.firstFailure = cmp.Or(p.firstFailure, what)
}

// relay keeps what the model must see whatever the program prints, and reports whether there was room.
func (p *program) relay(result tool.Result) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.images = append(p.images, result.Images...)
	if result.MustTell == "" || strings.Contains(p.told.String(), result.MustTell) {
		return true
	}
	if p.told.Len() > maxTold {
		return false
	}
	p.told.WriteString(result.MustTell + "\n")
	return true
}
