package shell

import (
	"fmt"
	"strings"
	"syscall"
)

// reportType is Report as a TypeScript type, for the model's programs. A job also has an id and a status.
const reportType = "{stdout: {text: string}; stderr: {text: string}; exitCode: number | null; " +
	"timedOut: boolean; id?: string; status?: string}"

// Report is a command's output since the last report, and how it ended if it has.
type Report struct {
	Stdout   Output `json:"stdout"`
	Stderr   Output `json:"stderr"`
	ExitCode *int   `json:"exitCode"`
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timedOut"`

	leftovers int
}

func (p *process) report() Report {
	var r Report
	if p.ended() { // asked first, so that a report with an outcome has all the output
		if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			r.Signal = status.Signal().String()
		} else {
			r.ExitCode = new(p.cmd.ProcessState.ExitCode())
			r.leftovers = p.leftovers
		}
	}
	r.Stdout, r.Stderr = p.stdout.take(), p.stderr.take()
	if prefix := p.mark.prefix(); prefix != "" {
		r.Stderr.Text = strings.Replace(r.Stderr.Text, prefix, "", 1) // bash quotes the line of a syntax error
	}
	return r
}

func (r Report) failed() bool { return r.Signal != "" || r.ExitCode != nil && *r.ExitCode != 0 }

// text renders the report, with each remark on a bracketed line of its own.
func (r Report) text(remarks ...string) string {
	if r.leftovers > 0 {
		remarks = append(remarks,
			"what it left running was ended; to keep a server, run it without & and with run_in_background")
	}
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
