//go:build realagents

package realagents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type object = map[string]any

// thinking is how long the model takes over each call: longer than the guard's only time window.
const thinking = 2500 * time.Millisecond

// call is one scripted reply. One with no tool ends the turn.
type call struct {
	tool  string
	input object
	// before runs while the model thinks, for what others do meanwhile.
	before func()
}

func (c call) after(meanwhile func()) call {
	c.before = meanwhile
	return c
}

// task is the script for one prompt.
type task struct {
	prompt string
	script []call
	// done is closed when the script has run out.
	done chan struct{}

	mu       sync.Mutex
	requests []string // requests[i] asked for script[i]
}

// request returns the conversation as it was sent to ask for a step, or "".
func (t *task) request(step int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if step < len(t.requests) {
		return t.requests[step]
	}
	return ""
}

// wait returns when the script has run out, or should have.
func (t *task) wait() {
	select {
	case <-t.done:
	case <-time.After(turnDeadline):
	}
}

func (t *task) next(conversation string) (c call, step int) {
	t.mu.Lock()
	step = len(t.requests)
	t.requests = append(t.requests, conversation)
	t.mu.Unlock()
	if step == len(t.script) {
		close(t.done)
	}
	if step < len(t.script) {
		c = t.script[step]
		if c.before != nil {
			c.before()
		}
		time.Sleep(thinking)
	}
	return c, step
}

// model is a scripted model that speaks Anthropic's Messages, OpenAI's Responses and Google's generateContent.
type model struct {
	mu    sync.Mutex
	tasks []*task
}

func (m *model) add(script ...call) *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &task{prompt: fmt.Sprint("Do-task-", len(m.tasks)), script: script, done: make(chan struct{})}
	m.tasks = append(m.tasks, t)
	return t
}

// promptPattern finds a prompt at the start of a message or of a line, and not where a refusal quotes another's as its title.
var promptPattern = regexp.MustCompile(`(?:"(?:text|content)":"(?:\\")?|\\n)Do-task-(\d+)`)

// taskOf finds the last prompt in a conversation, since one that is resumed has several.
func (m *model) taskOf(conversation []byte) *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	var last *task
	for _, match := range promptPattern.FindAllSubmatch(conversation, -1) {
		index, _ := strconv.Atoi(string(match[1]))
		last = m.tasks[index]
	}
	return last
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Tools                     []any
		Messages, Input, Contents json.RawMessage
	}
	_, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	events := map[string]func(call, string) []object{
		"messages": messagesEvents, "responses": responsesEvents, "streamGenerateContent": contentEvents,
	}[cmp.Or(method, path.Base(r.URL.Path))]
	if json.Unmarshal(body, &request) != nil || events == nil {
		http.NotFound(w, r)
		return
	}
	next, id := call{}, "aside"
	conversation := slices.Concat(request.Messages, request.Input, request.Contents)
	if t := m.taskOf(conversation); t != nil && len(request.Tools) > 0 { // the others are for titles
		var step int
		next, step = t.next(string(conversation))
		id = fmt.Sprintf("call_%s_%d", strings.TrimPrefix(t.prompt, "Do-task-"), step)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events(next, id) {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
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
		{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage,
		}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(c call, id string) []object {
	text := []object{{"type": "output_text", "text": "done"}}
	item := object{"type": "message", "role": "assistant", "id": "msg_" + id, "content": text}
	if c.tool != "" {
		item = object{"type": "function_call", "call_id": id, "name": c.tool, "arguments": c.arguments()}
	}
	if namespace, name, found := strings.Cut(c.tool, "."); found {
		item["namespace"], item["name"] = namespace, name
	}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_" + id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_" + id}},
	}
}

func contentEvents(c call, _ string) []object {
	part := object{"text": "done"}
	if c.tool != "" {
		part = object{"functionCall": object{"name": c.tool, "args": c.input}}
	}
	content := object{"role": "model", "parts": []object{part}}
	return []object{{"candidates": []object{{"content": content, "finishReason": "STOP"}}}}
}
