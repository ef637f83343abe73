package web

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/frontend/view"
)

const (
	listedAtFirst  = 100
	maxCompletions = 8
	// gather lets a burst of changes become one answer.
	gather = 25 * time.Millisecond
)

func (s *Server) home(*http.Request) (any, error) {
	return map[string]any{
		"name": filepath.Base(s.launch.Dir), "modes": view.Modes, "presets": config.Presets(s.launch.Home),
		"models": view.Models(s.launch, ""),
	}, nil
}

// completeFile lists the directory anew when a mention begins.
func (s *Server) completeFile(r *http.Request) (any, error) {
	s.mu.Lock()
	files, typed := s.files, r.FormValue("q")
	s.mu.Unlock()
	if typed == "" || files == nil {
		files = view.Files(s.launch.Dir)
		s.mu.Lock()
		s.files = files
		s.mu.Unlock()
	}
	return append([]string{}, view.Complete(files, typed, maxCompletions)...), nil
}

func (s *Server) listSessions(r *http.Request) (any, error) {
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	sessions, err := s.catalog.Search(r.FormValue("q"), max(limit, listedAtFirst))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, listed := range sessions {
		if chat := s.chats[listed.ID]; chat == nil {
			continue
		} else if now, _ := chat.Since(math.MaxInt); now.Ask != nil {
			sessions[i].Status = "asking"
		} else if now.Running || now.Jobs != nil {
			sessions[i].Status = "running"
		}
	}
	return sessions, err
}

// newSession succeeds even if the agent cannot start: the page then shows why, and earlier sessions can be read.
func (s *Server) newSession(*http.Request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fresh == nil || revOf(s.fresh) != s.freshRev {
		s.fresh = view.New(s.launch)
		s.chats[s.fresh.ID] = s.fresh
		if err := s.fresh.Start(); err != nil {
			s.fresh.Say(view.Problem, err.Error())
		}
		s.freshRev = revOf(s.fresh)
	}
	return s.fresh.ID, nil
}

func revOf(chat *view.Conversation) int {
	now, _ := chat.Since(math.MaxInt)
	return now.Rev
}

func (s *Server) inSession(handle func(*view.Conversation, *http.Request) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		chat, err := s.open(r.PathValue("id"))
		if err != nil {
			return nil, statusError{err, http.StatusNotFound}
		}
		return handle(chat, r)
	}
}

func (s *Server) open(id string) (*view.Conversation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if chat := s.chats[id]; chat != nil {
		return chat, nil
	}
	info, err := s.catalog.Store.Find(id)
	if err = cmp.Or(err, info.Err); err != nil {
		return nil, err
	}
	if s.chats[info.ID] == nil {
		chat, err := view.Open(s.launch, info)
		if err != nil {
			return nil, err
		}
		s.chats[info.ID] = chat
	}
	return s.chats[info.ID], nil
}

// after is the version that the page has. With none, it gets everything at once.
func after(r *http.Request) int {
	if version, err := strconv.Atoi(r.FormValue("after")); err == nil {
		return version
	}
	return -1
}

// news waits until there is something that the page has not seen. Since the page
// says what it has, a lost answer or connection loses nothing.
func news(chat *view.Conversation, r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	for {
		if err := chat.Refresh(); err != nil {
			return nil, err
		}
		update, changed := chat.Since(after(r))
		if update.Rev != after(r) || ctx.Err() != nil {
			return update, nil
		}
		select {
		case <-changed:
			time.Sleep(gather)
		case <-time.After(lookEvery):
		}
	}
}

func steps(chat *view.Conversation, _ *http.Request) (any, error) {
	return append([]view.Step{}, chat.Steps()...), nil
}

func request(chat *view.Conversation, r *http.Request) (any, error) {
	event, _ := strconv.Atoi(r.FormValue("event")) // there is no request at 0
	return chat.Request(event)
}

func export(chat *view.Conversation, _ *http.Request) (any, error) { return chat.Export() }

func draft(chat *view.Conversation, _ *http.Request) (any, error) { return chat.Draft() }

func commands(chat *view.Conversation, _ *http.Request) (any, error) {
	offered, _ := chat.Commands() // if the agent cannot start, sending says why
	return offered, nil
}

func jobOutput(chat *view.Conversation, r *http.Request) (any, error) {
	return chat.JobOutput(r.FormValue("job"))
}

// order holds the arguments of any action.
type order struct {
	view.Settings
	view.Reply
	consent
	Ask      string
	Job      string
	Planning bool
	Boundary int
}

func (s *Server) act(chat *view.Conversation, r *http.Request) (any, error) {
	o, err := readBody[order](r)
	if err != nil {
		return nil, err
	}
	switch action := r.PathValue("action"); action {
	case "send":
		return nil, chat.Enter(o.Text)
	case "draft":
		return nil, chat.SaveDraft(o.Text)
	case "end-job":
		return nil, chat.EndJob(o.Job)
	case "stop":
		return append([]string{}, chat.Stop()...), nil
	case "answer":
		return nil, chat.Answer(o.Ask, o.Reply)
	case "configure":
		return nil, chat.Configure(o.Settings)
	case "plan":
		return nil, chat.SetPlanning(o.Planning)
	case "compact":
		return nil, chat.Compact()
	case "undo":
		return chat.PreviewUndo()
	case "redo":
		return chat.PreviewRedo()
	case "remedy":
		return chat.Confirm(context.WithoutCancel(r.Context()), o.Request, o.Digest)
	case "fork":
		fork, err := chat.Fork(o.Boundary)
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.chats[fork.ID] = cmp.Or(s.chats[fork.ID], fork)
		return fork.ID, nil
	default:
		return nil, statusError{fmt.Errorf("unknown action %q", action), http.StatusNotFound}
	}
}
