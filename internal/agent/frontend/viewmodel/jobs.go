package viewmodel

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
)

// Job is a command that runs in the background, also between turns and after a stop.
type Job struct {
	ID      string `json:"id"`
	Command string `json:"command"`
}

// followProcesses keeps the running jobs, and the output of running calls, up to date until stop is called.
func (c *Conversation) followProcesses(session *app.Session) (stop func()) {
	var inOrder sync.Mutex // without it, an older list of jobs could replace a newer one
	stopped := false
	stopJobs := session.WatchJobs(func() {
		inOrder.Lock()
		defer inOrder.Unlock()
		if stopped {
			return
		}
		var running []Job
		for _, job := range session.Jobs() {
			if job.Status == shell.Running {
				running = append(running, Job{job.ID, job.Command})
			}
		}
		c.change(func() { c.jobs = running })
	})
	stopOutput := session.Tools.Live.Add(func(callID, tail string) {
		c.change(func() {
			if call := c.thread.call(callID); call != nil && call.State == Running {
				call.Output = tail
			}
		})
	})
	return func() {
		stopJobs()
		stopOutput()
		inOrder.Lock()
		defer inOrder.Unlock()
		stopped = true
		c.change(func() {
			for _, job := range c.jobs {
				c.thread.Say(Info, job.ended())
			}
			c.jobs = nil
		})
	}
}

func (j Job) ended() string { return fmt.Sprintf("Ended job %s: %s", j.ID, j.Command) }

func (c *Conversation) job(id string) (*app.Session, shell.Job, error) {
	c.control.Lock()
	session := c.session
	c.control.Unlock()
	if session != nil {
		jobs := session.Jobs()
		if at := slices.IndexFunc(jobs, func(j shell.Job) bool { return j.ID == id }); at >= 0 {
			return session, jobs[at], nil
		}
	}
	return nil, shell.Job{}, errors.New("there is no such job")
}

// JobOutput returns the end of what a job has printed.
func (c *Conversation) JobOutput(id string) (string, error) {
	_, job, err := c.job(id)
	return job.Tail, err
}

// EndJob ends a job and all that it has started, which can take a few seconds.
func (c *Conversation) EndJob(id string) error {
	session, job, err := c.job(id)
	if err != nil {
		return err
	}
	if err := session.StopJob(id); err != nil {
		return err
	}
	c.Say(Info, Job{id, job.Command}.ended())
	return nil
}
