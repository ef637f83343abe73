package identity

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// sessionVariable is how a plugin names the session of a command: DSHFS_SESSION=agent:session[:subagent].
const sessionVariable = "DSHFS_SESSION"

// agentVariables are the variables that harnesses set for their commands. session and subagent hold ids. A marker
// shows only which harness started the command, which matters for a job under nohup once its shell has gone.
var agentVariables = [...]struct{ agent, marker, session, subagent string }{
	{"codex", "CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID"},
	{"claude", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID", ""},
	{"opencode", "OPENCODE", "OPENCODE_SESSION_ID", ""},
	{"pi", "PI_CODING_AGENT", "PI_SESSION_ID", ""},
	{"gemini", "GEMINI_CLI", "", ""},
	{"copilot", "COPILOT_CLI", "", ""},
	{"cursor-agent", "CURSOR_AGENT", "", ""},
}

// variableNames lists, sorted, every variable that can make a process count as an agent's.
var variableNames = func() []string {
	names := []string{LabelVariable, sessionVariable}
	for _, v := range agentVariables {
		names = append(names, v.marker, v.session, v.subagent)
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
		if _, ours := slices.BinarySearch(variableNames, name); ours && !strings.Contains(value, "\n") {
			values[name] = value
		}
	}
	if len(values) == 0 {
		return env
	}
	claims := strings.Fields(values[sessionVariable])
	for _, v := range agentVariables {
		id := cmp.Or(values[v.session], values[v.subagent])
		if subagent := values[v.subagent]; subagent != "" && subagent != id {
			id += ":" + subagent
		}
		if id != "" || values[v.marker] != "" {
			claims = append(claims, v.agent+":"+id)
		}
	}
	return environment{ParseLabel(values[LabelVariable]), strings.Join(claims, "\n")}
}

// session returns the session that the variables of one agent name. A process has those of several if one agent was
// started by another. If agent is empty, the first is taken.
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
