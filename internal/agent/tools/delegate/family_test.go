package delegate

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/sessionlog"
)

func TestMain(m *testing.M) {
	script.ServeHelper() // a program runs in a child process, which is this binary
	os.Exit(m.Run())
}

// fakeAgent takes the place of a loop and its model. To "wait" it works until it is stopped, and to "fail" it fails.
// To any other prompt it replies with what answer returns.
type fakeAgent struct {
	log     *sessionlog.Log
	answer  func(prompt string) string
	prompt  string
	steered chan string
}

func (a *fakeAgent) Followup(m sessionlog.Message) error {
	a.prompt = m.Text()
	return nil
}

func (a *fakeAgent) Steer(m sessionlog.Message) error {
	a.steered <- m.Text()
	return nil
}

func (a *fakeAgent) Run(ctx context.Context) (sessionlog.EndReason, error) {
	switch a.prompt {
	case "wait":
		<-ctx.Done()
		return sessionlog.EndReason{}, ctx.Err()
	case "fail":
		return sessionlog.EndReason{}, errors.New("no model")
	}
	// A Family takes the last message of the history for the answer, whoever wrote it.
	err := a.log.Add(sessionlog.UserMessage, sessionlog.PluginMessage("test", a.answer(a.prompt)))
	return sessionlog.EndReason{Kind: sessionlog.Completed}, err
}

// parent is an agent called p, which may have two children at work.
type parent struct {
	*Family
	t      *testing.T
	agent  *fakeAgent
	opened []OpenRequest
}

func newParent(t *testing.T) *parent {
	t.Parallel()
	store := sessionlog.Store{Root: t.TempDir()}
	log, err := store.Create(sessionlog.Header{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	p := &parent{t: t, agent: &fakeAgent{answer: strings.ToUpper, steered: make(chan string, 10)}}
	p.Family = New(Options{MaxDepth: 1, MaxRunning: 2}, Parent{
		Name: "p", Log: log, Store: store, Agent: p.agent, Explain: func(sessionlog.EndReason) error { return nil },
		Open: func(o OpenRequest) (*Session, error) {
			p.opened = append(p.opened, o)
			log, err := store.Create(sessionlog.Header{})
			return &Session{Log: log, Agent: &fakeAgent{log: log, answer: p.agent.answer}, Close: log.Close}, err
		},
	})
	t.Cleanup(func() { p.Stop() })
	return p
}

func (p *parent) expect(name string, args any, want string) {
	p.t.Helper()
	var tools tool.Registry
	limits := script.Limits{ComputeMs: 60_000, MemoryMiB: 64, OutputBytes: 10_000, MaxCalls: 100}
	for _, each := range append(p.Tools(), p.Ralph(), p.Workflow(limits)) {
		tools.Tools.Add(each)
	}
	encoded, _ := json.Marshal(args)
	result, failure := tools.Run(p.t.Context(), tools.Prepare("1", name, string(encoded)))
	if got := result.Outcome(failure); !strings.Contains(got, want) {
		p.t.Errorf("%s %s gave %q, want %q", name, encoded, got, want)
	}
}

func (p *parent) expectMessage(want string) {
	p.t.Helper()
	select {
	case got := <-p.agent.steered:
		if !strings.Contains(got, want) {
			p.t.Errorf("the parent is sent %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		p.t.Fatalf("the parent is not sent %q", want)
	}
}

func TestParentMayWaitForTheAnswer(t *testing.T) {
	p := newParent(t)
	p.expect("subagent", spawnArgs{Prompt: "look", Background: new(false)}, "LOOK")
	p.expect("subagent_fork", spawnArgs{Prompt: "fail", Background: new(false)}, "p.2 stopped early (no model)")
	p.expect("subagent", spawnArgs{Prompt: " "}, tool.InvalidArgs)
	if len(p.agent.steered) > 0 || len(p.opened) != 2 || p.opened[0].Fork || !p.opened[1].Fork {
		t.Errorf("%d messages were sent, and these were opened: %+v", len(p.agent.steered), p.opened)
	}
}

func TestIdleChildIsResumedByAMessage(t *testing.T) {
	p := newParent(t)
	p.expect("subagent", spawnArgs{Prompt: "look"}, "Started subagent p.1")
	p.expectMessage("p.1 has finished:\nLOOK")
	p.expect("send_message", sendArgs{"p.1", "again"}, "Sent.")
	p.expectMessage("p.1 has finished:\nAGAIN")
	p.expect("send_message", sendArgs{"p.2", "again"}, "AGENT_NOT_FOUND")
	if p.opened[1].Resume == "" || p.Busy() || p.Notices() != nil {
		t.Errorf("these were opened: %+v", p.opened)
	}
}

func TestRunningChildrenAreLimitedAndCanBeInterrupted(t *testing.T) {
	p := newParent(t)
	p.expect("subagent", spawnArgs{Prompt: "wait"}, "p.1")
	p.expect("subagent", spawnArgs{Prompt: "wait"}, "p.2")
	p.expect("subagent", spawnArgs{Prompt: "wait"}, "TOO_MANY_AGENTS")
	p.expect("interrupt_agent", interruptArgs{"p.1"}, "It has stopped.")
	p.expectMessage("p.1 stopped early")
	p.expect("list_agents", listArgs{}, `"status":"idle"},{"id":"p.2","label":"","status":"running"}]`)
}

func TestResumedParentIsToldOnceOfAnAnswerThatWillNotCome(t *testing.T) {
	p := newParent(t)
	var events []sessionlog.Event
	p.parent.Log.Watch(func(e sessionlog.Event) { events = append(events, e) })
	p.expect("subagent", spawnArgs{Prompt: "wait"}, "p.1")
	p.Stop()
	p.parent.Log.Past = events // what a resumed session would find
	p.Family = New(p.options, p.parent)
	if told := p.Notices(); len(told) != 1 || !strings.Contains(told[0].Text, "p.1 was stopped before it answered") {
		t.Error(told)
	}
	if told := p.Notices(); told != nil {
		t.Errorf("told again: %v", told)
	}
}

func TestRalphPassesNotesOnUntilARoundIsDone(t *testing.T) {
	p := newParent(t)
	p.agent.answer = func(prompt string) string {
		if strings.Contains(prompt, "half done") {
			return "all done\n**STATUS: Complete**"
		}
		return "half done\nSTATUS: continue"
	}
	p.expect("ralph", ralphArgs{Objective: "work"}, "Round 2 says that it is complete")
	p.expect("ralph", ralphArgs{Objective: "work", Rounds: 1}, "Unfinished after 1 rounds")
}

func TestWorkflowQueuesItsAgentsAndSurvivesAFailure(t *testing.T) {
	args := workflowArgs{Script: `return (await parallel(["a", "fail", "b", "c"].map((p) => () => agent(p)))).map(String).join()`}
	newParent(t).expect("workflow", args, "A,null,B,C")
}
