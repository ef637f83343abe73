package loop_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/chat"
	"github.com/dshfs/dshfs/internal/agent/core/compact"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/sessionlog"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// rig is a loop with a real log and a real client.
type rig struct {
	*loop.Agent
	t      *testing.T
	server *Server
	ctx    context.Context
	cancel func()
}

func newRig(t *testing.T, script Script) *rig {
	r := &rig{t: t, server: Start(t, script)}
	r.ctx, r.cancel = context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(r.cancel)
	log, err := sessionlog.Store{Root: t.TempDir()}.Create(sessionlog.Header{})
	r.check(err)
	t.Cleanup(func() { r.check(log.Close()) })
	client, err := chat.New(chat.Options{
		Info:    model.Info{Config: sessionlog.ModelConfig{Provider: "p", Model: "m", ReasoningEffort: "high"}, ContextWindow: 20_000},
		Dialect: chat.DeepSeek, BaseURL: r.server.URL, Key: chat.FixedKey(Key), IdleTimeout: time.Minute,
	})
	r.check(err)
	r.Agent = &loop.Agent{Log: log, Model: client, Tools: &tool.Registry{}, Hooks: &loop.Hooks{}, Limits: loop.Limits{
		MaxParallel: 10, MaxRepeats: 8, Retry: model.RetryPolicy{MaxRetries: 5, InitialDelayMs: 1, MaxDelayMs: 2, MaxRetryAfterMs: 1000},
	}}
	r.tool("echo", false, func(_ context.Context, n int) string { return strings.Repeat("é", n) })
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) tool(name string, parallel bool, run func(context.Context, int) string) {
	type args struct {
		N int `json:"n"`
	}
	r.Tools.Tools.Add(tool.New(tool.Tool{Name: name, Parallel: parallel, ReadOnly: true}, func(ctx context.Context, _ *tool.Call, a args) (tool.Result, error) {
		return tool.Result{Text: run(ctx, a.N)}, ctx.Err()
	}))
}

func (r *rig) compacting() {
	r.Hooks.Fitters.Add(&compact.Compactor{Log: r.Log, Model: r.Model, Options: compact.Options{
		SpillBytes: 50_000, PruneOver: 8192, PruneHead: 4096, PruneTail: 1024, Threshold: 0.8, KeepTail: 0.16, SummaryTokens: 8192,
	}})
}

// run runs a turn, and then checks that the log on disk rebuilds every request that the server got.
func (r *rig) run(want sessionlog.EndKind) []*Request {
	r.t.Helper()
	r.check(r.Followup(sessionlog.HumanMessage("task")))
	end, err := r.Run(r.ctx)
	r.check(err)
	if end.Kind != want {
		r.t.Fatalf("the turn ended with %s (%v), want %s", end.Kind, end.Error, want)
	}
	rebuilt := map[string]bool{}
	r.check(inspect.Requests(r.snapshot(), func(request inspect.Request) error {
		rebuilt[string(bytes.Join(request.Body.Parts, nil))] = true
		return nil
	}))
	for _, request := range r.server.Requests() {
		if !rebuilt[string(request.Body)] {
			r.t.Fatalf("request %d cannot be rebuilt from the log", request.Number)
		}
	}
	return r.server.Requests()
}

func (r *rig) snapshot() *sessionlog.Snapshot {
	snap, err := sessionlog.Load(r.Log.Path())
	r.check(err)
	return snap
}

func use(name string, n int) Reply { return Use(name, Args{"n": n}) }

func TestRequestsExtendEachOther(t *testing.T) {
	first := use("echo", 1)
	first.Reasoning = "let me think about this for a while"
	r := newRig(t, Steps(first, use("echo", 0), Say("done")))
	r.Hooks.Notices.Add(func() []loop.Notice { return []loop.Notice{{Topic: "fact", Text: "said once", Standing: true}} })
	requests := r.run(sessionlog.Completed)
	for i := 1; i < len(requests); i++ {
		if !bytes.HasPrefix(requests[i].Body, bytes.TrimSuffix(requests[i-1].Body, []byte("]}"))) {
			t.Errorf("request %d does not start with the one before", i)
		}
	}
	last := requests[2]
	if *last.Messages[2].Reasoning != first.Reasoning || last.Results()[0] != "(no output)" || bytes.Count(last.Body, []byte("said once")) != 1 {
		t.Errorf("the last request is %s", last.Body)
	}
}

