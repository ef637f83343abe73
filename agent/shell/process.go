package shell

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// killDelay is how long a command has to act on SIGTERM.
	killDelay = 3 * time.Second
	// drainDelay is how long output is awaited from what a finished command left running.
	drainDelay = 500 * time.Millisecond
)

// process is a running command and its process group.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr *capture
	done           chan struct{} // closed when it has ended and its output is complete
}

func (t *Tools) start(cmd *exec.Cmd, ended func()) (*process, error) {
	stream := func() *capture { return &capture{keep: t.KeepBytes, dir: t.OutputDir, scrub: t.Scrub} }
	p := &process{cmd: cmd, done: make(chan struct{}), stdout: stream(), stderr: stream()}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.stdout, p.stderr, drainDelay
	cmd.SysProcAttr = ownSession()
	if err := cmd.Start(); err != nil {
		ended()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		signalGroup(cmd.Process, syscall.SIGKILL)
		ended()
		p.stdout.close()
		p.stderr.close()
		close(p.done)
	}()
	return p, nil
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// stop ends the whole group, and waits for it.
func (p *process) stop() {
	if p.ended() {
		return
	}
	signalGroup(p.cmd.Process, syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(killDelay):
		signalGroup(p.cmd.Process, syscall.SIGKILL)
		<-p.done
	}
}

// reportType is Report, for programs. A job also has an id and a status.
const reportType = "{stdout: {text: string}; stderr: {text: string}; exitCode: number | null; timedOut: boolean; id?: string; status?: string}"

// Report is a command's output since the last report, and how it ended if it has.
type Report struct {
	Stdout   Output `json:"stdout"`
	Stderr   Output `json:"stderr"`
	ExitCode *int   `json:"exitCode"`
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timedOut"`
}

func (p *process) report() Report {
	var r Report
	if p.ended() { // asked first, so that a report with an outcome has all the output
		if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			r.Signal = status.Signal().String()
		} else {
			r.ExitCode = new(p.cmd.ProcessState.ExitCode())
		}
	}
	r.Stdout, r.Stderr = p.stdout.take(), p.stderr.take()
	return r
}

func (r Report) failed() bool { return r.Signal != "" || r.ExitCode != nil && *r.ExitCode != 0 }

// text renders the report, with each remark on a bracketed line of its own.
func (r Report) text(remarks ...string) string {
	if r.Signal != "" {
		remarks = append(remarks, "ended by a signal: "+r.Signal)
	} else if r.failed() {
		remarks = append(remarks, fmt.Sprintf("exit code: %d", *r.ExitCode))
	}
	text := r.Stdout.String()
	add := func(section string) {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += section
	}
	if r.Stderr.Text != "" {
		add("[stderr]\n" + r.Stderr.String())
	}
	for _, remark := range remarks {
		add("[" + remark + "]")
	}
	return text
}
