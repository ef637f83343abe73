package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/setup"
)

type agentJSON struct {
	Actor   identity.Actor `json:"actor"`
	Program string         `json:"program"`
	PID     int            `json:"pid"`
	Title   exact          `json:"title,omitzero"`
}

func agentView(e identity.Entry) agentJSON {
	return agentJSON{e.Actor, e.Agent, e.PID, exact(e.Title)}
}

func printAgents(out *output, agents []agentJSON, withoutHooks []string) {
	if len(withoutHooks) > 0 {
		out.line("%s", out.paint(yellow, describeWithoutHooks(withoutHooks)))
	}
	if len(agents) > 0 {
		out.line("At work:")
	}
	for _, agent := range agents {
		line := fmt.Sprintf("  %-12s %s", agent.Actor, out.paint("", string(agent.Title)))
		out.line("%s", strings.TrimRight(line, " "))
	}
}

// agentsWithoutHooks returns the agent programs that are running in a folder, and that `dshfs setup` would change.
func agentsWithoutHooks(dir string) []string {
	running := slices.AppendSeq([]string{}, maps.Keys(identity.DefaultPrograms().AgentsIn(dir)))
	slices.Sort(running)
	return slices.DeleteFunc(running, func(program string) bool {
		setUp, supported := setup.IsSetUp(program)
		return setUp || !supported
	})
}

func describeWithoutHooks(programs []string) string {
	return "Running without dshfs's hooks: " + strings.Join(programs, ", ") + ". Run `dshfs setup`, and restart them."
}
