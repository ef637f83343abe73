package adapters

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

var opencodeTools = tools{
	"bash": runs, "shell": runs, "read": reads, "write": writes, "apply_patch": patches, "patch": patches,
	"edit": func(in input) hook.Call {
		if in.CamelOld != nil && *in.CamelOld == "" && in.CamelNew != nil {
			// With an empty old string, the new one is the whole file.
			return changes(in, hook.Write{Content: *in.CamelNew})
		}
		return edits(in)
	},
}

var piTools = tools{
	"bash": runs, "powershell": runs, "read": trimAt(reads), "write": trimAt(writes), "edit": trimAt(edits),
}

// trimAt drops the @ at the start of a path, as pi's tools do. Models copy it from a prompt that mentions "@file".
func trimAt(t tool) tool {
	return func(in input) hook.Call {
		in.Path = strings.TrimPrefix(in.Path, "@")
		return t(in)
	}
}

// readPlugin reads what our own plugins for opencode and pi send; internal/setup/plugins/report.ts has the type. They
// pass each tool's input on unchanged, so that only this package has to know the tools.
func readPlugin(t tools) func([]byte, string) (exchange, error) {
	return func(payload []byte, _ string) (exchange, error) {
		var p struct {
			hook.Event
			Uses []struct {
				ID, Tool string
				Input    json.RawMessage
				Output   toolOutput
			}
		}
		if err := json.Unmarshal(payload, &p); err != nil {
			return exchange{}, err
		}
		x := exchange{event: p.Event}
		x.event.Calls = nil
		for _, use := range p.Uses {
			x.event.Calls = append(x.event.Calls, t.call(use.Tool, use.ID, use.Input, use.Output))
		}
		switch p.Kind {
		case hook.Before:
			if len(p.Uses) != 1 {
				return exchange{}, fmt.Errorf("it announces %d calls at once", len(p.Uses))
			}
			x.block = func(text string) object { return object{"block": text} }
		case hook.Prompt, hook.After, hook.Stop:
			if !p.Mute {
				x.tell = func(text string) object { return object{"tell": text} }
			}
		case hook.Start, hook.End:
		default:
			return exchange{}, fmt.Errorf("%q is no kind of event", p.Kind)
		}
		return x, nil
	}
}

func pluginWarning(text string) object { return object{"warning": text} }
