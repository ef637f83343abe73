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
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
)

const (
	listedAtFirst  = 100
	maxCompletions = 8
	// batchDelay lets a burst of changes become one answer.
	batchDelay = 25 * time.Millisecond
)

func (s *Server) home(*http.Request) (any, error) {
	return map[string]any{
		"name": filepath.Base(s.launch.Dir), "modes": viewmodel.Modes, "presets": config.Presets(s.launch.Home),
		"models": viewmodel.Models(s.launch, ""),
	}, nil
}

// completeFile lists the directory anew when a mention begins.
func (s *Server) completeFile(r *http.Request) (any, error) {
	s.mu.Lock()
	files, typed := s.files, r.FormValue("q")
	s.mu.Unlock()
	if typed == "" || files == nil {
		files = viewmodel.Files(s.launch.Dir)
		s.mu.Lock()
		s.files = files
		s.mu.Unlock()
	}
	return append([]string{}, viewmodel.Complete(files, typed, maxCompletions)...), nil
}

func (s *Server) listSessions(r *http.Request) (any, error) {
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	sessions, err := s.catalog.Search(r.FormValue("q"), max(limit, listedAtFirst))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, listed := range sessions {
		chat := s.chats[listed.ID]
		if chat == nil {
			continue
		}
		if now, _ := chat.Since(math.MaxInt); now.Ask != nil {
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
	if s.unused == nil || revOf(s.unused) != s.unusedRev {
		s.unused = viewmodel.New(s.launch)
		s.chats[s.unused.ID] = s.unused
		if err := s.unused.Start(); err != nil {
			s.unused.Say(viewmodel.Problem, err.Error())
		}
		s.unusedRev = revOf(s.unused)
	}
	return s.unused.ID, nil
}

func revOf(chat *viewmodel.Conversation) int {
	now, _ := chat.Since(math.MaxInt)
	return now.Rev
}

func (s *Server) inSession(handle func(*viewmodel.Conversation, *http.Request) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		chat, err := s.open(r.PathValue("id"))
		if err != nil {
			return nil, statusError{err, http.StatusNotFound}
		}
		return handle(chat, r)
	}
}

func (s *Server) open(id string) (*viewmodel.Conversation, error) {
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
		chat, err := viewmodel.Open(s.launch, info)
		if err != nil {
			return nil, err
		}
		s.chats[info.ID] = chat
	}
	return s.chats[info.ID], nil
}

// after returns the revision that the page says it has. If it names none, the result is -1, and it gets everything.
func after(r *http.Request) int {
	if version, err := strconv.Atoi(r.FormValue("after")); err == nil {
		return version
	}
	return -1
}

// nextUpdate is a long poll: it waits until the conversation is past the page's revision. Since the page says what it
// has, nothing is lost if an answer or the connection is.
func nextUpdate(chat *viewmodel.Conversation, r *http.Request) (any, error) {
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
			time.Sleep(batchDelay)
		case <-time.After(pollInterval):
		}
	}
}

func steps(chat *viewmodel.Conversation, _ *http.Request) (any, error) {
	return append([]viewmodel.Step{}, chat.Steps()...), nil
}

func request(chat *viewmodel.Conversation, r *http.Request) (any, error) {
	event, _ := strconv.Atoi(r.FormValue("event")) // there is no request at 0
	return chat.Request(event)
}

func export(chat *viewmodel.Conversation, _ *http.Request) (any, error) { return chat.Export() }

func draft(chat *viewmodel.Conversation, _ *http.Request) (any, error) { return chat.Draft() }

func commands(chat *viewmodel.Conversation, _ *http.Request) (any, error) {
	offered, _ := chat.Commands() // if the agent cannot start, sending says why
	return offered, nil
}

func jobOutput(chat *viewmodel.Conversation, r *http.Request) (any, error) {
	return chat.JobOutput(r.FormValue("job"))
}

// actionBody holds the arguments of any action.
type actionBody struct {
	viewmodel.Settings
	viewmodel.Reply
	confirmation
	Ask      string
	Job      string
	Planning bool
	Boundary int
}

func (s *Server) act(chat *viewmodel.Conversation, r *http.Request) (any, error) {
	body, err := readBody[actionBody](r)
	if err != nil {
		return nil, err
	}
	switch action := r.PathValue("action"); action {
	case "send":
		return nil, chat.Enter(body.Text)
	case "draft":
		return nil, chat.SaveDraft(body.Text)
	case "end-job":
		return nil, chat.EndJob(body.Job)
	case "stop":
		return append([]string{}, chat.Stop()...), nil
	case "answer":
		return nil, chat.Answer(body.Ask, body.Reply)
	case "configure":
		return nil, chat.Configure(body.Settings)
	case "plan":
		return nil, chat.SetPlanning(body.Planning)
	case "compact":
		return nil, chat.Compact()
	case "undo":
		return chat.PreviewUndo()
	case "redo":
		return chat.PreviewRedo()
	case "remedy":
		return chat.Confirm(context.WithoutCancel(r.Context()), body.Request, body.Digest)
	case "fork":
		fork, err := chat.Fork(body.Boundary)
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
