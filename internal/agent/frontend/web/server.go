// Package web is dsh in a browser: a page that is built into the program, and the API under it. Start with
// Server.routes, which lists the API, and auth.go, which says who may use it. The page's source is in ui/, and `npm run
// build` there makes dist/.
package web

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/guard/activity"
)

//go:embed dist
var bundle embed.FS

const (
	// maxBody leaves room for the longest message, escaped.
	maxBody = 2 * viewmodel.MaxMessage
	// maxWait is how long a long poll is held when nothing changes.
	maxWait = 20 * time.Second
	// pollInterval is how often a long poll checks for what other processes have written.
	pollInterval = 300 * time.Millisecond
)

// Server serves one directory's sessions to one user.
type Server struct {
	launch   app.Launch
	listener net.Listener
	auth     authenticator
	catalog  *viewmodel.Catalog
	monitor  *activity.Monitor
	team     teamRun

	mu    sync.Mutex
	chats map[string]*viewmodel.Conversation // by id
	files []string                           // for completion
	// unused is the latest new session. While it is still at unusedRev, asking for a new session returns it again.
	unused    *viewmodel.Conversation
	unusedRev int
}

// Listen takes a port on loopback; 0 is any free one.
func Listen(launch app.Launch, port int) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("%w: choose another with --port", err)
	}
	return &Server{
		launch:   launch,
		listener: listener,
		auth:     authenticator{token: rand.Text(), tickets: map[string]func(){}},
		catalog:  &viewmodel.Catalog{Store: app.Store(launch.Home), Dir: launch.Dir, Subagents: true},
		monitor:  viewmodel.NewMonitor(launch.Dir),
		chats:    map[string]*viewmodel.Conversation{},
	}, nil
}

// Link returns an address that opens the page once, after which used is called.
func (s *Server) Link(used func()) string {
	return fmt.Sprintf("http://%s/#ticket=%s", s.listener.Addr(), s.auth.issue(used))
}

// Serve runs until ctx ends, and then stops the agents and closes their logs.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	err := server.Serve(s.listener)
	if ctx.Err() != nil {
		err = nil
	}
	s.monitor.Close()
	s.team.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, chat := range s.chats {
		err = errors.Join(err, chat.Close())
	}
	return err
}

func (s *Server) routes() http.Handler {
	api := http.NewServeMux()
	for pattern, handler := range map[string]endpoint{
		"GET /api/home":                    s.home,
		"GET /api/files":                   s.completeFile,
		"GET /api/sessions":                s.listSessions,
		"POST /api/sessions":               s.newSession,
		"GET /api/sessions/{id}":           s.inSession(nextUpdate),
		"GET /api/sessions/{id}/steps":     s.inSession(steps),
		"GET /api/sessions/{id}/request":   s.inSession(request),
		"GET /api/sessions/{id}/export":    s.inSession(export),
		"GET /api/sessions/{id}/commands":  s.inSession(commands),
		"GET /api/sessions/{id}/draft":     s.inSession(draft),
		"GET /api/sessions/{id}/job":       s.inSession(jobOutput),
		"POST /api/sessions/{id}/{action}": s.inSession(s.act),
		"GET /api/workspace":               s.nextOverview,
		"GET /api/workspace/change":        s.change,
		"POST /api/workspace/preview":      s.preview,
		"POST /api/workspace/remedy":       s.remedy,
		"GET /api/team":                    s.teamStatus,
		"POST /api/team":                   s.startTeam,
		"POST /api/team/stop":              s.stopTeam,
	} {
		api.Handle(pattern, handler)
	}
	page, _ := fs.Sub(bundle, "dist") // embedded
	return s.auth.protect(api, http.FileServerFS(page))
}

// endpoint answers with a value as JSON, or with {"error": why}.
type endpoint func(*http.Request) (any, error)

// statusError is an error with its own HTTP status. Any other error is sent as 409: the request was sound, but could
// not be carried out.
type statusError struct {
	error
	status int
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	value, err := e(r)
	if own, ok := errors.AsType[statusError](err); ok {
		writeError(w, own.status, err.Error())
	} else if err != nil {
		writeError(w, http.StatusConflict, err.Error())
	} else {
		writeJSON(w, http.StatusOK, value)
	}
}

func writeError(w http.ResponseWriter, status int, why string) {
	writeJSON(w, status, map[string]string{"error": why})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // this fails only if the page has gone
}

func readBody[T any](r *http.Request) (body T, _ error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err := fmt.Errorf("the request is over %d MiB", maxBody>>20)
		return body, statusError{err, http.StatusRequestEntityTooLarge}
	} else if err != nil {
		return body, statusError{fmt.Errorf("malformed request: %w", err), http.StatusBadRequest}
	}
	return body, nil
}
