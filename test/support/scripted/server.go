// Package scripted is a model server on loopback whose replies come from a script. It speaks chat completions,
// Anthropic's Messages, OpenAI's Responses and Gemini, and refuses the requests that each is documented to refuse.
//
// A test needs Start and Steps, from server.go, and Say and Use, from reply.go. Each protocol has a file of its own.
package scripted

import (
	"encoding/json"
	"errors"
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
	Host   Host

	script Script
	http   *httptest.Server

	mu       sync.Mutex
	requests []*Request
	rejected []string
	account  string // that signatures are bound to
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
	request := &Request{
		Body: body, Header: r.Header, Arrived: time.Now(),
		path: r.URL.Path, host: s.Host, window: s.Window,
	}
	protocol, found := apiAt(r)
	var reply Reply
	switch {
	case s.Host == Ollama && r.URL.Path == "/api/ps":
		reply = s.loadedModels()
	case !found:
		reply = Error(http.StatusNotFound, "Not Found")
	case s.Host != Ollama && protocol.key(r.Header) != Key:
		reply = protocol.wrongKey(protocol.key(r.Header))
	case s.Host != Ollama && s.Window > 0 && request.Tokens() > s.Window:
		reply = protocol.tooLong(request.Tokens(), s.Window)
	default:
		reply = s.answer(protocol, request)
	}
	reply.write(w, r, request)
}

func (s *Server) loadedModels() Reply {
	models := []Args{}
	if requests := s.Requests(); requests != nil {
		models = append(models, Args{"name": requests[0].Model + ":latest", "context_length": s.Window})
	}
	return Reply{Status: http.StatusOK, Raw: mustJSON(Args{"models": models})}
}

// ChangeAccount makes all signatures so far invalid, as a key of another account would.
func (s *Server) ChangeAccount() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account += "another "
}

func (s *Server) answer(protocol api, request *Request) Reply {
	s.mu.Lock()
	request.account = s.account
	s.mu.Unlock()
	if err := s.record(request, protocol.parse(request)); err != nil {
		return protocol.invalid(err.Error())
	}
	return s.script(request)
}

func (s *Server) record(request *Request, invalid error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, isStale := errors.AsType[staleError](invalid)
	unavoidable := isStale && s.account != "" // the client cannot know that ChangeAccount was called
	if invalid != nil && !unavoidable {
		s.rejected = append(s.rejected, invalid.Error())
	}
	if invalid != nil {
		return invalid
	}
	if n := len(s.requests); n > 0 && request.extends(s.requests[n-1]) {
		request.Cached = s.requests[n-1].Tokens()
	}
	request.Number = len(s.requests)
	s.requests = append(s.requests, request)
	return nil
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
