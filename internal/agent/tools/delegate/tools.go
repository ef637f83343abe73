package delegate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

type spawnArgs struct {
	Description string `json:"description" jsonschema:"A few words, for the user"`
	Prompt      string `json:"prompt"`
	Background  *bool  `json:"run_in_background,omitempty"`
}

type sendArgs struct {
	ID      string `json:"subagent_id"`
	Message string `json:"message"`
}

type interruptArgs struct {
	ID string `json:"agent_id"`
}

type listArgs struct {
	Scope string `json:"scope,omitempty"`
}

type reportArgs struct {
	Output string `json:"output"`
}

// Tools returns the tools that start and steer subagents.
func (f *Family) Tools() []*tool.Tool {
	describeBackground := func(s *jsonschema.Schema) {
		s.Properties["run_in_background"].Description = "True by default: you are sent its answer later. " +
			"False waits for it"
	}
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "subagent", Parallel: true, Refine: describeBackground,
			Description: "Give a task to a new agent with your tools, in the same files. It knows only the prompt. " +
				"To wait for it, end your reply without a call.",
		}, f.spawn(false)),
		tool.New(tool.Tool{
			Name: "subagent_fork", Parallel: true, Refine: describeBackground,
			Description: "Like subagent, but it starts with this conversation so far.",
		}, f.spawn(true)),
		tool.New(tool.Tool{
			Name:        "send_message",
			Description: "Give one of your subagents more to do, after its current turn. You are sent its answer.",
		}, f.send),
		tool.New(tool.Tool{
			Name: "interrupt_agent", Description: "Stop what a subagent is doing. It can take messages afterwards.",
		}, f.interrupt),
		tool.New(tool.Tool{
			Name: "list_agents", ReadOnly: true, Description: "List your subagents.",
			Returns: `{id: string; label: string; status: "running" | "idle"}[]`,
			Refine:  func(s *jsonschema.Schema) { s.Properties["scope"].Enum = []any{"children", "descendants"} },
		}, f.list),
	}
}

func (f *Family) spawn(fork bool) func(context.Context, *tool.Call, spawnArgs) (tool.Result, error) {
	return func(ctx context.Context, _ *tool.Call, args spawnArgs) (tool.Result, error) {
		t := task{label: args.Description, prompt: args.Prompt, fork: fork}
		t.background = args.Background == nil || *args.Background
		if !t.background {
			answer, err := f.runAndWait(ctx, t)
			return tool.Result{Text: answer}, err
		}
		name, _, err := f.start(t)
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: "Started subagent " + name}, nil
	}
}

func notFound(id string) error {
	return sessionlog.Fail("AGENT_NOT_FOUND", "you have no subagent %q; list_agents has the ids", id)
}

func (f *Family) send(_ context.Context, _ *tool.Call, args sendArgs) (_ tool.Result, err error) {
	f.adoption.Do(f.adopt)
	f.mu.Lock()
	defer f.mu.Unlock()
	at := slices.IndexFunc(f.children, func(c *child) bool { return c.Name == args.ID && c.Version == 1 })
	switch {
	case at < 0:
		err = notFound(args.ID)
	case strings.TrimSpace(args.Message) == "":
		err = sessionlog.Fail(tool.InvalidArgs, "the message is empty")
	case f.children[at].run != nil:
		err = f.children[at].run.Agent.Followup(fromParent(args.Message))
	default:
		err = f.begin(f.children[at], task{prompt: args.Message, background: true})
	}
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Text: "Sent."}, nil
}

func (f *Family) interrupt(_ context.Context, _ *tool.Call, args interruptArgs) (tool.Result, error) {
	var found bool
	var working *run
	f.visit(true, func(c *child) {
		if c.Name == args.ID {
			found = true
			working = c.run
		}
	})
	if !found {
		return tool.Result{}, notFound(args.ID)
	} else if working == nil {
		return tool.Result{Text: "It was idle."}, nil
	}
	working.cancel()
	<-working.done
	return tool.Result{Text: "It has stopped."}, nil
}

func (f *Family) list(_ context.Context, _ *tool.Call, args listArgs) (tool.Result, error) {
	f.adoption.Do(f.adopt)
	agents := []map[string]string{}
	f.visit(args.Scope == "descendants", func(c *child) {
		status := "idle"
		if c.run != nil {
			status = "running"
		}
		agents = append(agents, map[string]string{"id": c.Name, "label": c.Label, "status": status})
	})
	return tool.Data(agents)
}

func (f *Family) reportTool(name string) *tool.Tool {
	return tool.New(tool.Tool{
		Name: "report", ReadOnly: true,
		Description: "Tell the agent that you work for something that cannot wait for your final answer.",
	}, func(_ context.Context, _ *tool.Call, args reportArgs) (tool.Result, error) {
		text := fmt.Sprintf("Subagent %s reports:\n%s", name, args.Output)
		return tool.Result{Text: "Sent."}, f.parent.Agent.Steer(sessionlog.PluginMessage("subagent", text))
	})
}
