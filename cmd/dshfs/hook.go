package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/workspace"
)

func hookCommand() *cobra.Command {
	var plain bool
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Tell the calling agent's model of refused writes and lost lines",
		Long: "Tell the calling agent's model why its writes were refused, and which of its lines others have removed, each once.\n" +
			"It reads a hook event of Claude Code or Codex on stdin, and answers in kind.\n" +
			"With nothing to tell it prints nothing. It never fails the agent.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			var event struct {
				Name string `json:"hook_event_name"`
				Dir  string `json:"cwd"`
			}
			if !plain && !isTerminal(os.Stdin) {
				input, _ := io.ReadAll(os.Stdin)
				_ = json.Unmarshal(input, &event) // anything else gets plain text
			}
			return answerHook(event.Name, untold(cmp.Or(event.Dir, ".")))
		},
	}
	cmd.Flags().BoolVar(&plain, "text", false, "read no event, and print plain text")
	return cmd
}

func untold(dir string) string {
	t, err := openTarget(dir)
	if err != nil || !t.Mounted() {
		return ""
	}
	defer t.Close()
	refusals, _ := workspace.Untold.Do(t.Workspace, workspace.None{})
	losses, _ := workspace.UntoldLosses.Do(t.Workspace, workspace.None{})
	return strings.Join(slices.Concat(
		convert(refusals, func(r *guard.Refusal) string { return r.Brief(t.name(r.Path)) }),
		convert(losses, func(l guard.Loss) string { return l.Brief(t.name(l.Path)) }),
	), "\n\n")
}

func answerHook(event, message string) error {
	var answer any
	switch {
	case message == "":
		return nil
	case event == "":
		_, err := fmt.Println(printable(message))
		return err
	case event == "Stop" || event == "SubagentStop":
		answer = map[string]string{"decision": "block", "reason": message}
	default:
		answer = map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": event, "additionalContext": message}}
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(answer)
}
