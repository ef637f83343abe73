package web

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/team"
)

// crew is the team that is at work, or was last.
type crew struct {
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
	s.crew.mu.Lock()
	defer s.crew.mu.Unlock()
	if s.crew.running != nil {
		return teamReport{Running: true, Agents: s.crew.running.Statuses()}, nil
	}
	return s.crew.result, nil
}

func (s *Server) startTeam(r *http.Request) (any, error) {
	body, err := readBody[struct {
		Tasks         string
		Merge, Commit bool
	}](r)
	if err != nil {
		return nil, err
	}
	c := &s.crew
	c.mu.Lock()
	defer c.mu.Unlock()
	tasks := team.ParseTasks(body.Tasks)
	if c.running != nil {
		return nil, errors.New("a team is at work already")
	} else if len(tasks) == 0 {
		return nil, errors.New("give the team a task on each line")
	}
	launch := s.launch
	launch.Profile, launch.Merge = config.DefaultProfile, launch.Merge || body.Merge // nobody answers a team's questions
	ctx, cancel := context.WithCancel(context.Background())
	started, err := team.Start(ctx, team.Options{Launch: &launch, Tasks: tasks, Commit: body.Commit})
	if err != nil {
		cancel()
		return nil, err
	}
	c.running, c.cancel, c.ended = started, cancel, make(chan struct{})
	go func() {
		defer cancel()
		statuses, err := started.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running, c.result = nil, (teamReport{Agents: statuses})
		if err != nil {
			c.result.Error = err.Error()
		}
		close(c.ended)
	}()
	return nil, nil
}

func (s *Server) stopTeam(*http.Request) (any, error) {
	s.crew.stop()
	return nil, nil
}

// stop interrupts the team, and waits for it.
func (c *crew) stop() {
	c.mu.Lock()
	cancel, ended := c.cancel, c.ended
	c.mu.Unlock()
	if cancel != nil {
		cancel()
		<-ended
	}
}
