//go:build realagents

package realagents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

type object = map[string]any

// call is one scripted reply. One with no tool ends the turn.
type call struct {
	tool  string
	input object
	// before runs first, to keep the agents in step.
	before func()
}

// model is a scripted model that speaks Anthropic's Messages and OpenAI's Responses.
type model struct {
	script []call

	mu       sync.Mutex
	requests []string // requests[i] asked for script[i]
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct{ Tools []any }
	if json.Unmarshal(body, &request) != nil || !strings.HasSuffix(r.URL.Path, "/messages") && !strings.HasSuffix(r.URL.Path, "/responses") {
		http.NotFound(w, r)
		return
	}
	var next call
	m.mu.Lock()
	step := len(m.requests)
	if len(request.Tools) > 0 { // the others are for titles
		if m.requests = append(m.requests, string(body)); step < len(m.script) {
			next = m.script[step]
		}
	}
	m.mu.Unlock()
	if next.before != nil {
		next.before()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	events := messagesEvents
	if strings.HasSuffix(r.URL.Path, "/responses") {
		events = responsesEvents
	}
	for _, event := range events(next, fmt.Sprint("call_", step)) {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

func (c call) arguments() string {
	data, _ := json.Marshal(c.input)
	return string(data)
}

func messagesEvents(c call, id string) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "done"}, "end_turn"
	if c.tool != "" {
		block, stop = object{"type": "tool_use", "id": id, "name": c.tool, "input": object{}}, "tool_use"
		delta = object{"type": "input_json_delta", "partial_json": c.arguments()}
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(c call, id string) []object {
	item := object{"type": "message", "role": "assistant", "id": "msg_" + id, "content": []object{{"type": "output_text", "text": "done"}}}
	if c.tool != "" {
		item = object{"type": "function_call", "call_id": id, "name": c.tool, "arguments": c.arguments()}
	}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_" + id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_" + id}},
	}
}

// toldAt returns the first request, from this one on, that has all the texts, or -1.
func (m *model) toldAt(from int, texts ...string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
next:
	for i := from; i < len(m.requests); i++ {
		for _, text := range texts {
			if !strings.Contains(m.requests[i], text) {
				continue next
			}
		}
		return i
	}
	return -1
}
