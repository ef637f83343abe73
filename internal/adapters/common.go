package adapters

import (
	"encoding/json"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

// common is the part of Claude Code's payload that Codex and Gemini CLI have too.
type common struct {
	EventName  string `json:"hook_event_name"`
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

func (u toolUse) call(t tools, output toolOutput) hook.Call {
	return t.call(u.Tool, u.ID, u.Input, output)
}

// exchange handles the events whose names and replies Claude Code and Codex agree on. They differ in the events after a
// tool call, so each adapter handles those itself.
func (c common) exchange(t tools) exchange {
	x := exchange{event: hook.Event{Session: c.Session, Subagent: c.Subagent, Dir: c.Dir}}
	switch c.EventName {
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
	return object{"hookSpecificOutput": object{"hookEventName": c.EventName, "additionalContext": text}}
}

func (c common) deny(text string) object {
	return object{"hookSpecificOutput": object{
		"hookEventName": c.EventName, "permissionDecision": "deny", "permissionDecisionReason": text,
	}}
}

// blockDecision stops what the event announces. Before a tool call, that is the call. At the end of a turn it is the
// ending, so the model goes on and reads the text.
func blockDecision(text string) object { return object{"decision": "block", "reason": text} }

// unlessContinued lets a notice prolong a turn only once. Otherwise another agent that keeps changing files could keep
// this one from ever finishing.
func unlessContinued(continued bool, tell func(string) object) func(string) object {
	if continued {
		return nil
	}
	return tell
}

func systemMessage(text string) object { return object{"systemMessage": text} }
