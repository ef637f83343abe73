//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// The agent's working hour is made up, not recorded: six tasks of 22 tool calls each, with the model's pauses left out.

// hourTasks names the package of each task, and an identifier to search for.
var hourTasks = []struct{ pkg, symbol string }{
	{"encoding/csv", "NewReader"}, {"text/tabwriter", "TabIndent"}, {"container/list", "PushBack"},
	{"encoding/hex", "EncodeToString"}, {"text/scanner", "ScanIdents"}, {"encoding/pem", "EncodeToMemory"},
}

// hourHook is the repository's pre-commit hook.
const hourHook = `printf '#!/bin/sh\ngit diff --cached --name-only | xargs gofmt -l\n' > .git/hooks/pre-commit
chmod +x .git/hooks/pre-commit`

// harness makes tool calls as Claude Code does: it reads and edits files itself, and starts a shell for all else.
type harness struct {
	// hooks is set on dshfs alone, because someone who works in a worktree runs none of ours.
	hooks bool
	calls int
	err   error
}

func workForAnHour([]string) error {
	h := &harness{hooks: os.Getenv("SUBJECT") == "dshfs"}
	h.hook(map[string]any{"hook_event_name": "SessionStart"})
	for _, task := range hourTasks {
		dir := "src/" + task.pkg
		h.run("rg -l " + task.symbol + " src")
		h.run("rg -n '^func ' " + filepath.Dir(dir))
		h.run("find " + dir + " -name '*.go'")
		files, _ := filepath.Glob(dir + "/*.go")
		if len(files) == 0 {
			return fmt.Errorf("%s has no Go files", dir)
		}
		for range 2 {
			for i := range 3 {
				h.read(files[i%len(files)])
			}
			h.edit(files[0])
			h.edit(files[1%len(files)])
		}
		h.run("rg -c " + task.symbol + " " + dir)
		h.run("GOROOT=$PWD go build " + task.pkg)
		h.run("GOROOT=$PWD go test -short " + task.pkg + " > /dev/null")
		h.edit(files[0])
		h.run("GOROOT=$PWD go test -short " + task.pkg + " > /dev/null")
		h.run("git status --short")
		h.run("git diff --stat")
		h.run("git commit -qam " + task.symbol)
		h.run("git log -3 --format=%s")
	}
	h.hook(map[string]any{"hook_event_name": "SessionEnd"})
	return h.err
}

func (h *harness) run(command string) {
	h.call("Bash", map[string]any{"command": command}, func() ([]byte, error) {
		output, err := exec.Command("bash", "-c", command).Output()
		os.Stdout.Write(output)
		return output, err
	})
}

func (h *harness) read(name string) {
	path, _ := filepath.Abs(name)
	h.call("Read", map[string]any{"file_path": path}, func() ([]byte, error) { return os.ReadFile(path) })
}

func (h *harness) edit(name string) {
	path, _ := filepath.Abs(name)
	h.call("Edit", map[string]any{"file_path": path}, func() ([]byte, error) {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return nil, saveByRename(path, append(content, '\n'))
	})
}

// call runs a tool between the three hooks that `dshfs setup` gives Claude Code for each call.
func (h *harness) call(tool string, input map[string]any, do func() ([]byte, error)) {
	if h.err != nil {
		return
	}
	h.calls++
	use := func(event string) map[string]any {
		return map[string]any{
			"hook_event_name": event, "tool_name": tool, "tool_input": input, "tool_use_id": strconv.Itoa(h.calls),
		}
	}
	h.hook(use("PreToolUse"))
	output, err := do()
	if err != nil {
		h.err = fmt.Errorf("%s %v: %w", tool, input, err)
		return
	}
	h.hook(use("PostToolUse"))
	shown := use("")
	shown["tool_response"] = string(output)
	h.hook(map[string]any{"hook_event_name": "PostToolBatch", "tool_calls": []any{shown}})
}

var hourSession = strconv.FormatInt(time.Now().UnixNano(), 36)

func (h *harness) hook(event map[string]any) {
	if !h.hooks || h.err != nil {
		return
	}
	event["session_id"] = hourSession
	event["cwd"], _ = os.Getwd()
	payload, _ := json.Marshal(event) // maps of strings cannot fail
	cmd := exec.Command("dshfs", "hook", "claude")
	// Whatever a hook has to say makes this subject's output differ from the disk's, and so fails the run.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(payload), os.Stdout, os.Stdout
	h.err = cmd.Run()
}
