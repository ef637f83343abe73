//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.lsp.dev/jsonrpc2"

	"github.com/dshfs/dshfs/internal/guard/activity"
)

// The trials in which this program plays a harness, an editor or the page's server.

// hookAfterCommand reports, as Claude Code does, that a shell command has ended.
func hookAfterCommand(w *workspace, dir string) (string, error) {
	const event = `{"hook_event_name": "PostToolBatch", "session_id": "bench", "cwd": %q, "tool_calls": [
		{"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "make"}, "tool_response": "done"}]}`
	cmd := w.command(dir, "dshfs", "hook", "claude")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(event, dir))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// openInEditor starts the language server, opens a file, and asks for the edits that must come before a save.
func openInEditor(w *workspace, dir string) (string, error) {
	file := filepath.Join(dir, firstFile)
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	cmd := w.command(dir, "dshfs", "lsp")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return "", err
	}
	conn := jsonrpc2.NewConn(jsonrpc2.NewHeaderStream(struct {
		io.Reader
		io.WriteCloser
	}{output, input}))
	conn.Go(w.ctx, ignoreRequest)

	type object = map[string]any
	document := object{"uri": "file://" + file, "version": 1, "languageId": "javascript", "text": string(text)}
	_, startErr := conn.Call(w.ctx, "initialize", object{"capabilities": object{}}, nil)
	openErr := conn.Notify(w.ctx, "textDocument/didOpen", object{"textDocument": document})
	_, saveErr := conn.Call(w.ctx, "textDocument/willSaveWaitUntil", object{"textDocument": document, "reason": 1}, nil)
	input.Close()
	return "", errors.Join(startErr, openErr, saveErr, cmd.Wait())
}

func ignoreRequest(context.Context, *jsonrpc2.Request) (any, error) { return nil, nil }

// loadPage gets from the daemon what the workspace page and `dshfs watch` show first, or all that they can search.
// BenchmarkWorkspacePage, in test/dsh, adds the browser.
func loadPage(whole bool) func(*workspace, string) (string, error) {
	return func(w *workspace, dir string) (string, error) {
		monitor := &activity.Monitor{Dir: dir}
		defer monitor.Close()
		for {
			page, err := monitor.Snapshot(activity.Query{Limit: 100})
			switch {
			case err != nil:
				return "", err
			case whole && page.Partial:
				time.Sleep(time.Millisecond)
			case page.Changes == 0, whole && page.Changes < w.files:
				return "", fmt.Errorf("the page has only %d changes", page.Changes)
			default:
				return "", nil
			}
		}
	}
}
