package adapters

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

// sample is a payload, the event that it stands for, and the reply when the guard blocks with "NO" or tells "NEWS".
// The payloads have the shapes that the programs sent, less fields that nothing reads. Cursor's follow its manual.
type sample struct{ command, payload, event, reply string }

const (
	inR     = `"session_id": "s", "cwd": "/r", `
	copilot = `"sessionId": "s", "timestamp": 1798902203153, "cwd": "/r"`
	cursor  = `"conversation_id": "s", "cursor_version": "3.6", "workspace_roots": ["/r"], `
	plugin  = `"session": "s", "dir": "/r", `
	denied  = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"NO"}}`
	goOn    = `{"decision":"block","reason":"NEWS"}`
)

func context(eventName string) string {
	return `{"hookSpecificOutput":{"additionalContext":"NEWS","hookEventName":"` + eventName + `"}}`
}

var samples = []sample{
	{"claude", inR + `"hook_event_name": "SessionStart", "source": "resume"`, `"kind": "start"`, ""},
	{"claude", inR + `"hook_event_name": "UserPromptSubmit", "prompt": "Fix it"`,
		`"kind": "prompt", "prompt": "Fix it"`, context("UserPromptSubmit")},
	{"claude", inR + `"hook_event_name": "SubagentStart", "agent_id": "a", "agent_type": "Explore"`,
		`"kind": "start", "subagent": "a"`, ""},
	{"claude", inR + `"hook_event_name": "PreToolUse", "agent_id": "a", "tool_name": "Write", "tool_use_id": "1",
		"tool_input": {"file_path": "/r/f", "content": ""}`,
		`"kind": "before", "subagent": "a", "calls": [{"id": "1", "writes": [{"path": "/r/f"}]}]`, denied},
	{"claude", inR + `"hook_event_name": "PreToolUse", "tool_name": "mcp__db__query",
		"tool_input": {"command": ["x"], "path": "f"}`,
		`"kind": "before", "calls": [{}]`, denied},
	{"claude", inR + `"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": "1",
		"tool_input": {"command": "cat f"}, "tool_response": {"stdout": "not yet cut"}`,
		`"kind": "after", "calls": [{"id": "1", "command": "cat f"}]`, ""},
	{"claude", inR + `"hook_event_name": "PostToolBatch", "tool_calls": [
		{"tool_name": "Read", "tool_input": {"file_path": "/r/f"}, "tool_use_id": "1", "tool_response": "1\tone"},
		{"tool_name": "Edit", "tool_input": {"file_path": "/r/f", "old_string": "one", "new_string": "1"}, "tool_use_id": "2"},
		{"tool_name": "Agent", "tool_use_id": "3", "tool_response": [{"type": "text", "text": "done"}]}]`,
		`"kind": "after", "calls": [{"id": "1", "reads": ["/r/f"], "output": "1\tone"},
		{"id": "2", "writes": [{"path": "/r/f", "edit": true, "quotes": ["one"]}]}, {"id": "3", "output": "done\n"}]`,
		context("PostToolBatch")},
	{"claude", inR + `"hook_event_name": "Stop", "stop_hook_active": false`, `"kind": "stop"`, goOn},
	{"claude", inR + `"hook_event_name": "Stop", "stop_hook_active": true`, `"kind": "stop"`, ""},
	{"claude", inR + `"hook_event_name": "SubagentStop", "agent_id": "a"`, `"kind": "end", "subagent": "a"`, ""},
	{"claude", inR + `"hook_event_name": "Notification"`, "", ""},
	{"claude", cursor + inR + `"hook_event_name": "PreToolUse"`, "", ""},
	{"claude", inR + `"timestamp": "2027-01-02T15:03:23.153Z", "hook_event_name": "PreToolUse"`, "", ""},

	{"codex", inR + `"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "tool_use_id": "1",
		"tool_input": {"command": "*** Begin Patch\n*** Update File: f\n@@\n-one\n+1\n*** End Patch"}`,
		`"kind": "before", "calls": [{"id": "1", "writes": [{"path": "f", "edit": true, "quotes": ["one\n"]}]}]`, denied},
	{"codex", inR + `"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": "1", "agent_id": "a",
		"tool_input": {"command": "cat f"}, "tool_response": "one\n"`,
		`"kind": "after", "subagent": "a", "calls": [{"id": "1", "command": "cat f", "output": "one\n"}]`,
		context("PostToolUse")},
	{"codex", inR + `"hook_event_name": "PostToolUse", "tool_name": "apply_patch", "tool_use_id": "2", "parent_tool_use_id": "1",
		"tool_input": {"command": "*** Begin Patch\n*** Add File: g\n+g\n*** End Patch"}`,
		`"kind": "after", "calls": [{"id": "2", "writes": [{"path": "g", "content": "g\n"}]}, {"id": "1"}]`,
		context("PostToolUse")},
	{"codex", inR + `"hook_event_name": "SessionEnd"`, `"kind": "end"`, ""},

	{"gemini", inR + `"hook_event_name": "SessionStart", "transcript_path": "/chats/session-1.jsonl"`,
		`"kind": "start", "session": "session-1.jsonl"`, ""},
	{"gemini", inR + `"hook_event_name": "BeforeAgent", "prompt": "Fix it"`,
		`"kind": "prompt", "prompt": "Fix it"`, context("BeforeAgent")},
	{"gemini", inR + `"hook_event_name": "BeforeTool", "tool_name": "run_shell_command",
		"tool_input": {"command": "make", "dir_path": "sub"}`,
		`"kind": "before", "calls": [{"command": "make", "dir": "sub"}]`, `{"decision":"block","reason":"NO"}`},
	{"gemini", inR + `"hook_event_name": "AfterTool", "tool_name": "read_file", "tool_input": {"file_path": "f"},
		"tool_response": {"llmContent": "one\n", "returnDisplay": ""}`,
		`"kind": "after", "calls": [{"reads": ["f"], "output": "one\n"}]`, context("AfterTool")},
	{"gemini", inR + `"hook_event_name": "AfterTool", "tool_response": {"llmContent": "not sent", "error": {"message": "sent"}}`,
		`"kind": "after", "calls": [{"output": "sent"}]`, `{"decision":"block","reason":"sent\n\nNEWS"}`},
	{"gemini", inR + `"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_input": {"command": "cat big"},
		"tool_response": {"llmContent": "` + strings.Repeat("x", 40_001) + `"}`,
		`"kind": "after", "calls": [{"command": "cat big"}]`, context("AfterTool")},
	{"gemini", inR + `"hook_event_name": "AfterAgent", "prompt": "Fix it", "stop_hook_active": true`, `"kind": "stop"`, ""},

	{"copilot userPromptSubmitted", `"sessionId": "a", "cwd": "/r", "prompt": "Look", "agentId": "a", "parentAgentId": "s"`,
		`"kind": "prompt", "subagent": "a", "prompt": "Look"`, ""},
	{"copilot preToolUse", copilot + `, "toolName": "create", "toolArgs": {"path": "/r/f", "file_text": "g\n"}`,
		`"kind": "before", "calls": [{"writes": [{"path": "/r/f", "content": "g\n"}]}]`,
		`{"permissionDecision":"deny","permissionDecisionReason":"NO"}`},
	{"copilot postToolUse", copilot + `, "toolName": "view", "toolArgs": "{\"path\": \"/r/f\"}",
		"toolResult": {"resultType": "success", "textResultForLlm": "one\n"}`,
		`"kind": "after", "calls": [{"reads": ["/r/f"], "output": "one\n"}]`, `{"additionalContext":"NEWS"}`},
	{"copilot postToolUseFailure", copilot + `, "toolName": "apply_patch", "toolArgs": "*** Delete File: f", "error": "No"`,
		`"kind": "after", "calls": [{"writes": [{"path": "f", "delete": true}]}]`, `{"additionalContext":"NEWS"}`},
	{"copilot agentStop", copilot, `"kind": "stop"`, goOn},
	{"copilot subagentStop", copilot + `, "agentId": "a", "parentAgentId": "s"`, `"kind": "end", "subagent": "a"`, ""},
	{"copilot subagentStop", copilot, "", ""},
	{"copilot preToolUse", inR + `"hook_event_name": "PreToolUse"`, "", ""},

	{"cursor-agent", cursor + `"hook_event_name": "preToolUse", "tool_name": "Delete", "tool_input": {"file_path": "/r/f"}`,
		`"kind": "before", "calls": [{"writes": [{"path": "/r/f", "delete": true}]}]`,
		`{"agent_message":"NO","permission":"deny","user_message":"NO"}`},
	{"cursor-agent", cursor + `"hook_event_name": "postToolUse", "tool_name": "Shell", "tool_use_id": "1", "cwd": "",
		"tool_input": {"command": "make"}, "tool_output": "{\"exitCode\":0}"`,
		`"kind": "after", "calls": [{"id": "1", "command": "make"}]`, `{"additional_context":"NEWS"}`},
	{"cursor-agent", cursor + `"hook_event_name": "stop", "status": "completed", "loop_count": 0`,
		`"kind": "stop"`, `{"followup_message":"NEWS"}`},
	{"cursor-agent", cursor + `"hook_event_name": "stop", "status": "completed", "loop_count": 1`, `"kind": "stop"`, ""},
	{"cursor-agent", cursor + `"hook_event_name": "stop", "status": "aborted"`, `"kind": "stop"`, ""},
	{"cursor-agent", `"conversation_id": "s", "workspace_roots": [], "hook_event_name": "sessionStart"`, "", ""},

	{"opencode", plugin + `"kind": "before", "uses": [{"id": "1", "tool": "edit",
		"input": {"filePath": "f", "oldString": "", "newString": "all\n"}}]`,
		`"kind": "before", "calls": [{"id": "1", "writes": [{"path": "f", "content": "all\n"}]}]`, `{"block":"NO"}`},
	{"opencode", plugin + `"subagent": "a", "kind": "after", "uses": [
		{"id": "1", "tool": "shell", "input": {"command": "ls", "workdir": "sub"}, "output": "f\n"},
		{"id": "2", "tool": "edit", "input": {"path": "f", "oldString": "one", "newString": "1"}, "output": {"error": {}}}]`,
		`"kind": "after", "subagent": "a", "calls": [{"id": "1", "command": "ls", "dir": "sub", "output": "f\n"},
		{"id": "2", "writes": [{"path": "f", "edit": true, "quotes": ["one"]}]}]`, `{"tell":"NEWS"}`},
	{"pi", plugin + `"kind": "after", "mute": true, "uses": [{"id": "1", "tool": "edit",
		"input": {"path": "@f", "edits": [{"oldText": "one", "newText": "1"}, {"oldText": "two", "newText": "2"}]}}]`,
		`"kind": "after", "calls": [{"id": "1", "writes": [{"path": "f", "edit": true, "quotes": ["one", "two"]}]}]`, ""},
}

// scratch is a Hook with a cache of its own, and a clock that stands still.
func scratch(t testing.TB, report func(hook.Event) (hook.Answer, error)) (h Hook, stdout, stderr *bytes.Buffer) {
	cache := t.TempDir()
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, cache)
	}
	stdout, stderr = new(bytes.Buffer), new(bytes.Buffer)
	never := func(time.Duration) <-chan time.Time { return nil }
	return Hook{Report: report, After: never, Stdout: stdout, Stderr: stderr}, stdout, stderr
}

func TestAdapters(t *testing.T) {
	for _, s := range samples {
		for _, start := range []string{"{", "\ufeff\r\n{"} {
			agent, eventName, _ := strings.Cut(s.command, " ")
			var got, want hook.Event
			h, stdout, stderr := scratch(t, func(event hook.Event) (hook.Answer, error) {
				got = event
				return hook.Answer{Block: "NO", Tell: "NEWS"}, nil
			})
			h.Run(agent, eventName, []byte(start+s.payload+"}"))
			if s.event != "" {
				want = hook.Event{Agent: agent, Session: "s", Dir: "/r", Mute: !strings.Contains(s.reply, "NEWS")}
				if err := json.Unmarshal([]byte("{"+s.event+"}"), &want); err != nil {
					t.Fatal(err)
				}
				want.Early = want.Kind == hook.After && (agent == "codex" || agent == "copilot" || agent == "gemini")
			}
			if !reflect.DeepEqual(got, want) || strings.TrimSpace(stdout.String()) != s.reply || stderr.Len() > 0 {
				t.Errorf("%s: %.300s\n got %.300v %s%s\nwant %+v %s", s.command, s.payload, got, stdout, stderr, want, s.reply)
			}
		}
	}
}

// Any reply to a call that may run could be taken for the user's permission.
func TestNothingToSayPrintsNothing(t *testing.T) {
	h, stdout, _ := scratch(t, func(hook.Event) (hook.Answer, error) { return hook.Answer{}, nil })
	for _, s := range samples {
		agent, eventName, _ := strings.Cut(s.command, " ")
		h.Run(agent, eventName, []byte("{"+s.payload+"}"))
	}
	if stdout.Len() > 0 {
		t.Error(stdout)
	}
}

func TestClaudesSubagentHasItsTask(t *testing.T) {
	dir := t.TempDir()
	_ = os.MkdirAll(filepath.Join(dir, "s", "subagents"), 0o755)
	_ = os.WriteFile(filepath.Join(dir, "s", "subagents", "agent-a.meta.json"), []byte(`{"description": "Find the leak"}`), 0o644)
	transcript, _ := json.Marshal(filepath.Join(dir, "s.jsonl"))
	payload := `{` + inR + `"hook_event_name": "PreToolUse", "agent_id": "a", "transcript_path": ` + string(transcript) + `}`
	x, err := read("claude", "", []byte(payload))
	if err != nil || x.event.Prompt != "Find the leak" {
		t.Errorf("%+v, %v", x.event, err)
	}
}

func TestPatch(t *testing.T) {
	const patch = "*** Begin Patch\n*** Add File: new one\n+a\n+\n+*** Delete File: text\n*** Delete File: old\n" +
		"*** Update File: f\n@@ func f\n one\n\n-two\n+2\n *** Add File: context\n@@\n+added\n@@\n-last\n*** End of File\n" +
		"*** Update File: g\n*** Move to: h\n-x\n+y\n*** End Patch\n\n"
	want := []hook.Write{
		{Path: "new one", Content: "a\n\n*** Delete File: text\n"},
		{Path: "old", Delete: true},
		{Path: "f", Edit: true, Quotes: []string{"one\n\ntwo\n*** Add File: context\n", "last\n"}},
		{Path: "g", Delete: true, MovesTo: "h"},
		{Path: "h", Edit: true, Quotes: []string{"x\n"}},
	}
	for _, text := range []string{patch, strings.ReplaceAll(patch, "\n", "\r\n"), "<<'END'\n" + patch + "END\n"} {
		if got := parsePatch(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives\n%+v", text, got)
		}
	}
}
