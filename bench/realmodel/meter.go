package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// outcome counts tokens as the server does.
type outcome struct{ tasks, passed, steps, sent, cached, received int }

func (o *outcome) add(p outcome) {
	o.tasks += p.tasks
	o.passed += p.passed
	o.steps += p.steps
	o.sent += p.sent
	o.cached += p.cached
	o.received += p.received
}

func (o outcome) row(name string) string {
	return fmt.Sprintf("| %s | %d of %d | %d | %d | %d | %d |",
		name, o.passed, o.tasks, o.steps, o.sent, o.cached, o.received)
}

// client uses each connection once, since llama.cpp closes an idle one without notice.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// meter stands between an agent and the server, so that all agents are counted, and stopped, in one way.
type meter struct {
	limit int // of steps

	mu sync.Mutex // the server takes one request at a time anyway
	outcome
	lastRequest []byte
}

func (m *meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastRequest, _ = io.ReadAll(r.Body) // if it is cut short, the server refuses it
	if m.steps == m.limit {
		http.Error(w, `{"error": {"message": "the task has used all its steps"}}`, http.StatusBadRequest)
		return
	}
	m.steps++
	response, err := client.Post(serverURL+r.URL.Path, "application/json", bytes.NewReader(m.lastRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	stream, _ := io.ReadAll(response.Body) // the agent sees that it was cut
	m.count(stream)
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(stream)
}

// count reads the timings that llama.cpp adds to a stream's last event.
func (m *meter) count(stream []byte) {
	var event struct {
		Timings struct {
			Cached    int `json:"cache_n"`
			Read      int `json:"prompt_n"`
			Predicted int `json:"predicted_n"`
		}
	}
	for line := range bytes.Lines(stream) {
		_ = json.Unmarshal(bytes.TrimPrefix(line, []byte("data:")), &event) // not every line is an event
	}
	t := event.Timings
	m.add(outcome{sent: t.Cached + t.Read, cached: t.Cached, received: t.Predicted})
}