func TestParallelCallsKeepTheirOrder(t *testing.T) {
	var calls []Reply
	var want []string
	for n := range 25 {
		calls, want = append(calls, use("slow", n)), append(want, fmt.Sprint(n))
	}
	r := newRig(t, Steps(Together(append(calls, use("alone", 0))...), Say("done")))
	var running, started atomic.Int32
	ten := make(chan struct{})
	r.tool("slow", true, func(ctx context.Context, n int) string {
		defer running.Add(-1)
		if running.Add(1) > 10 {
			t.Error("over 10 calls ran at once")
		}
		if started.Add(1) == 10 {
			close(ten)
		}
		select {
		case <-ten:
		case <-ctx.Done():
		}
		time.Sleep(time.Duration(25-n) * time.Millisecond) // later calls end first
		return fmt.Sprint(n)
	})
	r.tool("alone", false, func(context.Context, int) string { return fmt.Sprint("beside ", running.Load()) })
	if got := r.run(sessionlog.Completed)[1].Results(); !slices.Equal(got, append(want, "beside 0")) {
		t.Errorf("results %q", got)
	}
}

func TestBadCallsBecomeResults(t *testing.T) {
	r := newRig(t, Steps(Together(
		use("nope", 1), Use("echo", `{"n":`), Use("echo", `{"n":"x"}`), Use("echo", ``), Use("echo", `null`), Use("echo", `{"n":1,"m":2}`),
		use("echo", -1), Use("echo", `{"n":2.0,"m":null}`),
	), Say("done")))
	got := r.run(sessionlog.Completed)[1].Results()
	for i, want := range []string{
		"UNKNOWN_TOOL.*echo", "INVALID_ARGS.*JSON", "INVALID_ARGS: n.*integer", `INVALID_ARGS.*missing.*"n"`, "INVALID_ARGS",
		`m was ignored`, "TOOL_FAILED: echo crashed", "^éé$",
	} {
		if !regexp.MustCompile(want).MatchString(got[i]) {
			t.Errorf("result %d is %q, want %s", i, got[i], want)
		}
	}
}

func TestCancelAnswersEveryCall(t *testing.T) {
	r := newRig(t, Steps(Together(use("block", 0), use("echo", 1)), Say("done")))
	r.tool("block", false, func(ctx context.Context, _ int) string {
		r.check(r.Steer(sessionlog.HumanMessage("dropped with the turn")))
		r.cancel()
		<-ctx.Done()
		return "so far"
	})
	r.run(sessionlog.Aborted)
	r.ctx = t.Context()
	next := r.run(sessionlog.Completed)[1]
	got := next.Results()
	keptOutput := strings.Contains(got[0], "ABORTED: ") && strings.HasSuffix(got[0], "so far")
	if !keptOutput || !strings.Contains(got[1], "ABORTED_BEFORE_DISPATCH") || next.Told() != "task" {
		t.Errorf("results %q, told %q", got, next.Told())
	}
}

func TestCancelKeepsTextAndDropsCalls(t *testing.T) {
	hung := use("echo", 1)
	hung.Text, hung.Hang = "I was saying", true
	r := newRig(t, Steps(hung))
	r.Log.Watch(func(e sessionlog.Event) {
		if bytes.Contains(e.Data, []byte("tool-call-delta")) {
			r.cancel()
		}
	})
	r.run(sessionlog.Aborted)
	if history := r.snapshot().History; len(history) != 2 || history[1].Message.Text() != hung.Text || history[1].Message.Calls() != nil {
		t.Errorf("history %+v", history)
	}
}

func TestSteerAndFollowup(t *testing.T) {
	var r *rig
	r = newRig(t, Steps(Say("done?").Once(func() {
		r.check(r.Followup(sessionlog.HumanMessage("afterwards")))
		r.check(r.Steer(sessionlog.HumanMessage("wait")))
	}), Say("done"), Say("that too")))
	requests := r.run(sessionlog.Completed)
	if requests[1].Told() != "wait" || requests[2].Told() != "afterwards" || r.Log.View().Turn != 2 {
		t.Errorf("the last request is %s", requests[2].Body)
	}
}

func TestCutOffCallsNeverRun(t *testing.T) {
	dropped, long := use("never", 1), use("never", 1)
	dropped.Cut, long.Finish = true, "length"
	r := newRig(t, Steps(dropped, long, Say("done")))
	r.tool("never", false, func(context.Context, int) string { t.Error("it ran"); return "" })
	r.run(sessionlog.MaxTokens)
	r.run(sessionlog.Completed)
}

func TestRetries(t *testing.T) {
	busy := Error(429, "busy")
	busy.Header = http.Header{"Retry-After": {"0.05"}}
	r := newRig(t, Steps(Error(500, "oops"), busy, Say(""), Say("done")))
	requests := r.run(sessionlog.Completed)
	if waited := requests[2].Arrived.Sub(requests[1].Arrived); waited < 50*time.Millisecond {
		t.Errorf("Retry-After was cut short: %s", waited)
	}

	busy.Header = http.Header{"Retry-After": {"3600"}}
	for attempts, reply := range map[int]Reply{6: Say(""), 1: busy} {
		if got := len(newRig(t, func(*Request) Reply { return reply }).run(sessionlog.Failed)); got != attempts {
			t.Errorf("%d attempts, want %d", got, attempts)
		}
	}
}

