package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	blocked = "HOOK_BLOCKED"
	// maxStopBlocks is how often in a row Stop hooks may send the model back to work.
	maxStopBlocks = 8
)

// Runner runs one session's hooks. Its methods are the loop's and the registry's hooks.
type Runner struct {
	Name  string
	Set   Set
	Log   *sessionlog.Log
	Dir   string
	Shell shell.Shell
	// Policy confines the hooks, which usually run something of the repository's: a script, a linter or its
	// configuration.
	Policy sandbox.Policy
	Warn   func(string)
	Actor  string
	Child  bool // the session is a subagent's

	started    bool
	stopBlocks int // in this turn

	mu    sync.Mutex
	notes []string // for the model, before its next step
}

func (r *Runner) note(texts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, texts...)
}

// Notices passes on the context that hooks have added.
func (r *Runner) Notices() (notices []loop.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, text := range r.notes {
		notices = append(notices, loop.Notice{Topic: "hook", Text: text})
	}
	r.notes = nil
	return notices
}

// Starting runs SessionStart, or SubagentStart, before this process's first turn.
func (r *Runner) Starting(ctx context.Context) {
	r.stopBlocks = 0
	if r.started {
		return
	}
	r.started = true
	if r.Child {
		r.note(r.fire(ctx, subagentStart, map[string]any{"agent_id": r.Actor}).context)
		return
	}
	source := "startup"
	if len(r.Log.Past) > 0 {
		source = "resume"
	}
	r.note(r.fire(ctx, sessionStart, map[string]any{"source": source}, source).context)
}

// Input runs UserPromptSubmit.
func (r *Runner) Input(ctx context.Context, text string) ([]sessionlog.Message, error) {
	o := r.fire(ctx, promptSubmit, map[string]any{"prompt": text})
	if o.block != "" {
		return nil, sessionlog.Fail(blocked, "a hook refused the prompt: %s", o.block)
	}
	r.note(o.context)
	return nil, nil
}

// Before runs PreToolUse. A hook's "allow" does not overrule the user's rules or the sandbox.
func (r *Runner) Before(ctx context.Context, call *tool.Call) error {
	fields, names := r.describe(call)
	o := r.fire(ctx, preToolUse, fields, names...)
	r.note(o.context)
	if o.block != "" {
		return sessionlog.Fail(blocked, "not run, because of the user's hook: %s", o.block)
	}
	if o.ask != "" {
		call.AskReason = "a hook asks for approval: " + o.ask
	}
	return nil
}

// Succeeded runs PostToolUse.
func (r *Runner) Succeeded(ctx context.Context, call *tool.Call, result *tool.Result) {
	fields, names := r.describe(call)
	fields["tool_response"] = result.Text
	o := r.fire(ctx, postToolUse, fields, names...)
	r.note(o.context)
	if o.block != "" {
		r.note([]string{fmt.Sprintf("The %s call ran, but the user's hook objects: %s", call.Tool.Name, o.block)})
	}
}

// Stopping runs Stop, or SubagentStop.
func (r *Runner) Stopping(ctx context.Context) *sessionlog.Message {
	point := stop
	fields := map[string]any{"stop_hook_active": r.stopBlocks > 0}
	if r.Child {
		point = subagentStop
		fields["agent_id"] = r.Actor
	}
	o := r.fire(ctx, point, fields)
	if o.block == "" {
		return nil
	}
	r.stopBlocks++
	if r.stopBlocks > maxStopBlocks {
		r.Warn(fmt.Sprintf("a %s hook still objects after %d more tries, and the turn ends anyway: %s",
			point, maxStopBlocks, o.block))
		return nil
	}
	return new(sessionlog.PluginMessage("hook", "The user's hook says that you are not done: "+o.block))
}

// dialectNames are what hooks written for Claude Code call the tools.
var dialectNames = map[string]string{
	"bash": "Bash", "read": "Read", "write": "Write", "edit": "Edit", "glob": "Glob", "grep": "Grep",
	"todo_write": "TodoWrite", "web_search": "WebSearch", "subagent": "Task", "subagent_fork": "Task", "skill": "Skill",
}

// describe returns a call as hooks expect it, and the names that a matcher may know it by.
func (r *Runner) describe(call *tool.Call) (fields map[string]any, names []string) {
	names = []string{call.Tool.Name}
	if like := call.Subject.Like; like != "" && dialectNames[call.Tool.Name] == "" {
		names = append(names, like)
	}
	if name := dialectNames[names[len(names)-1]]; name != "" {
		names = append(names, name)
	}
	input := map[string]any{}
	if strings.TrimSpace(call.Arguments) != "null" {
		_ = json.Unmarshal([]byte(call.Arguments), &input) // they have been checked, and may be empty
	}
	if path := call.Subject.Path; call.Subject.Like != "" && path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.Dir, path)
		}
		input["file_path"] = path
	}
	return map[string]any{"tool_name": names[len(names)-1], "tool_input": input, "tool_use_id": call.ID}, names
}
