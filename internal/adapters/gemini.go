package adapters

import (
	"encoding/json"
	"path/filepath"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

var geminiTools = tools{"run_shell_command": runs, "read_file": reads, "write_file": writes, "replace": edits}

// geminiOutputLimit is the length above which Gemini CLI cuts an output, after its hooks have had it whole.
const geminiOutputLimit = 40_000

func readGemini(payload []byte, _ string) (exchange, error) {
	var p struct {
		common
		Response struct {
			Output shown `json:"llmContent"`
			Error  struct{ Message shown }
		} `json:"tool_response"`
	}
	if err := json.Unmarshal(payload, &p); err != nil {
		return exchange{}, err
	}
	x := exchange{event: hook.Event{Session: p.Session, Dir: p.Dir}}
	// With two terminals open in one folder, the second's session_id changes from call to call. Its transcript stays.
	if p.Transcript != "" {
		x.event.Session = filepath.Base(p.Transcript)
	}
	switch p.Point {
	case "SessionStart":
		x.event.Kind = hook.Start
	case "BeforeAgent":
		x.event.Kind, x.event.Prompt, x.tell = hook.Prompt, p.Prompt, p.addContext
	case "BeforeTool":
		x.event.Kind, x.event.Calls, x.block = hook.Before, []hook.Call{p.call(geminiTools, "")}, blockDecision
	case "AfterTool":
		output, tell := p.Response.Output, p.addContext
		if failure := p.Response.Error.Message; failure != "" {
			// A failure reaches the model without its added context. A reason takes the failure's place, so it repeats it.
			output, tell = failure, func(text string) object { return blockDecision(string(failure) + "\n\n" + text) }
		}
		if len(output) > geminiOutputLimit && p.Tool != "read_file" {
			output = ""
		}
		x.event.Kind, x.event.Calls, x.tell = hook.After, []hook.Call{p.call(geminiTools, output)}, tell
		x.event.Early = true
	case "AfterAgent":
		x.event.Kind, x.tell = hook.Stop, unlessContinued(p.Continued, blockDecision)
	case "SessionEnd":
		x.event.Kind = hook.End
	}
	return x, nil
}
