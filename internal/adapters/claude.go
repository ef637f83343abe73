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
	"Bash": runs, "PowerShell": runs, "Read": reads, "Write": writes, "Edit": edits, "MultiEdit": edits, "NotebookEdit": edits,
}

type claudePayload struct {
	common
	SubagentType string `json:"agent_type"`
	Batch        []struct {
		toolUse
		Output shown `json:"tool_response"`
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
	switch p.Point {
	case "PreToolUse":
		if p.Subagent != "" {
			x.event.Prompt = p.subagentTask()
		}
	case "PostToolUse", "PostToolUseFailure": // the output is still raw: a long one is cut later
		x.event.Kind, x.event.Calls = hook.After, []hook.Call{p.call(claudeTools, "")}
	case "PostToolBatch":
		x.event.Kind, x.tell = hook.After, p.addContext
		for _, use := range p.Batch {
			x.event.Calls = append(x.event.Calls, use.call(claudeTools, use.Output))
		}
	}
	return x, nil
}

// isForeign reports whether another program has run the hook from Claude Code's settings, as Cursor and VS Code do.
// VS Code's payload differs only by its timestamp. Should Claude Code gain one, its variable still tells them apart.
func (p claudePayload) isForeign() bool {
	return p.CursorVersion != "" || p.Timestamp != nil && os.Getenv("CLAUDE_CODE_SESSION_ID") != p.Session
}

// subagentTask is not in the payload, but in a file beside the subagent's transcript, which is written only after its start.
func (p claudePayload) subagentTask() string {
	var meta struct{ Description string }
	session := strings.TrimSuffix(p.Transcript, ".jsonl")
	data, _ := os.ReadFile(filepath.Join(session, "subagents", "agent-"+p.Subagent+".meta.json"))
	_ = json.Unmarshal(data, &meta)
	return cmp.Or(meta.Description, p.SubagentType)
}
