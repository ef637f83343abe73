package tool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/sessionlog"
)

// Registry holds a session's tools and the hooks around them.
type Registry struct {
	Tools kernel.List[*Tool]
	// Gates run before a call. An error stops it, and becomes its result.
	Gates kernel.List[func(context.Context, *Call) error]
	// After hooks see each call that ran, and may add to its result.
	After kernel.List[func(*Call, *Result)]
}

// byName lets a tool that is added later take the place of one with the same name.
func (r *Registry) byName() map[string]*Tool {
	tools := map[string]*Tool{}
	for t := range r.Tools.All() {
		tools[t.Name] = t
	}
	return tools
}

// Specs describes the tools in name order, so that the order of rows does not change a request.
func (r *Registry) Specs() []sessionlog.ToolSpec {
	var specs []sessionlog.ToolSpec
	for _, t := range r.byName() {
		specs = append(specs, sessionlog.ToolSpec{Name: t.Name, Description: t.Description, Parameters: t.parameters})
	}
	slices.SortFunc(specs, func(a, b sessionlog.ToolSpec) int { return strings.Compare(a.Name, b.Name) })
	return specs
}

// Prepare finds the tool and checks the arguments. If either is wrong, Run says so.
func (r *Registry) Prepare(id, name, arguments string) *Call {
	call := &Call{ID: id, Tool: r.byName()[name]}
	if call.Tool != nil {
		call.err = call.Tool.bind(call, arguments)
		return call
	}
	var names []string
	for _, spec := range r.Specs() {
		names = append(names, spec.Name)
	}
	call.Tool = &Tool{Name: name, Parallel: true, ReadOnly: true}
	call.err = sessionlog.Fail(Unknown, "there is no tool %q; the tools are %s", name, strings.Join(names, ", "))
	return call
}

// Run takes a call through the gates, the tool and the after hooks. Whatever
// goes wrong, a panic included, comes back as a failure for the model to read.
func (r *Registry) Run(ctx context.Context, call *Call) (Result, *sessionlog.Failure) {
	result, err := r.run(ctx, call)
	if err == nil {
		return result, nil
	}
	failure, ok := errors.AsType[*sessionlog.Failure](err)
	if !ok && ctx.Err() != nil {
		failure = sessionlog.Fail(Aborted, "the call was cancelled")
	} else if !ok {
		failure = sessionlog.Fail(Failed, "%v", err)
	}
	return result, failure
}

func (r *Registry) run(ctx context.Context, call *Call) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s crashed: %v", call.Tool.Name, cause)
		}
	}()
	if call.err != nil {
		return Result{}, call.err
	}
	for gate := range r.Gates.All() {
		if err := gate(ctx, call); err != nil {
			return Result{}, err
		}
	}
	result, err = call.run(ctx)
	for after := range r.After.All() {
		after(call, &result)
	}
	return result, err
}
