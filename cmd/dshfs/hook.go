package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/workspace"
)

// maxHookDiffs is the size of an answer past which further refusals go without a diff. Agents cut long ones.
const maxHookDiffs = 3000

func hookCommand() *cobra.Command {
	var plain bool
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Tell the calling agent's model why its writes were refused",
		Long: "Tell the calling agent's model why its writes were refused, each once. It reads a hook event of Claude Code\n" +
			"or Codex on stdin, and answers in kind. With nothing to tell it prints nothing. It never fails the agent.",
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
			return answerHook(event.Name, untoldRefusals(cmp.Or(event.Dir, ".")))
		},
	}
	cmd.Flags().BoolVar(&plain, "text", false, "read no event, and print plain text")
	return cmd
}

func untoldRefusals(dir string) string {
	t, err := openTarget(dir)
	if err != nil || !t.Mounted() {
		return ""
	}
	defer t.Close()
	refusals, _ := workspace.Untold.Do(t.Workspace, workspace.None{})
	size := 0
	return strings.Join(convert(refusals, func(r *guard.Refusal) string {
		if size > maxHookDiffs {
			r.Diff, r.Next = "", "`dshfs why FILE` has the diff."
		}
		brief := r.Brief(t.name(r.Path))
		size += len(brief)
		return brief
	}), "\n\n")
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
