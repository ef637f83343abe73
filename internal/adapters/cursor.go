package adapters

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

var cursorTools = tools{"Shell": runs, "Read": reads, "Write": writes, "StrReplace": edits, "Delete": deletes}

// readCursor reports no output: Cursor's hooks get a tool's raw result, not the text that its model gets.
func readCursor(payload []byte, _ string) (exchange, error) {
	var p struct {
		common
		Conversation string   `json:"conversation_id"`
		Roots        []string `json:"workspace_roots"`
		Status       string   `json:"status"`
		Loops        int      `json:"loop_count"`
	}
	if err := json.Unmarshal(payload, &p); err != nil {
		return exchange{}, err
	}
	x := exchange{event: hook.Event{Session: cmp.Or(p.Conversation, p.Session), Dir: p.Dir}}
	if p.Dir == "" && len(p.Roots) > 0 {
		x.event.Dir = nativeRoot(p.Roots[0])
	}
	if x.event.Dir == "" && p.Roots != nil {
		return exchange{}, nil // a window with no folder open
	}
	calls := []hook.Call{p.call(cursorTools, "")}
	switch p.EventName {
	case "sessionStart":
		x.event.Kind = hook.Start
	case "beforeSubmitPrompt":
		x.event.Kind, x.event.Prompt = hook.Prompt, p.Prompt
	case "preToolUse":
		x.event.Kind, x.event.Calls = hook.Before, calls
		x.block = func(text string) object {
			return object{"permission": "deny", "agent_message": text, "user_message": text}
		}
	case "postToolUse":
		x.event.Kind, x.event.Calls = hook.After, calls
		x.tell = func(text string) object { return object{"additional_context": text} }
	case "postToolUseFailure":
		x.event.Kind, x.event.Calls = hook.After, calls
	case "stop":
		x.event.Kind = hook.Stop
		if p.Status == "completed" { // a person who has stopped the agent does not want it to go on
			x.tell = unlessContinued(p.Loops > 0, func(text string) object { return object{"followup_message": text} })
		}
	case "sessionEnd":
		x.event.Kind = hook.End
	}
	return x, nil
}

// nativeRoot turns /c:/work, which is how Cursor names a folder on Windows, into c:/work.
func nativeRoot(root string) string {
	if rest := strings.TrimPrefix(root, "/"); strings.HasSuffix(filepath.VolumeName(rest), ":") {
		return rest
	}
	return root
}
