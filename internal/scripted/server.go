// Package scripted is a chat completions server on loopback whose replies come
// from a script. It refuses the requests that DeepSeek's API is documented to refuse.
package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Key is the only API key that the server accepts.
const Key = "sk-scripted-0123456789abcdef"

// Script answers one request. It may be called from several goroutines.
type Script func(*Request) Reply

// Server is a running script.
type Server struct {
	URL string
	// Window, if set, is the most tokens that a request may have, at four bytes a token.
	Window int

	script Script
	http   *httptest.Server

	mu       sync.Mutex
	requests []*Request
	rejected []string
}

// New starts a server. Close it when done.
func New(script Script) *Server {
	s := &Server{script: script}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	return s
}

// Start is New for a test, which fails if any request was invalid.
func Start(t testing.TB, script Script) *Server {
	s := New(script)
	t.Cleanup(func() {
		s.Close()
		for _, reason := range s.Rejected() {
			t.Errorf("the model server rejected a request: %s", reason)
		}
	})
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Requests returns the valid requests so far.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Rejected says what was wrong with each invalid request.
func (s *Server) Rejected() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejected)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, max(r.ContentLength, 0))
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return // the client died while sending
	}
	request := &Request{Body: body, Header: r.Header, Arrived: time.Now()}
	switch {
	case r.Method != http.MethodPost || r.URL.Path != "/chat/completions" && r.URL.Path != "/v1/chat/completions":
		Error(http.StatusNotFound, "Not Found").write(w, r, request)
	case r.Header.Get("Authorization") != "Bearer "+Key:
		Error(http.StatusUnauthorized, "Authentication failed for "+r.Header.Get("Authorization")).write(w, r, request)
	case s.Window > 0 && len(body)/4 > s.Window:
		Error(http.StatusBadRequest, fmt.Sprintf("This model's maximum context length is %d tokens", s.Window)).write(w, r, request)
	default:
		s.answer(request).write(w, r, request)
	}
}

func (s *Server) answer(request *Request) Reply {
	err := request.parse()
	s.mu.Lock()
	if err != nil {
		s.rejected = append(s.rejected, err.Error())
	} else {
		request.Number = len(s.requests)
		s.requests = append(s.requests, request)
	}
	s.mu.Unlock()
	if err != nil {
		return Error(http.StatusBadRequest, err.Error())
	}
	return s.script(request)
}

// Steps answers the nth request with the nth reply, and any after the last with an error.
func Steps(replies ...Reply) Script {
	return func(r *Request) Reply {
		if r.Number >= len(replies) {
			return Error(http.StatusBadRequest, "the script has ended")
		}
		return replies[r.Number]
	}
}

func mustJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Agents answers several agents at once. Each is known by the latest of these tasks that starts a
// user message of its request, and gets that task's replies in order, and then a final answer.
func Agents(scripts map[string][]Reply) Script {
	return func(r *Request) Reply {
		step := 0
		for _, m := range slices.Backward(r.Messages) {
			if m.Role == "assistant" {
				step++
			}
			for task, replies := range scripts {
				if m.Role != "user" || !strings.HasPrefix(*m.Content, task) {
					continue
				} else if step < len(replies) {
					return replies[step]
				}
				return Say("finished " + task)
			}
		}
		return Error(http.StatusBadRequest, "no script has that task")
	}
}
