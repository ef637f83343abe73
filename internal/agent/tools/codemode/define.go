package codemode

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// definedEvent keeps the model's own tools across a resume. One with no code takes the tool away.
const definedEvent = "dsh/tool"

const maxDefined = 64

type definition struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  map[string]any `json:"parameters,omitempty" jsonschema:"The JSON Schema of its arguments"`
	Code        string         `json:"code"`
}

type definedData struct {
	Version int `json:"version"`
	definition
}

type nameArgs struct {
	Name string `json:"name"`
}

type inspectArgs struct {
	Name string `json:"name,omitempty" jsonschema:"Show this one in full"`
}

// DefinedTools holds the tools that the model has defined.
// They are programs, so they can do only what its other tools can.
type DefinedTools struct {
	runner *Runner

	mu      sync.Mutex
	defined map[string]definition
	remove  map[string]func()
}

// NewDefinedTools brings back the tools that the session defined before.
func NewDefinedTools(r *Runner) *DefinedTools {
	w := &DefinedTools{runner: r, defined: map[string]definition{}, remove: map[string]func(){}}
	for data := range sessionlog.Each[definedData](r.Log.Past, definedEvent) {
		if data.Version == 1 {
			_ = w.set(data.definition) // it fails only if another tool has taken the name since
		}
	}
	return w
}

// Close takes the defined tools away.
func (w *DefinedTools) Close() {
	for _, remove := range w.remove {
		remove()
	}
}

// Tools returns cordis_define, cordis_undefine and cordis_inspect.
func (w *DefinedTools) Tools() []*tool.Tool {
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "cordis_define", ReadOnly: true,
			Description: "Define a tool of your own, or replace one, for work that you will repeat. " +
				"You can call it from your next step on.",
			Refine: func(s *jsonschema.Schema) {
				s.Properties["code"].Description = "The body of an async TypeScript function, as for run_code. " +
					"Its arguments are in args"
			},
		}, func(_ context.Context, _ *tool.Call, d definition) (tool.Result, error) {
			if d.Code == "" {
				return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "the code is empty")
			}
			return w.change(d, " is defined.")
		}),
		tool.New(tool.Tool{Name: "cordis_undefine", ReadOnly: true, Description: "Remove a tool that you defined."},
			func(_ context.Context, _ *tool.Call, args nameArgs) (tool.Result, error) {
				return w.change(definition{Name: args.Name}, " is removed.")
			}),
		tool.New(tool.Tool{
			Name: "cordis_inspect", ReadOnly: true, Description: "List the tools that you have defined.",
		}, w.inspect),
	}
}

func (w *DefinedTools) change(d definition, done string) (tool.Result, error) {
	if err := w.set(d); err != nil {
		return tool.Result{}, err
	}
	notes := []sessionlog.Draft{{Type: definedEvent, Data: definedData{1, d}}}
	return tool.Result{Text: d.Name + done, Notes: notes}, nil
}

var toolName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// set defines or replaces a tool, or removes it if the definition has no code.
func (w *DefinedTools) set(d definition) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	remove, own := w.remove[d.Name]
	switch {
	case d.Code == "" && !own:
		return sessionlog.Fail(tool.Unknown, "you have defined no tool %q", d.Name)
	case !toolName.MatchString(d.Name) || len(d.Name) > 64 || !own && w.runner.Tools.Has(d.Name):
		return sessionlog.Fail(tool.InvalidArgs,
			"the name must be up to 64 letters, digits and underscores, and not that of a built-in tool")
	case !own && len(w.defined) == maxDefined:
		return sessionlog.Fail(tool.InvalidArgs, "%d tools are defined: remove one first", maxDefined)
	}
	described := tool.Tool{Name: d.Name, Description: d.Description, ReadOnly: true, Returns: "string"}
	made, err := tool.Described(described, d.Parameters,
		func(ctx context.Context, call *tool.Call, args map[string]any) (tool.Result, error) {
			return w.runner.run(ctx, call, d.Code, args)
		})
	if err != nil {
		return sessionlog.Fail(tool.InvalidArgs, "%v", err)
	}
	if own {
		remove()
		delete(w.defined, d.Name)
		delete(w.remove, d.Name)
	}
	if d.Code != "" {
		w.defined[d.Name] = d
		w.remove[d.Name] = w.runner.Tools.Tools.Add(made)
	}
	return nil
}

func (w *DefinedTools) inspect(_ context.Context, _ *tool.Call, args inspectArgs) (tool.Result, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d, ok := w.defined[args.Name]; ok {
		return tool.Data(d)
	} else if args.Name != "" {
		return tool.Result{}, sessionlog.Fail(tool.Unknown, "you have defined no tool %q", args.Name)
	}
	var list string
	for _, name := range slices.Sorted(maps.Keys(w.defined)) {
		list += name + ": " + w.defined[name].Description + "\n"
	}
	return tool.Result{Text: cmp.Or(list, "None.")}, nil
}
