package shell

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

const defaultWaitMs = 30_000

type job struct {
	*process
	id, label string
	command   string
	mode      sandbox.Mode
	started   time.Time
	killed    bool
	reported  bool // the model knows that it has ended
}

// JobStatus is a job as the model sees it.
type JobStatus struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Label  string `json:"label"`
}

func (s JobStatus) String() string { return fmt.Sprintf("%s %s: %s", s.ID, s.Status, s.Label) }

// Job is a job as a person sees it.
type Job struct {
	JobStatus
	Command string    `json:"command"`
	Started time.Time `json:"started"`
	// Tail is the end of its output, whatever the model has read of that.
	Tail string `json:"tail"`
}

// Running is the Status of a job that has not ended. The others are completed, failed and killed.
const Running = "running"

// status needs the caller to hold the lock.
func (j *job) status() JobStatus {
	status := "failed"
	switch {
	case !j.ended():
		status = Running
	case j.killed:
		status = "killed"
	case j.cmd.ProcessState.Success():
		status = "completed"
	}
	return JobStatus{j.id, status, j.label}
}

// statusForModel is status, and notes whether the model now knows of the job's end.
func (j *job) statusForModel() JobStatus {
	status := j.status()
	j.reported = status.Status != Running
	return status
}

type outputArgs struct {
	JobID     string `json:"job_id"`
	Wait      bool   `json:"wait,omitempty" jsonschema:"First wait for the job to end"`
	TimeoutMs int    `json:"timeout_ms,omitempty" jsonschema:"The longest wait; 30000 by default"`
}

func (a outputArgs) Subject() tool.Subject { return tool.Subject{Waits: a.Wait} }

type killArgs struct {
	JobID  string `json:"job_id"`
	Reason string `json:"reason,omitempty"`
}

func (t *Tools) jobTools() []*tool.Tool {
	return []*tool.Tool{
		tool.New(tool.Tool{Name: "job_list", Description: "List your background jobs.", ReadOnly: true}, t.list),
		tool.New(tool.Tool{
			Name: "job_output", ReadOnly: true, Returns: reportType,
			Description: "Get a job's status, and its output since you last asked.",
		}, t.output),
		tool.New(tool.Tool{Name: "job_kill", Description: "Stop a job and its children."}, t.kill),
	}
}

func (t *Tools) startJob(call *tool.Call, args bashArgs) (tool.Result, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if running := slices.DeleteFunc(slices.Clone(t.jobs), (*job).ended); len(running) >= t.MaxJobs {
		return tool.Result{}, sessionlog.Fail("TOO_MANY_JOBS",
			"%d jobs are running: wait for one, or kill one", len(running))
	}
	p, _, err := t.launch(call, args)
	if err != nil {
		return tool.Result{}, err
	}
	j := &job{
		process: p,
		id:      fmt.Sprintf("bash-%d", len(t.jobs)+1),
		label:   fmt.Sprintf("%.80s", cmp.Or(args.Description, args.Command)),
		command: args.Command,
		mode:    call.Policy.Mode,
		started: time.Now(),
	}
	t.jobs = append(t.jobs, j)
	go t.announce(j)
	return tool.Result{Text: "Started job " + j.id + ".", Value: JobStatus{j.id, Running, j.label}}, nil
}

func (t *Tools) list(context.Context, *tool.Call, struct{}) (tool.Result, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	statuses := []JobStatus{}
	for _, j := range t.jobs {
		status := j.statusForModel()
		statuses = append(statuses, status)
		lines = append(lines, status.String())
	}
	return tool.Result{Text: cmp.Or(strings.Join(lines, "\n"), "No jobs."), Value: statuses}, nil
}

func (t *Tools) output(ctx context.Context, call *tool.Call, args outputArgs) (tool.Result, error) {
	j, err := t.job(args.JobID)
	if err != nil {
		return tool.Result{}, err
	}
	if args.Wait {
		await(ctx, j.process, t.timeout(args.TimeoutMs, defaultWaitMs), call.Live)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	status := j.statusForModel()
	report := j.report()
	remarks := append(denial(report, j.mode), status.String())
	return tool.Result{Text: report.text(remarks...), Value: struct {
		JobStatus
		Report
	}{status, report}}, nil
}

func (t *Tools) kill(ctx context.Context, call *tool.Call, args killArgs) (tool.Result, error) {
	if err := t.StopJob(args.JobID); err != nil {
		return tool.Result{}, err
	}
	return t.output(ctx, call, outputArgs{JobID: args.JobID})
}

func (t *Tools) job(id string) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := slices.IndexFunc(t.jobs, func(j *job) bool { return j.id == id })
	if at < 0 {
		return nil, sessionlog.Fail("JOB_NOT_FOUND", "there is no job %q; jobs end when dsh exits", id)
	}
	return t.jobs[at], nil
}

// Jobs returns every job, oldest first.
func (t *Tools) Jobs() (jobs []Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.jobs {
		jobs = append(jobs, Job{j.status(), j.command, j.started, j.tail()})
	}
	return jobs
}

// StopJob ends a job, and waits for it.
func (t *Tools) StopJob(id string) error {
	j, err := t.job(id)
	if err != nil {
		return err
	}
	t.mu.Lock()
	j.killed = j.killed || !j.ended()
	t.mu.Unlock()
	j.stop()
	return nil
}

// announce calls the JobWatchers now, and again when the job has ended.
func (t *Tools) announce(j *job) {
	notify := func() {
		for changed := range t.JobWatchers.All() {
			changed()
		}
	}
	notify()
	<-j.done
	notify()
}

// Notices tells the model of jobs that have ended since it last looked.
func (t *Tools) Notices() []loop.Notice {
	t.mu.Lock()
	defer t.mu.Unlock()
	var notices []loop.Notice
	for _, j := range t.jobs {
		if !j.reported && j.ended() {
			text := fmt.Sprintf("Job %s. job_output has its output.", j.statusForModel())
			notices = append(notices, loop.Notice{Topic: "jobs", Text: text})
		}
	}
	return notices
}

// Close stops every job.
func (t *Tools) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	var stopping sync.WaitGroup
	for _, j := range t.jobs {
		stopping.Go(j.stop)
	}
	stopping.Wait()
}
