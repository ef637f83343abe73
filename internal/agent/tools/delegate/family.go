// Package delegate lets an agent hand work to subagents. Each child is a session and an
// actor of its own, so the guard stands between siblings as it does between strangers.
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

// Opening says which session to open for a child.
type Opening struct {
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
	Open  func(Opening) (*Session, error)
	// Explain returns why a turn did not complete, or nil.
	Explain func(sessionlog.EndReason) error
}

// Family is one agent's children. A child's session is open only while it works; its log is all that it needs to go on.
type Family struct {
	options  Options
	parent   Parent
	adoption sync.Once

	mu       sync.Mutex // guards children and their shifts. Take it before a child's own Family's
	children []*child
}

type child struct {
	Record
	shift   *shift // nil while it rests
	owes    bool   // the parent expects an answer
	adopted bool   // DeepSeek Harness has started it
}

// shift is a child's work from a message until it has none left.
type shift struct {
	*Session
	cancel context.CancelFunc
	tells  bool // the parent is sent the outcome, and does not wait for it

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
	f.recallDebts()
	return f
}

type errand struct {
	label, prompt    string
	fork, background bool
}

func (f *Family) start(e errand) (string, *shift, error) {
	if strings.TrimSpace(e.prompt) == "" {
		return "", nil, sessionlog.Fail(tool.InvalidArgs, "the prompt is empty")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	own := slices.DeleteFunc(slices.Clone(f.children), func(c *child) bool { return c.adopted })
	name := fmt.Sprintf("%s.%d", f.parent.Name, len(own)+1)
	c := &child{Record: Record{Version: 1, Name: name, Label: fmt.Sprintf("%.80s", e.label)}}
	err := f.begin(c, e)
	return c.Name, c.shift, err
}

// begin opens a resting child, and sets it to work. The caller holds the lock.
func (f *Family) begin(c *child, e errand) error {
	if running := len(f.shifts()); running >= f.options.MaxRunning {
		return sessionlog.Fail("TOO_MANY_AGENTS", "%d subagents are running: wait for one to finish", running)
	}
	session, err := f.parent.Open(Opening{Name: c.Name, Resume: c.Session, Fork: e.fork, Report: f.reportTool(c.Name)})
	if err != nil {
		return err
	}
	if c.Session == "" {
		err = describe(session.Log, c.Label, e.fork)
	}
	err = cmp.Or(err, session.Agent.Followup(orders(e.prompt)), session.Log.Flush())
	if err == nil && c.Session == "" {
		c.Session, f.children = session.Log.Header.ID, append(f.children, c)
		err = f.parent.Log.Add(ChildEvent, c.Record)
	}
	if err == nil && e.background {
		_, err = f.parent.Log.Append(c.owing(true))
	}
	if err != nil {
		return errors.Join(err, session.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.shift = &shift{Session: session, cancel: cancel, tells: e.background, done: make(chan struct{})}
	go f.work(ctx, c, c.shift)
	return nil
}

func orders(text string) sessionlog.Message { return sessionlog.PluginMessage("parent", text) }

func (f *Family) work(ctx context.Context, c *child, s *shift) {
	defer close(s.done)
	defer s.cancel()
	for {
		end, err := s.Agent.Run(ctx)
		s.err = cmp.Or(err, f.parent.Explain(end))
		f.mu.Lock()
		if s.err != nil || !s.Log.View().Waiting() {
			break
		}
		f.mu.Unlock()
	}
	defer f.mu.Unlock()
	if history := s.Log.View().History; s.err == nil {
		s.answer = strings.TrimSpace(history[len(history)-1].Message.Text())
	}
	s.err, c.shift = cmp.Or(s.err, s.Close()), nil
	if !s.tells {
		return
	}
	news := fmt.Sprintf("Subagent %s has finished:\n%s", c.Name, s.answer)
	if s.err != nil {
		news = fmt.Sprintf("Subagent %s stopped early (%v). send_message lets it carry on.", c.Name, s.err)
	}
	// A log that has failed also fails the parent's next step.
	_ = f.parent.Agent.Steer(sessionlog.PluginMessage("subagent", news))
	_, _ = f.parent.Log.Append(c.owing(false))
}

// run starts a child and waits for its answer.
func (f *Family) run(ctx context.Context, e errand) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	name, s, err := f.start(e)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, s.cancel)()
	<-s.done
	if s.err != nil {
		return "", cmp.Or(ctx.Err(), error(sessionlog.Fail("SUBAGENT_FAILED", "%s stopped early (%v)", name, s.err)))
	}
	return s.answer, nil
}

// shifts returns the work that is going on. The caller holds the lock.
func (f *Family) shifts() (all []*shift) {
	for _, c := range f.children {
		if c.shift != nil {
			all = append(all, c.shift)
		}
	}
	return all
}

// Busy implements loop.Background.
func (f *Family) Busy() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.shifts(), func(s *shift) bool { return s.tells })
}

// Stop implements loop.Background.
func (f *Family) Stop() {
	f.mu.Lock()
	shifts := f.shifts()
	for _, s := range shifts {
		s.tells = false
		s.cancel()
	}
	f.mu.Unlock()
	for _, s := range shifts {
		<-s.done
	}
}

// visit calls see for each child and, if deep, for the children of those that are at work.
func (f *Family) visit(deep bool, see func(*child)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.children {
		see(c)
		if deep && c.shift != nil && c.shift.Family != nil {
			c.shift.Family.visit(deep, see)
		}
	}
}
