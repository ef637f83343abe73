package viewmodel

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// MaxMessage is the most bytes that one message may have.
const MaxMessage = 4 << 20

// ErrBusy refuses what cannot be done during a turn.
var ErrBusy = errors.New("the agent is at work: stop it first, or wait")

// Conversation is one session. The agent starts only with the first message, so a session can be read while another
// process holds the lock on its log. It is safe for concurrent use.
type Conversation struct {
	ID string

	// control guards the fields down to mu. The lock order is control, the session log's lock, mu.
	control sync.Mutex
	launch  app.Launch
	session *app.Session       // nil until started
	cancel  context.CancelFunc // set while work is under way
	idle    chan struct{}      // closed when that work has ended
	loaded  os.FileInfo        // the log, as last read
	closed  bool
	// outsideTurn is set while the work under way is not a turn: a compaction, or a command of the user's.
	outsideTurn bool
	unfollow    func() // stops followProcesses
	draftFile   string // the draft that was last read or written

	mu       sync.Mutex
	thread   Thread
	settings Settings
	dir      string
	actor    string
	running  bool
	end      sessionlog.EndReason
	asks     []*Ask
	jobs     []Job
	children map[string]string // by actor: what each subagent at work is doing
	changed  chan struct{}     // closed at the next change
}

// Settings are what a person can choose about a session.
type Settings struct {
	Model  string       `json:"model"`
	Mode   sandbox.Mode `json:"mode"`
	Preset string       `json:"preset"`
}

// Update is a conversation's state, with the items that have changed.
type Update struct {
	ID    string `json:"id"`
	Rev   int    `json:"rev"`
	Title string `json:"title"`
	Dir   string `json:"dir"`
	Actor string `json:"actor"`
	Settings
	Stats
	Cost     string `json:"cost"` // of Usage, in words
	Planning bool   `json:"planning"`
	Running  bool   `json:"running"`
	// Unfinished means that the log ends inside a turn which this process is not running.
	Unfinished bool     `json:"unfinished"`
	Queued     []string `json:"queued,omitempty"`
	Subagents  []string `json:"subagents,omitempty"`
	Jobs       []Job    `json:"jobs,omitempty"` // that are running
	Ask        *Ask     `json:"ask,omitempty"`
	Items      []Item   `json:"items,omitempty"`
}

// New returns a conversation that has not begun.
func New(launch app.Launch) *Conversation {
	launch.Resume, launch.ID = "", "session-"+sessionlog.NewID()
	return newConversation(launch)
}

// Open reads an earlier session, which keeps its directory and preset.
func Open(launch app.Launch, info sessionlog.Info) (*Conversation, error) {
	launch.Resume, launch.ID = info.Path, info.ID
	launch.Dir, launch.Preset = cmp.Or(info.Cwd, launch.Dir), cmp.Or(info.AgentPreset, launch.Preset)
	c := newConversation(launch)
	if err := c.load(); err != nil {
		return nil, err
	}
	c.settings.Model = cmp.Or(launch.Model, c.thread.Model)
	return c, nil
}

func newConversation(launch app.Launch) *Conversation {
	c := &Conversation{ID: launch.ID, launch: launch, dir: launch.Dir, changed: make(chan struct{})}
	c.settings = Settings{Model: launch.Model, Mode: launch.Mode, Preset: cmp.Or(launch.Preset, config.DefaultPreset)}
	c.launch.Approver, c.launch.Asker, c.launch.Reviewer = c.approve, c.question, c.review
	c.launch.WatchChild = c.watchChild
	c.children = map[string]string{}
	c.launch.Warn = func(warning string) { c.Say(Info, warning) }
	return c
}

// change runs do under mu, and wakes those who wait.
func (c *Conversation) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	c.thread.Rev++
	close(c.changed)
	c.changed = make(chan struct{})
}

// Say shows the person a message that is not written to the log.
func (c *Conversation) Say(kind Kind, text string) { c.change(func() { c.thread.Say(kind, text) }) }

