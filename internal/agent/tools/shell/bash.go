package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// Options configure the shell tools.
type Options struct {
	TimeoutMs    int `yaml:"timeoutMs"`
	MaxTimeoutMs int `yaml:"maxTimeoutMs"`
	KeepBytes    int `yaml:"keepBytes"` // of each stream
	MaxJobs      int `yaml:"maxJobs"`   // running at once; 0 leaves out the job tools
	// Persistent carries the directory, exported variables and functions from one command to the next.
	Persistent bool `yaml:"persistent"`
}

// Check refuses limits that no command could run under.
func (o Options) Check() error {
	if min(o.TimeoutMs, o.MaxTimeoutMs, o.KeepBytes) < 1 || o.MaxJobs < 0 {
		return errors.New("timeoutMs, maxTimeoutMs and keepBytes must be positive, and maxJobs at least 0")
	}
	return nil
}

// Tools are bash and the job tools of one session.
type Tools struct {
	Options
	Shell     Shell
	Dir       func() string       // the workspace
	OutputDir string              // for long output
	Scrub     func([]byte) []byte // takes the secrets out of what is saved there
	// JobWatchers are called after a job has started or ended.
	JobWatchers kernel.List[func()]

	savedState string // under Persistent, a script that restores the last shell's state

	mu   sync.Mutex // guards jobs and each one's flags
	jobs []*job
}

// maxScript is below Linux's limit for one argument, 128 KiB.
const maxScript = 120 << 10

type bashArgs struct {
	Command     string `json:"command"`
	Description string `json:"description,omitempty" jsonschema:"What it does, in a few words, for the user"`
	TimeoutMs   int    `json:"timeoutMs,omitempty"`
	Workdir     string `json:"workdir,omitempty"`
	Background  bool   `json:"run_in_background,omitempty" jsonschema:"Start a job with no timeout, and return its id"`
	tool.Escalation
}

func (a bashArgs) Subject() tool.Subject {
	return tool.Subject{Command: a.Command, Dir: a.Workdir, Escalation: a.Escalation}
}

// All returns the tools.
func (t *Tools) All() []*tool.Tool {
	persistence := "Each call starts a new shell."
	if t.Persistent {
		persistence = "The directory, exported variables and functions carry over to the next call."
	}
	bash := tool.New(tool.Tool{
		Name: "bash", Returns: reportType,
		Description: fmt.Sprintf("Run a bash command, with no stdin. %s Whatever it leaves running is ended with it. "+
			"The timeout is %d s unless you set another, up to %d s.",
			persistence, t.TimeoutMs/1000, t.MaxTimeoutMs/1000),
		Refine: func(s *jsonschema.Schema) {
			if t.MaxJobs == 0 {
				delete(s.Properties, "run_in_background")
			}
		},
	}, t.bash)
	if t.MaxJobs == 0 {
		return []*tool.Tool{bash}
	}
	return append(t.jobTools(), bash)
}

func checkCommand(command string) error {
	if strings.TrimSpace(command) == "" || len(command) > maxScript || strings.ContainsRune(command, 0) {
		return sessionlog.Fail(tool.InvalidArgs,
			"command must be 1 to %d bytes, with no NUL; put a longer script in a file", maxScript)
	}
	return nil
}

func (t *Tools) bash(ctx context.Context, call *tool.Call, args bashArgs) (tool.Result, error) {
	if err := checkCommand(args.Command); err != nil {
		return tool.Result{}, err
	}
	if args.Background {
		return t.startJob(call, args)
	}
	p, finish, err := t.launch(call, args)
	if err != nil {
		return tool.Result{}, err
	}
	timeout := t.timeout(args.TimeoutMs, t.TimeoutMs)
	await(ctx, p, timeout, call.Live)
	timedOut := !p.ended() && ctx.Err() == nil
	p.stop()
	finish()

	report := p.report()
	report.TimedOut = timedOut
	remarks := denial(report, call.Policy.Mode)
	if timedOut {
		remarks = append(remarks, "timed out after "+timeout.String())
	}
	return tool.Result{Text: report.text(remarks...), Value: report}, ctx.Err()
}

func (t *Tools) timeout(askedMs, defaultMs int) time.Duration {
	return time.Duration(min(cmp.Or(max(askedMs, 0), defaultMs), t.MaxTimeoutMs)) * time.Millisecond
}

func await(ctx context.Context, p *process, limit time.Duration, live func(tail string)) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	p.follow(ctx, live)
}

// launch starts the command. Call finish once it has ended.
func (t *Tools) launch(call *tool.Call, args bashArgs) (p *process, finish func(), err error) {
	dir := args.Workdir
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(t.Dir(), dir)
	}
	script := args.Command
	finish = func() {}
	var files []*os.File
	// A command with a wider sandbox starts afresh, or it would run the functions that confined commands have defined.
	if t.Persistent && !args.Background && args.Workdir == "" && args.Mode == "" {
		if files, finish, err = t.stateFiles(); err != nil {
			return nil, nil, err
		}
		script = restoreAndSaveState + script
	}
	p = t.newProcess(t.KeepBytes)
	cmd, ended, err := t.Shell.Command(p.mark.prefix()+script, dir, call.Policy)
	if err == nil {
		cmd.ExtraFiles = files
		err = p.start(cmd, ended)
	}
	if err != nil {
		finish()
	}
	return p, finish, err
}