func TestRepeatsAreWarnedAboutThenStopped(t *testing.T) {
	r := newRig(t, func(q *Request) Reply { return Use("count", `{"n":`+strings.Repeat(" ", q.Number)+`1}`) })
	runs := 0
	r.tool("count", false, func(context.Context, int) string { runs++; return "same" })
	requests := r.run(sessionlog.RepeatedCall)
	if runs != 7 || requests[2].Told() != "" || !strings.Contains(requests[3].Told(), "3 times") {
		t.Errorf("%d runs; told %q", runs, requests[3].Told())
	}
}

func TestBudgets(t *testing.T) {
	forever := func(q *Request) Reply { return use("echo", 1000+q.Number) }
	r := newRig(t, forever)
	r.MaxSteps = 4
	if n := len(r.run(sessionlog.StepBudget)); n != 4 {
		t.Errorf("%d requests", n)
	}
	r = newRig(t, forever)
	r.MaxTokens = 1000
	if n := len(r.run(sessionlog.TokenBudget)); n != 3 {
		t.Errorf("%d requests", n)
	}
}

// forgetful is a client with a bug.
type forgetful struct{ model.Client }

func (f forgetful) Encode(p *sessionlog.Preamble, history []sessionlog.Entry) (model.Body, error) {
	return f.Client.Encode(p, history[:1])
}

func TestRequestThatDiffersFromTheLogIsNotSent(t *testing.T) {
	r := newRig(t, Steps(use("echo", 1), Say("done")))
	r.Model = forgetful{r.Model}
	if n := len(r.run(sessionlog.Failed)); n != 1 || r.Log.View().LastEnd.Error.Code != model.Invariant {
		t.Errorf("%d requests, then %v", n, r.Log.View().LastEnd.Error)
	}
}

func TestHugeResultIsSpilled(t *testing.T) {
	r := newRig(t, Steps(use("echo", 30_001), Say("done")))
	r.compacting()
	shown := r.run(sessionlog.Completed)[1].Results()[0]
	whole, err := os.ReadFile(regexp.MustCompile(`are in (.*)\]`).FindStringSubmatch(shown)[1])
	r.check(err)
	if len(shown) > 50_000 || len(whole) != 60_002 || strings.Contains(shown, "\ufffd") {
		t.Errorf("shown %d bytes, saved %d", len(shown), len(whole))
	}
}

// longTask makes 30 calls of the given size, and answers requests for a summary with notes.
func longTask(size int, notes Reply) Script {
	var mu sync.Mutex
	calls := 0
	return func(q *Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(q.Told(), "call no tool") {
			return notes
		}
		calls++
		if calls > 30 {
			return Say("done")
		}
		return use("echo", size+calls)
	}
}

func TestLongTaskIsPrunedAndSummarised(t *testing.T) {
	r := newRig(t, longTask(9000, Say("my notes")))
	r.compacting()
	r.Hooks.Notices.Add(func() []loop.Notice { return []loop.Notice{{Topic: "fact", Text: "still holds", Standing: true}} })
	pruned := false
	requests := r.run(sessionlog.Completed)
	for _, q := range requests {
		pruned = pruned || bytes.Contains(q.Body, []byte(strings.Repeat("é", 4096)+`\n[3881 characters pruned`))
		summary := strings.Contains(q.Told(), "call no tool")
		if !summary && (!bytes.Contains(q.Body, []byte("still holds")) || strings.Contains(strings.Join(q.Results(), ""), "pruned")) {
			t.Fatalf("request %d lost a standing notice, or a result that the model had not seen", q.Number)
		}
	}
	if first := *requests[len(requests)-1].Messages[0].Content; !pruned || !strings.Contains(first, "<compacted-summary>\nmy notes") {
		t.Errorf("pruned %v; history starts with %.100q", pruned, first)
	}
}

func TestOverflowIsRecoveredFrom(t *testing.T) {
	r := newRig(t, longTask(1000, Say("my notes")))
	r.server.Window = 4000 // far less than the client believes
	r.compacting()
	r.run(sessionlog.Completed)

	r = newRig(t, longTask(1000, Say("my notes")))
	r.server.Window = 4000
	r.run(sessionlog.Failed)
}

func TestUnfinishedSummaryChangesNothing(t *testing.T) {
	r := newRig(t, longTask(1100, Reply{Text: "my no", Finish: "length"}))
	r.compacting()
	requests := r.run(sessionlog.Completed)
	if history := r.snapshot().History; len(history) != 62 || len(requests) == 31 {
		t.Errorf("%d entries after %d requests", len(history), len(requests))
	}
}
