package team

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/tools/delegate"
	"github.com/dshfs/dshfs/internal/agent/tools/files"
	"github.com/dshfs/dshfs/sessionlog"
)

// State is where an agent is in its work.
type State string

// An agent that failed or was interrupted can be resumed.
const (
	Running     State = "running"
	Completed   State = "completed"
	Failed      State = "failed"
	Interrupted State = "interrupted"
)

// Status is the progress of one agent. The counts include its subagents.
type Status struct {
	Name     string `json:"name"`
	Task     string `json:"task"`
	Session  string `json:"session"`
	State    State  `json:"state"`
	Activity string `json:"activity,omitempty"` // its latest call, while it runs
	Answer   string `json:"answer,omitempty"`
	Error    string `json:"error,omitempty"`

	Steps        int              `json:"steps"`
	Refused      int              `json:"refused"` // writes that met another's change
	Merged       int              `json:"merged"`  // edits that landed beside one
	Usage        sessionlog.Usage `json:"usage"`
	Milliseconds int64            `json:"milliseconds"`
	Files        []string         `json:"files"` // what its file tools have changed
	Subagents    []string         `json:"subagents,omitempty"`

	// Wait fills in the rest.
	Changes []Change `json:"changes"`
	Commits []string `json:"commits,omitempty"`
}

// Change is one actor's uncommitted work on one file.
type Change struct {
	Actor string `json:"actor"`
	Path  string `json:"path"`
	Diff  string `json:"diff"`
}

// member is one agent of a team.
type member struct {
	task    Task
	session *app.Session
	running bool
	wakes   int

	mu     sync.Mutex // guards all below. Log watchers take it, so no log may be called under it
	status Status
	since  time.Time
}

func (m *member) update(change func(*Status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.status)
}

// watchChild counts a subagent's work as the member's.
func (m *member) watchChild(child *app.Session) {
	child.Log.Watch(func(e sessionlog.Event) { m.record(e, false) })
	m.update(func(s *Status) { s.Subagents = including(s.Subagents, child.Actor) })
}

func including(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// record updates the status from an event of the member's own log, or of a subagent's. It ignores decoding errors,
// since this process wrote the events.
func (m *member) record(e sessionlog.Event, own bool) {
	switch e.Type {
	case sessionlog.AssistantMessage:
		d, _ := sessionlog.Decode[sessionlog.AssistantData](e)
		m.update(func(s *Status) {
			s.Steps++
			if d.Usage != nil {
				s.Usage = s.Usage.Plus(*d.Usage)
			}
			if own {
				s.Answer = cmp.Or(strings.TrimSpace(d.Message.Text()), s.Answer)
			}
		})
	case sessionlog.ToolCall:
		d, _ := sessionlog.Decode[sessionlog.CallData](e)
		m.update(func(s *Status) { s.Activity = inspect.CallLine(d.Name, d.Arguments) })
	case sessionlog.Retry:
		d, _ := sessionlog.Decode[sessionlog.RetryData](e)
		m.update(func(s *Status) { s.Activity = "retrying after " + d.Failure.Code })
	case files.ObservedEvent:
		d, _ := sessionlog.Decode[struct{ By, Key string }](e)
		m.update(func(s *Status) { s.count(d.By, tool.Display(m.session.Log.Header.Cwd, d.Key)) })
	}
}

func (s *Status) count(by, path string) {
	switch by {
	case files.ByRefusal:
		s.Refused++
	case files.ByMerge:
		s.Merged++
		fallthrough
	case files.ByWriting:
		s.Files = including(s.Files, path)
	}
}

func (m *member) stopped(err error, interrupted bool) {
	m.update(func(s *Status) {
		s.State = Completed
		s.Activity = ""
		s.Milliseconds += time.Since(m.since).Milliseconds()
		if interrupted {
			s.State = Interrupted
		} else if err != nil {
			s.State = Failed
			s.Error = err.Error()
		}
	})
}

// descendants names the subagents that a resumed session has had, whose work is also its own.
func descendants(store sessionlog.Store, events []sessionlog.Event) (names []string) {
	for child := range sessionlog.Each[delegate.Record](events, delegate.ChildEvent) {
		names = append(names, child.Name)
		info, _ := store.Find(child.Session)
		if snap, err := sessionlog.Load(info.Path); err == nil && snap.Header.ID == child.Session {
			names = append(names, descendants(store, snap.Header.Own(snap.Events))...)
		}
	}
	return names
}
