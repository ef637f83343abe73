package tool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/sessionlog"
)

// Registry holds a session's tools and the hooks around them. A call passes Before, Gates, Around, the tool itself,
// After and Succeeded, in that order.
type Registry struct {
	Tools kernel.List[*Tool]
	// BehindCode offers the model only the Direct tools, so that it reaches the others by writing a program. It is set
	// before the first request.
	BehindCode bool
	// Unattended leaves Escalation out of what is offered, since nobody could approve it. A small model would fill it
	// in on every call. It too is set before the first request.
	Unattended bool
	// Before are gates that run ahead of Gates, so that the user is not asked about a call that one of them refuses.
	Before kernel.List[func(context.Context, *Call) error]
	// Gates run before a call, and may ask the user. An error stops the call, and becomes its result.
	Gates kernel.List[func(context.Context, *Call) error]
	// After hooks see each call that ran, and may add to its result.
	After kernel.List[func(*Call, *Result)]
	// Succeeded hooks come last, and see only the calls that did not fail.
	Succeeded kernel.List[func(context.Context, *Call, *Result)]
	// Around hooks run once every gate has passed. What one returns, if not nil, runs straight after the tool.
	Around kernel.List[func(*Call) func(*Result)]
	// Live watchers are shown the end of a running command's output, from any goroutine. Each tail replaces the last.
	Live kernel.List[func(callID, tail string)]
}

// byName lets a tool that is added later take the place of one with the same name.
func (r *Registry) byName() map[string]*Tool {
	tools := map[string]*Tool{}
	for t := range r.Tools.All() {
		tools[t.Name] = t
	}
	return tools
}

// Offered returns what the model can call. It is sorted by name, so that the order in which plugins load does not
// change a request.
func (r *Registry) Offered() []*Tool { return r.sorted(r.offers) }

// ForPrograms returns what the model's programs can call.
func (r *Registry) ForPrograms() []*Tool { return r.sorted(indirect) }

func (r *Registry) offers(t *Tool) bool { return t.Direct || !r.BehindCode }
func indirect(t *Tool) bool             { return !t.Direct }

// Has reports whether a name is taken.
func (r *Registry) Has(name string) bool { return r.byName()[name] != nil }

func (r *Registry) sorted(keep func(*Tool) bool) []*Tool {
	tools := slices.SortedFunc(maps.Values(r.byName()), func(a, b *Tool) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(tools, func(t *Tool) bool { return !keep(t) })
}

// Specs describes the offered tools.
func (r *Registry) Specs() []sessionlog.ToolSpec {
	var specs []sessionlog.ToolSpec
	for _, t := range r.Offered() {
		spec := sessionlog.ToolSpec{Name: t.Name, Description: t.Description, Parameters: t.parameters}
		if r.Unattended && t.unattended != nil {
			spec.Parameters = t.unattended
		}
		specs = append(specs, spec)
	}
	return specs
}

// Prepare finds the tool and checks the arguments. If either is wrong, Run says so.
func (r *Registry) Prepare(id, name, arguments string) *Call {
	return r.prepare(r.offers, id, name, arguments)
}

// PrepareForProgram is Prepare for a call that a program makes.
func (r *Registry) PrepareForProgram(id, name, arguments string) *Call {
	return r.prepare(indirect, id, name, arguments)
}

func (r *Registry) prepare(available func(*Tool) bool, id, name, arguments string) *Call {
	call := &Call{ID: id, Tool: r.byName()[name], Arguments: arguments}
	if call.Tool != nil && available(call.Tool) {
		call.err = call.Tool.bind(call, arguments)
		return call
	}
	var names []string
	for _, t := range r.sorted(available) {
		names = append(names, t.Name)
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
	switch {
	case ok:
	case ctx.Err() != nil:
		failure = sessionlog.Fail(Aborted, "the call was cancelled")
	default:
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
	for _, gate := range slices.AppendSeq(slices.Collect(r.Before.All()), r.Gates.All()) {
		if err := gate(ctx, call); err != nil {
			return Result{}, err
		}
	}
	if watchers := slices.Collect(r.Live.All()); watchers != nil {
		call.Live = func(tail string) {
			for _, watch := range watchers {
				watch(call.ID, tail)
			}
		}
	}
	result, err = r.execute(ctx, call)
	// A program is not told of repairs, because it may parse the text.
	if _, depth := Origin(call.ID); call.repairs != nil && depth == 0 {
		result.Append(strings.Join(call.repairs, "\n"))
	}
	for after := range r.After.All() {
		after(call, &result)
	}
	if err == nil {
		for hook := range r.Succeeded.All() {
			hook(ctx, call, &result)
		}
	}
	return result, err
}

func (r *Registry) execute(ctx context.Context, call *Call) (result Result, err error) {
	for around := range r.Around.All() {
		if finish := around(call); finish != nil {
			defer finish(&result)
		}
	}
	return call.run(ctx)
}
