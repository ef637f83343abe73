package adapters

import (
	"cmp"
	"encoding/json"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

var copilotTools = tools{
	"bash": runs, "powershell": runs, "view": reads, "create": writes, "edit": edits, "apply_patch": patches,
	"str_replace_editor": func(in input) hook.Call {
		if in.Command == "view" {
			return reads(in)
		}
		return writes(in)
	},
}

func readCopilot(payload []byte, eventName string) (exchange, error) {
	var p struct {
		SessionID, AgentID, ParentAgentID, Cwd, Prompt, ToolName string

		ToolArgs   json.RawMessage
		ToolResult struct{ TextResultForLlm toolOutput }
		Continued  bool `json:"stop_hook_active"`
		// VS Code runs Copilot CLI's hooks too, with a payload of its own, in which the event is named.
		ForeignEventName string `json:"hook_event_name"`
	}
	if err := json.Unmarshal(payload, &p); err != nil || p.ForeignEventName != "" {
		return exchange{}, err
	}
	// In a subagent, sessionId is the subagent's own.
	x := exchange{event: hook.Event{Session: cmp.Or(p.ParentAgentID, p.SessionID), Dir: p.Cwd}}
	if p.ParentAgentID != "" {
		x.event.Subagent = p.AgentID
	}
	calls := []hook.Call{copilotTools.call(p.ToolName, "", p.ToolArgs, p.ToolResult.TextResultForLlm)}
	switch eventName {
	case "sessionStart":
		x.event.Kind = hook.Start
	case "userPromptSubmitted": // what this hook prints is dropped
		x.event.Kind, x.event.Prompt = hook.Prompt, p.Prompt
	case "preToolUse":
		x.event.Kind, x.event.Calls = hook.Before, calls
		x.block = func(text string) object {
			return object{"permissionDecision": "deny", "permissionDecisionReason": text}
		}
	case "postToolUse", "postToolUseFailure":
		x.event.Kind, x.event.Calls, x.event.Early = hook.After, calls, true
		x.tell = func(text string) object { return object{"additionalContext": text} }
	case "agentStop":
		x.event.Kind, x.tell = hook.Stop, unlessContinued(p.Continued, blockDecision)
	case "subagentStop":
		if x.event.Subagent != "" { // older versions name none, and the session itself has not ended
			x.event.Kind = hook.End
		}
	case "sessionEnd":
		x.event.Kind = hook.End
	}
	return x, nil
}

func copilotProgress(text string) object { return object{"type": "progress", "message": text} }
