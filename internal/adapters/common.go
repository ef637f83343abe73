package adapters

import (
	"encoding/json"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

// common is the part of Claude Code's payload that Codex and Gemini CLI have too.
type common struct {
	Point      string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Subagent   string `json:"agent_id"`
	Transcript string `json:"transcript_path"`
	Dir        string `json:"cwd"`
	Prompt     string `json:"prompt"`
	// Continued is set if a hook has already kept this turn from ending.
	Continued bool `json:"stop_hook_active"`
	toolUse
}

type toolUse struct {
	Tool  string          `json:"tool_name"`
	Input json.RawMessage `json:"tool_input"`
	ID    string          `json:"tool_use_id"`
}

func (u toolUse) call(t tools, output shown) hook.Call { return t.call(u.Tool, u.ID, u.Input, output) }

// exchange handles the events whose names and replies Claude Code and Codex agree on. After is left to each.
func (c common) exchange(t tools) exchange {
	x := exchange{event: hook.Event{Session: c.Session, Subagent: c.Subagent, Dir: c.Dir}}
	switch c.Point {
	case "SessionStart", "SubagentStart":
		x.event.Kind = hook.Start
	case "UserPromptSubmit":
		x.event.Kind, x.event.Prompt, x.tell = hook.Prompt, c.Prompt, c.addContext
	case "PreToolUse":
		x.event.Kind, x.event.Calls, x.block = hook.Before, []hook.Call{c.call(t, "")}, c.deny
	case "Stop":
		x.event.Kind, x.tell = hook.Stop, unlessContinued(c.Continued, blockDecision)
	case "SubagentStop", "SessionEnd":
		x.event.Kind = hook.End
	}
	return x
}

func (c common) addContext(text string) object {
	return object{"hookSpecificOutput": object{"hookEventName": c.Point, "additionalContext": text}}
}

func (c common) deny(text string) object {
	return object{"hookSpecificOutput": object{
		"hookEventName": c.Point, "permissionDecision": "deny", "permissionDecisionReason": text,
	}}
}

// blockDecision stops what the event is about. At the end of a turn, that has the model go on.
func blockDecision(text string) object { return object{"decision": "block", "reason": text} }

// unlessContinued lets a turn be prolonged only once, or a busy neighbour could keep it going for ever.
func unlessContinued(continued bool, tell func(string) object) func(string) object {
	if continued {
		return nil
	}
	return tell
}

func systemMessage(text string) object { return object{"systemMessage": text} }
