package web

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/team"
)

// teamRun is the team that is at work, or that was last.
type teamRun struct {
	mu      sync.Mutex
	running *team.Team // nil once it has ended
	cancel  context.CancelFunc
	ended   chan struct{}
	result  teamReport
}

type teamReport struct {
	Running bool          `json:"running"`
	Agents  []team.Status `json:"agents,omitempty"`
	Error   string        `json:"error,omitzero"`
}

func (s *Server) teamStatus(*http.Request) (any, error) {
	s.team.mu.Lock()
	defer s.team.mu.Unlock()
	if s.team.running != nil {
		return teamReport{Running: true, Agents: s.team.running.Statuses()}, nil
	}
	return s.team.result, nil
}

func (s *Server) startTeam(r *http.Request) (any, error) {
	body, err := readBody[struct {
		Tasks         string
		Merge, Commit bool
	}](r)
	if err != nil {
		return nil, err
	}
	run := &s.team
	run.mu.Lock()
	defer run.mu.Unlock()
	tasks := team.ParseTasks(body.Tasks)
	if run.running != nil {
		return nil, errors.New("a team is at work already")
	} else if len(tasks) == 0 {
		return nil, errors.New("give the team a task on each line")
	}
	launch := s.launch
	launch.Profile = config.DefaultProfile // and not the page's, since nobody answers a team's questions
	launch.Merge = launch.Merge || body.Merge
	ctx, cancel := context.WithCancel(context.Background())
	started, err := team.Start(ctx, team.Options{Launch: &launch, Tasks: tasks, Commit: body.Commit})
	if err != nil {
		cancel()
		return nil, err
	}
	run.running, run.cancel, run.ended = started, cancel, make(chan struct{})
	go func() {
		defer cancel()
		statuses, err := started.Wait()
		run.mu.Lock()
		defer run.mu.Unlock()
		run.running, run.result = nil, teamReport{Agents: statuses}
		if err != nil {
			run.result.Error = err.Error()
		}
		close(run.ended)
	}()
	return nil, nil
}

func (s *Server) stopTeam(*http.Request) (any, error) {
	s.team.stop()
	return nil, nil
}

// stop interrupts the team, and waits for it.
func (run *teamRun) stop() {
	run.mu.Lock()
	cancel, ended := run.cancel, run.ended
	run.mu.Unlock()
	if cancel != nil {
		cancel()
		<-ended
	}
}
