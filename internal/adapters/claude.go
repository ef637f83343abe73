package adapters

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

var claudeTools = tools{
	"Bash": runs, "PowerShell": runs, "Read": reads,
	"Write": writes, "Edit": edits, "MultiEdit": edits, "NotebookEdit": edits,
}

type claudePayload struct {
	common
	SubagentType string `json:"agent_type"`
	Batch        []struct {
		toolUse
		Output toolOutput `json:"tool_response"`
	} `json:"tool_calls"`

	CursorVersion string          `json:"cursor_version"`
	Timestamp     json.RawMessage `json:"timestamp"`
}

func readClaude(payload []byte, _ string) (exchange, error) {
	var p claudePayload
	if err := json.Unmarshal(payload, &p); err != nil || p.isForeign() {
		return exchange{}, err
	}
	x := p.exchange(claudeTools)
	switch p.EventName {
	case "PreToolUse":
		if p.Subagent != "" {
			x.event.Prompt = p.subagentTask()
		}
	case "PostToolUse", "PostToolUseFailure":
		// The output is left out, since Claude Code may still cut it. PostToolBatch has what the model gets.
		x.event.Kind, x.event.Calls = hook.After, []hook.Call{p.call(claudeTools, "")}
	case "PostToolBatch":
		x.event.Kind, x.tell = hook.After, p.addContext
		for _, use := range p.Batch {
			x.event.Calls = append(x.event.Calls, use.call(claudeTools, use.Output))
		}
	}
	return x, nil
}

// isForeign reports whether another program has run the hook from Claude Code's settings, as Cursor and VS Code do. VS
// Code's payload differs from Claude Code's only by having a timestamp. In case Claude Code adds one too, a payload
// whose session is the one in Claude Code's environment variable is never foreign.
func (p claudePayload) isForeign() bool {
	return p.CursorVersion != "" || p.Timestamp != nil && os.Getenv("CLAUDE_CODE_SESSION_ID") != p.Session
}

// subagentTask returns the description of a subagent's task. No payload has it. Claude Code writes it to a file beside
// the subagent's transcript, but only after SubagentStart, so it is read at the subagent's tool calls.
func (p claudePayload) subagentTask() string {
	var meta struct{ Description string }
	session := strings.TrimSuffix(p.Transcript, ".jsonl")
	data, _ := os.ReadFile(filepath.Join(session, "subagents", "agent-"+p.Subagent+".meta.json"))
	_ = json.Unmarshal(data, &meta)
	return cmp.Or(meta.Description, p.SubagentType)
}
