package inspect

import (
	"encoding/json"
	"strings"
)

// CallLine is a call's name and the arguments that say most about it. It is the model's text, and not yet safe to
// print.
func CallLine(name, arguments string) string {
	var fields map[string]any
	_ = json.Unmarshal([]byte(arguments), &fields) // the call's result reports bad arguments
	parts := []string{name}
	for _, key := range []string{
		"command", "pattern", "file_path", "path", "job_id", "subagent_id", "agent_id", "to", "name", "objective",
	} {
		if value, ok := fields[key].(string); ok {
			parts = append(parts, value)
		}
	}
	if description, ok := fields["description"].(string); ok && len(parts) == 1 {
		parts = append(parts, description)
	}
	return strings.Join(parts, " ")
}
