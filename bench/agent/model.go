//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/test/support/scripted"
)

// model is a server for one agent. Unlike the scripted one it neither parses nor keeps requests:
// that costs more than dsh's whole step, and its garbage collector would compete with dsh.
type model struct {
	*httptest.Server
	answer func(number int, body []byte) scripted.Reply

	mu               sync.Mutex // guards all below
	body             []byte
	received         int // bytes
	arrived, replied []time.Time
}

func newModel(answer func(number int, body []byte) scripted.Reply) *model {
	m := &model{answer: answer}
	m.Server = httptest.NewServer(m)
	return m
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.body = slices.Grow(m.body[:0], int(r.ContentLength))[:r.ContentLength]
	if _, err := io.ReadFull(r.Body, m.body); err != nil {
		return // dsh has died, and its runner reports that
	}
	m.received += len(m.body)
	number := len(m.arrived)
	m.arrived = append(m.arrived, time.Now())
	events := stream(m.answer(number, m.body), number, len(m.body)/4)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Content-Length", fmt.Sprint(len(events)))
	m.replied = append(m.replied, time.Now())
	_, _ = io.WriteString(w, events)
}

// step is from the start of a reply to the arrival of the whole next request.
func (m *model) step(number int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.arrived[number+1].Sub(m.replied[number])
}

func (m *model) firstRequest() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.arrived[0]
}

// stream encodes a reply as events of 16 bytes of text each.
func stream(reply scripted.Reply, number, promptTokens int) string {
	type object = map[string]any
	var events strings.Builder
	send := func(event object) {
		text, _ := json.Marshal(event) // it holds only strings and numbers
		fmt.Fprintf(&events, "data: %s\n\n", text)
	}
	delta := func(delta object) { send(object{"choices": []object{{"index": 0, "delta": delta}}}) }
	for piece := range slices.Chunk([]byte(reply.Text), 16) {
		delta(object{"content": string(piece)})
	}
	finish := "stop"
	for i, call := range reply.Calls {
		finish = "tool_calls"
		id := fmt.Sprintf("call_%d_%d", number, i)
		delta(object{"tool_calls": []object{{"index": i, "id": id, "function": object{"name": call.Name}}}})
		arguments, _ := json.Marshal(call.Args)
		for piece := range slices.Chunk(arguments, 16) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string(piece)}}}})
		}
	}
	send(object{
		"choices": []object{{"index": 0, "finish_reason": finish}},
		"usage":   object{"prompt_tokens": promptTokens, "completion_tokens": 20},
	})
	return events.String() + "data: [DONE]\n\n"
}
