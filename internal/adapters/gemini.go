package adapters

import (
	"encoding/json"
	"path/filepath"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

var geminiTools = tools{"run_shell_command": runs, "read_file": reads, "write_file": writes, "replace": edits}

// geminiOutputLimit is the length above which Gemini CLI cuts an output for the model. Its hooks still get all of it,
// so a longer output is no evidence of what the model has seen.
const geminiOutputLimit = 40_000

func readGemini(payload []byte, _ string) (exchange, error) {
	var p struct {
		common
		Response struct {
			Output toolOutput `json:"llmContent"`
			Error  struct{ Message toolOutput }
		} `json:"tool_response"`
	}
	if err := json.Unmarshal(payload, &p); err != nil {
		return exchange{}, err
	}
	x := exchange{event: hook.Event{Session: p.Session, Dir: p.Dir}}
	// With two terminals open in one folder, the second one's session_id changes from call to call. The name of its
	// transcript does not, so that identifies the session.
	if p.Transcript != "" {
		x.event.Session = filepath.Base(p.Transcript)
	}
	switch p.EventName {
	case "SessionStart":
		x.event.Kind = hook.Start
	case "BeforeAgent":
		x.event.Kind, x.event.Prompt, x.tell = hook.Prompt, p.Prompt, p.addContext
	case "BeforeTool":
		x.event.Kind, x.event.Calls, x.block = hook.Before, []hook.Call{p.call(geminiTools, "")}, blockDecision
	case "AfterTool":
		output, tell := p.Response.Output, p.addContext
		if failure := p.Response.Error.Message; failure != "" {
			// When a call fails, Gemini CLI drops any added context. The reason of a block does reach the model,
			// but in place of the error, so it repeats the error before the notice.
			output = failure
			tell = func(text string) object { return blockDecision(string(failure) + "\n\n" + text) }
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
