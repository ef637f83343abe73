package acp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/sessionlog"
)

// follower returns a function that adds an event to a thread, and gives what an editor is then sent.
func follower() func(eventType, data string) string {
	var thread viewmodel.Thread
	sent := map[int]viewmodel.Item{}
	return func(eventType, data string) string {
		thread.Apply(sessionlog.Event{Type: eventType, Data: []byte(data)})
		thread.Flush()
		var updates []sdk.SessionUpdate
		for _, item := range thread.Items {
			updates, sent[item.Index] = append(updates, translate(sent[item.Index], item, "/", false)...), item
		}
		text, _ := json.Marshal(updates)
		return string(text)
	}
}

func TestWithdrawnTextIsMarkedOff(t *testing.T) {
	add := follower()
	add(sessionlog.AssistantChunk, `{"chunk":{"type":"text-delta","text":"half a sen"}}`)
	if got := add(sessionlog.Retry, `{}`); !strings.Contains(got, "broke off") {
		t.Error(got)
	}
}

func TestCallIsPendingWhileItAwaitsApproval(t *testing.T) {
	add := follower()
	add(sessionlog.AssistantMessage, `{"message":{"content":[{"type":"tool-call","id":"c","name":"bash","arguments":"{}"}]}}`)
	for _, step := range [][3]string{
		{sessionlog.ToolCall, `{"callId":"c"}`, "in_progress"},
		{sessionlog.ApprovalAsked, `{"callId":"c"}`, "pending"},
		{sessionlog.ApprovalDecided, `{"outcome":"allowed-once"}`, "in_progress"},
	} {
		if got := add(step[0], step[1]); !strings.Contains(got, step[2]) || strings.Contains(got, "content") {
			t.Errorf("after %s: %s", step[0], got)
		}
	}
}

func TestBlobIsMentionedAndLeftOut(t *testing.T) {
	blob := sdk.ResourceBlock(sdk.EmbeddedResourceResource{BlobResourceContents: &sdk.BlobResourceContents{Uri: "file:///a.pdf", Blob: "QUJD"}})
	if text, err := messageOf([]sdk.ContentBlock{sdk.TextBlock("see"), blob}); !strings.HasPrefix(text, "see @/a.pdf") || strings.Contains(text, "QUJD") {
		t.Error(text, err)
	}
}

func TestOnlyTheTaskListBecomesThePlan(t *testing.T) {
	for name, want := range map[string]bool{"todo_write": true, "mcp__tracker__add": false} {
		add := follower()
		add(sessionlog.AssistantMessage, `{"message":{"content":[{"type":"tool-call","id":"c","name":"`+name+`",`+
			`"arguments":"{\"todos\":[{\"content\":\"x\"}]}"}]}}`)
		if got := add(sessionlog.ToolResult, `{"message":{"source":{"callId":"c"}}}`); strings.Contains(got, `"entries"`) != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
