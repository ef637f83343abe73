package identity

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// SessionVariable is how a plugin names the session of a command: DSHFS_SESSION=agent:session[:subagent].
const SessionVariable = "DSHFS_SESSION"

// agentVariables are those that agents set for their commands. A mark shows only which agent's command
// it is. That matters for a job under nohup, once its shell has gone.
var agentVariables = [...]struct{ agent, mark, session, subagent string }{
	{"codex", "CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID"},
	{"claude", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID", ""},
	{"opencode", "OPENCODE", "OPENCODE_SESSION_ID", ""},
	{"pi", "PI_CODING_AGENT", "PI_SESSION_ID", ""},
	{"gemini", "GEMINI_CLI", "", ""},
	{"copilot", "COPILOT_CLI", "", ""},
	{"cursor-agent", "CURSOR_AGENT", "", ""},
}

// AgentVariables lists every variable by which a process can come to count as an agent's.
var AgentVariables = func() []string {
	names := []string{LabelVariable, SessionVariable}
	for _, v := range agentVariables {
		names = append(names, v.mark, v.session, v.subagent)
	}
	slices.Sort(names)
	return slices.Compact(names)[1:] // the first is empty
}()

// environment is what a process's variables say about who it works for.
type environment struct {
	label Label
	// claims has a line "agent:session" for each agent whose variables are set. The session may be empty.
	claims string
}

func parseEnvironment(entries iter.Seq[string]) (env environment) {
	values := map[string]string{}
	for entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if _, ours := slices.BinarySearch(AgentVariables, name); ours && !strings.Contains(value, "\n") {
			values[name] = value
		}
	}
	if len(values) == 0 {
		return env
	}
	claims := strings.Fields(values[SessionVariable])
	for _, v := range agentVariables {
		id := cmp.Or(values[v.session], values[v.subagent])
		if subagent := values[v.subagent]; subagent != "" && subagent != id {
			id += ":" + subagent
		}
		if id != "" || values[v.mark] != "" {
			claims = append(claims, v.agent+":"+id)
		}
	}
	return environment{ParseLabel(values[LabelVariable]), strings.Join(claims, "\n")}
}

// session returns what the variables of one agent say, or those of any if agent is empty. Agents can run under one another.
func (env environment) session(agent string) (s Session) {
	for claim := range strings.SplitSeq(env.claims, "\n") {
		name, id, _ := strings.Cut(claim, ":")
		if agent == "" || name == agent {
			s.Agent = name
			s.ID, s.Subagent, _ = strings.Cut(id, ":")
			break
		}
	}
	return s
}
