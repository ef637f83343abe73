package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	defaultTimeout = 600 // seconds
	maxOutput      = 1 << 20
	maxReason      = 16_000
	blockingStatus = 2
)

// outcome is what the hooks of one point say together.
type outcome struct {
	block, ask string // reasons
	context    []string
}

// fire runs the hooks that match any of the names, one after another. With no names, all match.
func (r *Runner) fire(ctx context.Context, point string, fields map[string]any, names ...string) (o outcome) {
	for i, group := range r.Set[point] {
		if pattern, _ := group.pattern(); names != nil && !slices.ContainsFunc(names, pattern.MatchString) {
			continue
		}
		input := map[string]any{
			"hook_event_name": point, "session_id": r.Log.Header.ID, "transcript_path": r.Log.Path(), "cwd": r.Dir,
		}
		maps.Copy(input, fields)
		for j, hook := range group.Hooks {
			handler := fmt.Sprintf("%s:%s:%d:%d", r.Name, point, i, j)
			event := map[string]any{"turn": r.Log.View().Turn, "point": point, "handlerId": handler}
			invoked := map[string]any{"dialect": "claude-code"}
			maps.Copy(invoked, event)
			_ = r.Log.Add("hook/invoked", invoked) // a log that has failed also fails the step
			began := time.Now()
			said, status := r.run(ctx, point, hook, input)
			event["decision"] = said.decision()
			event["exitCode"] = status
			event["durationMs"] = time.Since(began).Milliseconds()
			_ = r.Log.Add("hook/result", event)
			o.block = cmp.Or(o.block, said.block)
			o.ask = cmp.Or(o.ask, said.ask)
			o.context = append(o.context, said.context...)
		}
	}
	return o
}

func (o outcome) decision() string {
	switch {
	case o.block != "":
		return "block"
	case o.ask != "":
		return "ask"
	}
	return "pass"
}

// run runs one hook, and returns what it says and its exit status.
func (r *Runner) run(ctx context.Context, point string, hook Command, input map[string]any) (outcome, int) {
	timeout := time.Duration(cmp.Or(hook.Timeout, defaultTimeout) * float64(time.Second))
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	line, _ := sessionlog.Marshal(input) // it came from JSON
	stdout, stderr := &shell.Tail{Limit: maxOutput}, &shell.Tail{Limit: maxReason}
	status := sandbox.HelperFailed
	confined, ended, err := r.Shell.Command(hook.Command, r.Dir, r.Policy)
	if err == nil {
		cmd := shell.DetachedCommand(limited, confined.Path, confined.Args[1:]...)
		cmd.Dir = r.Dir
		cmd.Env = append(confined.Env, "CLAUDE_PROJECT_DIR="+r.Dir)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(line, '\n')), stdout, stderr
		err = cmd.Run()
		ended()
		status = cmd.ProcessState.ExitCode()
	}
	message := strings.TrimSpace(stderr.String())
	switch {
	case ctx.Err() != nil:
		// The hook might have blocked the action, so that must not go ahead.
		return outcome{block: "it was interrupted"}, status
	case status == 0:
		return r.read(point, strings.TrimSpace(stdout.String())), status
	case status == blockingStatus:
		return outcome{block: cmp.Or(message, "it gave no reason")}, status
	case limited.Err() != nil:
		err = fmt.Errorf("it ran for over %s", timeout)
	}
	failure := fmt.Sprintf("the %s hook %.60q failed: %v %.400s", point, hook.Command, err, message)
	failure = strings.TrimSpace(failure)
	r.Warn(failure)
	// As in Claude Code, a hook that exits with any other status lets the action go ahead. But one that was killed, or
	// could not be started (125 to 127), has decided nothing.
	undecided := status < 0 || status >= sandbox.HelperFailed
	if undecided && point == preToolUse {
		return outcome{ask: failure}, status
	}
	if undecided && point == promptSubmit {
		return outcome{block: failure}, status
	}
	return outcome{}, status
}

// read interprets what a hook printed before it exited with status 0.
func (r *Runner) read(point, stdout string) (o outcome) {
	var said struct {
		Continue                                    *bool
		Decision, Reason, StopReason, SystemMessage string
		HookSpecificOutput                          struct {
			PermissionDecision, PermissionDecisionReason, AdditionalContext string
			UpdatedInput                                                    any
		}
	}
	if !strings.HasPrefix(stdout, "{") || !json.Valid([]byte(stdout)) {
		if stdout != "" && (point == sessionStart || point == promptSubmit) {
			o.context = []string{stdout}
		}
		return o
	}
	_ = json.Unmarshal([]byte(stdout), &said) // a field of the wrong type is left out, and the others count
	specific := said.HookSpecificOutput
	stopping := point == stop || point == subagentStop
	reason := cmp.Or(specific.PermissionDecisionReason, said.Reason, said.StopReason, "it gave no reason")
	switch halts := said.Continue != nil && !*said.Continue; {
	case halts && stopping: // the hook wants the agent to stop, which it is about to do
	case halts || said.Decision == "block" || specific.PermissionDecision == "deny":
		o.block = reason
	case specific.UpdatedInput != nil:
		// The log must say what ran. Running the original would do what the hook meant to prevent.
		changed, _ := sessionlog.Marshal(specific.UpdatedInput) // it came from JSON
		o.block = "it wants these arguments instead: " + string(changed)
	case specific.PermissionDecision == "ask":
		o.ask = reason
	}
	if said.SystemMessage != "" {
		r.Warn(said.SystemMessage)
	}
	if specific.AdditionalContext != "" {
		o.context = []string{specific.AdditionalContext}
	}
	return o
}
