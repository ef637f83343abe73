package adapters

import (
	"encoding/json"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

// Codex reads files through its shell.
var codexTools = tools{"Bash": runs, "apply_patch": patches}

func readCodex(payload []byte, _ string) (exchange, error) {
	var p struct {
		common
		Output toolOutput `json:"tool_response"`
		Parent string     `json:"parent_tool_use_id"`
	}
	if err := json.Unmarshal(payload, &p); err != nil {
		return exchange{}, err
	}
	x := p.exchange(codexTools)
	if p.EventName == "PostToolUse" {
		x.event.Kind, x.event.Calls = hook.After, []hook.Call{p.call(codexTools, p.Output)}
		x.tell = p.addContext
		x.event.Early = true
		if p.Parent != "" && p.Tool == "apply_patch" {
			// Codex runs the command `apply_patch <<END` as a patch, and reports no end of the command itself.
			x.event.Calls = append(x.event.Calls, hook.Call{ID: p.Parent})
		}
	}
	return x, nil
}
