// Package delegate lets an agent hand work to subagents. Each child is a session and an actor of its own, so the guard
// keeps one from overwriting another's work, as it does for any two agents.
//
// Start with family.go, which starts and tracks the children, and then tools.go.
package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// ChildEvent is logged by the parent when it starts a child. Its data is a Record.
const ChildEvent = "dsh/subagent"

// Record says where a child's log is.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"name"` // its actor, and its id for the model
	Label   string `json:"label"`
	Session string `json:"session"`
}

// Options bound delegation.
type Options struct {
	MaxDepth   int `yaml:"maxDepth"`
	MaxRunning int `yaml:"maxRunning"` // children of one agent
}

// Check refuses limits under which no child could run.
func (o Options) Check() error {
	if min(o.MaxDepth, o.MaxRunning) < 1 {
		return errors.New("maxDepth and maxRunning must be positive")
	}
	return nil
}

// OpenRequest says which session to open for a child.
type OpenRequest struct {
	Name   string
	Resume string // the id of its session, if it has run before
	Fork   bool   // start from the parent's history
	Report *tool.Tool
}

// Session is a child at work.
type Session struct {
	Log    *sessionlog.Log
	Agent  loop.Runner
	Family *Family // nil if it may not delegate
	Close  func() error
}

// Parent is what a Family needs from the agent that it belongs to.
type Parent struct {
	Name  string
	Log   *sessionlog.Log
	Store sessionlog.Store
	Agent loop.Runner
	Open  func(OpenRequest) (*Session, error)
	// Explain returns why a turn did not complete, or nil.
	Explain func(sessionlog.EndReason) error
}

// Family is one agent's children. A child's session is open only while it works; its log is all that it needs to go on.
type Family struct {
	options  Options
	parent   Parent
	adoption sync.Once

	mu       sync.Mutex // guards children and their runs. Take it before the lock of a child's Family
	children []*child
}

type child struct {
	Record
	run     *run // nil while it is idle
	owes    bool // the parent expects an answer
	adopted bool // DeepSeek Harness started it; see deepseek.go
}

// run is a child's work from when it gets a message until no message is waiting for it.
type run struct {
	*Session
	cancel     context.CancelFunc
	background bool // the parent is sent the outcome, and does not wait for it

	done   chan struct{} // the fields below may be read once it is closed
	answer string
	err    error
}

// New returns the family that the parent's log records.
func New(options Options, parent Parent) *Family {
	f := &Family{options: options, parent: parent}
	for record := range sessionlog.Each[Record](parent.Log.Header.Own(parent.Log.Past), ChildEvent) {
		f.children = append(f.children, &child{Record: record})
	}
	f.loadOwed()
	return f
}

type task struct {
	label, prompt    string
	fork, background bool
}

func (f *Family) start(t task) (string, *run, error) {
	if strings.TrimSpace(t.prompt) == "" {
		return "", nil, sessionlog.Fail(tool.InvalidArgs, "the prompt is empty")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	own := slices.DeleteFunc(slices.Clone(f.children), func(c *child) bool { return c.adopted })
	name := fmt.Sprintf("%s.%d", f.parent.Name, len(own)+1)
	c := &child{Record: Record{Version: 1, Name: name, Label: fmt.Sprintf("%.80s", t.label)}}
	err := f.begin(c, t)
	return c.Name, c.run, err
}

// begin opens an idle child, and sets it to work. The caller holds the lock.
func (f *Family) begin(c *child, t task) error {
	if running := len(f.activeRuns()); running >= f.options.MaxRunning {
		return sessionlog.Fail("TOO_MANY_AGENTS", "%d subagents are running: wait for one to finish", running)
	}
	session, err := f.parent.Open(OpenRequest{
		Name: c.Name, Resume: c.Session, Fork: t.fork, Report: f.reportTool(c.Name),
	})
	if err != nil {
		return err
	}
	if c.Session == "" {
		err = describe(session.Log, c.Label, t.fork)
	}
	err = cmp.Or(err, session.Agent.Followup(fromParent(t.prompt)))
	err = cmp.Or(err, session.Log.Flush())
	if err == nil && c.Session == "" {
		c.Session = session.Log.Header.ID
		f.children = append(f.children, c)
		err = f.parent.Log.Add(ChildEvent, c.Record)
	}
	if err == nil && t.background {
		_, err = f.parent.Log.Append(c.setOwes(true))
	}
	if err != nil {
		return errors.Join(err, session.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.run = &run{Session: session, cancel: cancel, background: t.background, done: make(chan struct{})}
	go f.work(ctx, c, c.run)
	return nil
}

func fromParent(text string) sessionlog.Message { return sessionlog.PluginMessage("parent", text) }

// work runs a child until it has no message left or fails, and then closes its session.
func (f *Family) work(ctx context.Context, c *child, r *run) {
	defer close(r.done)
	defer r.cancel()
	for {
		end, err := r.Agent.Run(ctx)
		r.err = cmp.Or(err, f.parent.Explain(end))
		// The lock is kept from this check to the end, or send_message could queue a message that nobody would run.
		f.mu.Lock()
		if r.err != nil || !r.Log.View().Waiting() {
			break
		}
		f.mu.Unlock()
	}
	defer f.mu.Unlock()
	if history := r.Log.View().History; r.err == nil {
		r.answer = strings.TrimSpace(history[len(history)-1].Message.Text())
	}
	r.err = cmp.Or(r.err, r.Close())
	c.run = nil
	if !r.background {
		return
	}
	text := fmt.Sprintf("Subagent %s has finished:\n%s", c.Name, r.answer)
	if r.err != nil {
		text = fmt.Sprintf("Subagent %s stopped early (%v). send_message lets it carry on.", c.Name, r.err)
	}
	// A log that has failed also fails the parent's next step.
	_ = f.parent.Agent.Steer(sessionlog.PluginMessage("subagent", text))
	_, _ = f.parent.Log.Append(c.setOwes(false))
}

// runAndWait starts a child and waits for its answer.
func (f *Family) runAndWait(ctx context.Context, t task) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	name, r, err := f.start(t)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, r.cancel)()
	<-r.done
	if r.err != nil {
		return "", cmp.Or(ctx.Err(), error(sessionlog.Fail("SUBAGENT_FAILED", "%s stopped early (%v)", name, r.err)))
	}
	return r.answer, nil
}

// activeRuns returns the work that is going on. The caller holds the lock.
func (f *Family) activeRuns() (all []*run) {
	for _, c := range f.children {
		if c.run != nil {
			all = append(all, c.run)
		}
	}
	return all
}

// Busy implements loop.Background.
func (f *Family) Busy() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.activeRuns(), func(r *run) bool { return r.background })
}

// Stop implements loop.Background.
func (f *Family) Stop() {
	f.mu.Lock()
	runs := f.activeRuns()
	for _, r := range runs {
		r.background = false
		r.cancel()
	}
	f.mu.Unlock()
	for _, r := range runs {
		<-r.done
	}
}

// visit calls see for each child and, if deep, for the children of those that are at work.
func (f *Family) visit(deep bool, see func(*child)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.children {
		see(c)
		if deep && c.run != nil && c.run.Family != nil {
			c.run.Family.visit(deep, see)
		}
	}
}