// Since returns what has changed after a Rev, and a channel that is closed at the next change.
func (c *Conversation) Since(rev int) (Update, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &c.thread
	t.Flush()
	u := Update{
		ID: c.ID, Rev: t.Rev, Title: t.Title, Dir: c.dir, Actor: c.actor,
		Settings: c.settings, Stats: t.Stats, Planning: t.Planning,
		Running: c.running, Unfinished: t.turnOpen && !c.running, Queued: t.Queued(), Jobs: c.jobs,
	}
	u.Cost = inspect.Money(t.Usage)
	u.Subagents = slices.Sorted(maps.Values(c.children))
	if len(c.asks) > 0 {
		u.Ask = c.asks[0]
	}
	for i := range t.Items {
		if t.Items[i].Rev > rev {
			u.Items = append(u.Items, t.Items[i])
		}
	}
	return u, c.changed
}

// Refresh takes in what another process has added to the log.
func (c *Conversation) Refresh() error {
	c.control.Lock()
	defer c.control.Unlock()
	if c.session != nil || c.launch.Resume == "" {
		return nil
	}
	return c.load()
}

func (c *Conversation) load() error {
	info, err := os.Stat(c.launch.Resume)
	if err != nil {
		return err
	}
	if c.loaded != nil && info.Size() == c.loaded.Size() && info.ModTime().Equal(c.loaded.ModTime()) {
		return nil
	}
	snap, err := sessionlog.Load(c.launch.Resume)
	if err != nil {
		return err
	}
	c.loaded = info
	c.change(func() {
		c.actor = cmp.Or(c.launch.Actor, app.ActorOf(snap.Header, snap.Events))
		for _, e := range snap.Events[min(c.thread.Next, len(snap.Events)):] {
			c.thread.Apply(e)
		}
	})
	mode := c.launch.ModeAfter(c.thread.Mode) // no agent runs, so nothing else writes the thread's mode
	c.change(func() { c.settings.Mode = mode })
	return nil
}

// Start starts the agent now, so that a bad setting or a missing key is reported before the first message.
func (c *Conversation) Start() error {
	c.control.Lock()
	defer c.control.Unlock()
	return c.start()
}

func (c *Conversation) start() error {
	if c.closed {
		return errors.New("the session is closed")
	} else if c.session != nil {
		return nil
	}
	launch := c.launch
	// The agent gets the mode that the person is shown, even if a settings file has changed since.
	launch.Mode = cmp.Or(launch.Mode, c.settings.Mode)
	session, err := app.Start(&launch)
	if err != nil {
		return err
	}
	// Starting can log events, such as those that end a turn which a crash left open.
	if session.Log.View().NextSeq > 0 {
		c.launch.Resume = session.Log.Path()
		if err := cmp.Or(session.Log.Flush(), c.load()); err != nil {
			return errors.Join(err, session.Close())
		}
	}
	session.Log.Watch(func(e sessionlog.Event) { c.change(func() { c.thread.Apply(e) }) })
	c.session = session
	c.unfollow = c.followProcesses(session)
	c.change(func() {
		c.actor = session.Actor
		if client, ok := kernel.Lookup(session.Kernel, app.ModelKey); ok {
			c.settings.Model, c.thread.Window = client.Info().Name, client.Info().ContextWindow
		}
		if gate, ok := kernel.Lookup(session.Kernel, app.GateKey); ok {
			c.settings.Mode = gate.Policy.Mode
		}
	})
	return nil
}

// begin starts the agent, and logs the modes that were chosen while there was no log to hold them.
func (c *Conversation) begin() error {
	if err := c.start(); err != nil {
		return err
	}
	c.mu.Lock()
	planning := c.thread.Planning
	c.mu.Unlock()
	if planning {
		if err := c.plan(true); err != nil {
			return err
		}
	}
	return c.recordMode()
}

// recordMode logs the permission mode if it has changed, so that it holds after a restart.
func (c *Conversation) recordMode() error {
	c.mu.Lock()
	mode, logged := c.settings.Mode, c.thread.Mode
	c.mu.Unlock()
	if mode == logged {
		return nil
	}
	return logMode(c.session.Log, mode)
}

func logMode(log *sessionlog.Log, mode sandbox.Mode) error {
	if mode == "" {
		return nil
	}
	if err := log.Add(sessionlog.SandboxMode, map[string]sandbox.Mode{"mode": mode}); err != nil {
		return err
	}
	return log.Sync()
}

// release ends the agent, and leaves its log to be resumed.
func (c *Conversation) release() error {
	session := c.session
	if session == nil {
		return nil
	}
	c.unfollow()
	c.session = nil
	if session.Log.View().NextSeq > 0 {
		c.launch.Resume = session.Log.Path()
	}
	return session.Close()
}
