package delegate

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/sessionlog"
)

// workflowWidth is how many of a workflow's agents run at once.
const workflowWidth = 8

const workflowPrelude = `
const orNull = async (work) => { try { return await work() } catch (error) { console.log(error); return null } };
Object.assign(globalThis, {
  agent: (prompt, options) => host("agent", { prompt, label: options?.label }),
  parallel: (tasks) => Promise.all(tasks.map((task) => orNull(typeof task === "function" ? task : () => task))),
  pipeline: (items, ...stages) => Promise.all(items.map((item, i) => orNull(async () => {
    let value = item;
    for (const stage of stages) value = await stage(value, item, i);
    return value;
  }))),
  phase: (title) => console.log("== " + title),
  log: console.log,
});`

type workflowArgs struct {
	Script string `json:"script" jsonschema:"The body of an async function"`
	Meta   struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty"`
		WhenToUse   string `json:"whenToUse,omitempty"`
		Phases      []any  `json:"phases,omitempty"`
	} `json:"meta"`
	Args map[string]any `json:"args,omitempty"`
}

// Workflow returns the tool workflow, which runs a script that starts subagents.
func (f *Family) Workflow(limits script.Limits) *tool.Tool {
	return tool.New(tool.Tool{
		Name: "workflow",
		Description: "Run a script that directs many subagents. It has only args, log(text), phase(title), " +
			"agent(prompt, {label}?) which gives a new agent's final text, " +
			"parallel(functions) and pipeline(items, ...stages). " +
			"In those two, a part that fails gives null.",
	}, func(ctx context.Context, _ *tool.Call, args workflowArgs) (tool.Result, error) {
		slots := make(chan struct{}, min(workflowWidth, f.options.MaxRunning))
		program := script.Program{Code: args.Script, Prelude: workflowPrelude, Args: args.Args, Limits: limits}
		host := func(ctx context.Context, _ string, call json.RawMessage) func() (any, *sessionlog.Failure) {
			slots <- struct{}{}
			return func() (any, *sessionlog.Failure) {
				defer func() { <-slots }()
				return f.runForWorkflow(ctx, args.Meta.Name, call)
			}
		}
		printed, err := script.Run(ctx, program, host)
		return tool.Result{Text: printed}, err
	})
}

// runForWorkflow serves a script's call of agent().
func (f *Family) runForWorkflow(ctx context.Context, workflow string, call json.RawMessage) (any, *sessionlog.Failure) {
	var asked struct{ Prompt, Label string }
	if err := json.Unmarshal(call, &asked); err != nil {
		return nil, sessionlog.Fail(tool.InvalidArgs, "the prompt and label must be strings")
	}
	answer, err := f.runAndWait(ctx, task{label: cmp.Or(asked.Label, workflow), prompt: asked.Prompt})
	if err != nil {
		return nil, sessionlog.AsFailure(err)
	}
	return answer, nil
}
