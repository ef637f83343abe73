// Package script runs TypeScript that a model wrote. The engine is QuickJS with none of its
// system library, so a program reaches only its host. It runs in a process of its own, so a
// limit holds, and dsh goes on, whatever the program does to the engine. Start with [Run]. engine.go is the
// child process, and runtime.js is what the program finds there.
package script

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

// Failed is the code of every failure of a program. The message starts with its kind.
const Failed = "CODE_RUN_FAILED"

const (
	// maxCode keeps the compiler, which can take 700 bytes for each byte of code, below the default memory limit.
	maxCode = 256 << 10
	// maxInFlight bounds the arguments of the calls that have no answer yet.
	maxInFlight = 64 << 20
)

// Limits bound one program.
type Limits struct {
	ComputeMs   int `yaml:"computeMs"` // not counting waits for the host
	WallMs      int `yaml:"wallMs"`    // 0 for no limit
	MemoryMiB   int `yaml:"memoryMiB"`
	OutputBytes int `yaml:"outputBytes"`
	MaxCalls    int `yaml:"maxCalls"`
}

// Check refuses limits that no program could run under.
func (l Limits) Check() error {
	if min(l.ComputeMs, l.MemoryMiB, l.OutputBytes, l.MaxCalls) < 1 || l.WallMs < 0 || l.MaxCalls > 1_000_000 {
		return errors.New("computeMs, memoryMiB, outputBytes and maxCalls must be positive, " +
			"maxCalls at most a million, and wallMs at least 0")
	}
	return nil
}

// Program is the body of an async function.
type Program struct {
	Code string
	// Prelude is JavaScript that runs first. It has host(name, args), and sets the program's globals.
	Prelude string
	// Args is the global of that name.
	Args   any
	Limits Limits
}

// Host takes a program's calls, one at a time and in order. It returns the work of
// the call, which may then overlap with others. Both must end when ctx does.
type Host func(ctx context.Context, name string, args json.RawMessage) (work func() (any, *sessionlog.Failure))

// request is a line from the engine.
type request struct {
	Kind string          `json:"kind"` // compiled, call, print, done, or a kind of failure
	ID   int             `json:"id"`
	Text string          `json:"text"` // of a call, the name
	Args json.RawMessage `json:"args,omitempty"`
}

// answer is a line to the engine.
type answer struct {
	ID    int                 `json:"id"`
	Value any                 `json:"value"`
	Error *sessionlog.Failure `json:"error,omitempty"`
}

func fail(kind, format string, args ...any) error {
	return sessionlog.Fail(Failed, kind+": "+format, args...)
}

// Run returns what the program printed, and then what it returned. After a failure it
// returns what was printed so far. No call of the host is still running when it returns.
func Run(ctx context.Context, p Program, host Host) (string, error) {
	if len(p.Code) > maxCode {
		return "", fail("input-limit", "the program is over %d KiB", maxCode>>10)
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if wall := time.Duration(p.Limits.WallMs) * time.Millisecond; wall > 0 {
		timer := time.AfterFunc(wall, func() { stop(fail("timeout", "the program ran for over %s", wall)) })
		defer timer.Stop()
	}
	engine := exec.CommandContext(ctx, self, helperArg)
	engine.Env = []string{}
	engine.Dir = "/"
	input, inErr := engine.StdinPipe()
	output, outErr := engine.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return "", err
	}
	if err := engine.Start(); err != nil {
		return "", err
	}
	r := &run{limits: p.Limits, encoder: json.NewEncoder(input), calls: make(chan request, p.Limits.MaxCalls)}
	r.send(p)
	r.working.Go(func() { r.dispatch(ctx, host) })
	err = r.listen(output)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	close(r.calls)
	_ = engine.Wait() // it has just been killed
	r.working.Wait()
	return strings.TrimSuffix(r.printed.String(), "\n"), err
}

// run is dsh's side of one program.
type run struct {
	limits   Limits
	calls    chan request
	inFlight atomic.Int64
	working  sync.WaitGroup
	printed  strings.Builder

	sending sync.Mutex
	encoder *json.Encoder
}

// send ignores an engine that has gone, which listen reports.
func (r *run) send(line any) {
	r.sending.Lock()
	defer r.sending.Unlock()
	_ = r.encoder.Encode(line)
}

func (r *run) listen(output io.Reader) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxInFlight)
	compiled := false
	for calls := 0; lines.Scan(); {
		var req request
		if err := json.Unmarshal(lines.Bytes(), &req); err != nil {
			break
		}
		switch req.Kind {
		case "compiled":
			compiled = true
		case "call":
			calls++
			inFlight := r.inFlight.Add(int64(len(req.Args) + len(req.Text)))
			if calls > r.limits.MaxCalls || inFlight > maxInFlight {
				return fail("call-limit", "a program may make %d calls, with %d MiB of arguments waiting",
					r.limits.MaxCalls, maxInFlight>>20)
			}
			r.calls <- req
		case "print":
			if room := r.limits.OutputBytes - r.printed.Len(); len(req.Text) >= room {
				r.printed.WriteString(strings.ToValidUTF8(req.Text[:room], ""))
				return fail("output-limit", "the program printed over %d bytes", r.limits.OutputBytes)
			}
			r.printed.WriteString(req.Text + "\n")
		case "done":
			return nil
		default:
			return fail(req.Kind, "%.4000s", req.Text)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fail("output-limit", "one value is over %d MiB", maxInFlight>>20)
	}
	if !compiled {
		return fail("input-limit", "the compiler stopped, as it does when a program is nested thousands of levels deep")
	}
	return fail("worker-exit", "the engine stopped")
}

func (r *run) dispatch(ctx context.Context, host Host) {
	for call := range r.calls {
		if ctx.Err() != nil {
			return
		}
		work := host(ctx, call.Text, call.Args)
		r.working.Go(func() {
			value, failure := work()
			r.inFlight.Add(-int64(len(call.Args) + len(call.Text)))
			r.send(answer{call.ID, value, failure})
		})
	}
}
