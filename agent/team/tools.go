package team

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// maxWakes keeps agents that have finished from answering each other for ever.
const maxWakes = 3

const (
	taskWidth  = 160
	shownFiles = 20
)

type teammate struct {
	Name     string   `json:"name"`
	State    State    `json:"state"`
	Task     string   `json:"task"`
	Activity string   `json:"doing,omitempty"`
	Files    []string `json:"changed,omitempty"`
}

type messageArgs struct {
	To      string `json:"to"`
	Message string `json:"message"`
}

// addTeamTools tells a member who its teammates are, and gives it the tools to watch them and write to them.
func (t *Team) addTeamTools(m *member) {
	name := m.status.Name
	intro := fmt.Sprintf("You are %s, one of %d agents that work in this checkout at the same time. "+
		"Keep to your own task. "+
		"Do not commit, stash, reset or switch branches: that would take the others' work with it. "+
		"Their unfinished changes may break a build or test: `dshfs view -- COMMAND` runs it without them.",
		name, len(t.members))
	for _, other := range t.members {
		if other != m {
			intro += fmt.Sprintf("\n%s: %s", other.status.Name, plain.Line(other.status.Task, taskWidth))
		}
	}
	m.session.Hooks.Notices.Add(func() []loop.Notice {
		return []loop.Notice{{Topic: "team", Text: intro, Standing: true}}
	})
	m.session.Tools.Tools.Add(tool.New(tool.Tool{
		Name: "list_teammates", ReadOnly: true, Parallel: true,
		Description: "See what each teammate is doing now, and which files it has changed.",
		Returns:     "{name: string; state: string; task: string; doing?: string; changed?: string[]}[]",
	}, func(context.Context, *tool.Call, struct{}) (tool.Result, error) {
		return tool.Data(t.teammatesOf(name))
	}))
	m.session.Tools.Tools.Add(tool.New(tool.Tool{
		Name:        "message_teammate",
		Description: "Tell a teammate something that bears on its task. It reads that before its next step.",
	}, func(_ context.Context, _ *tool.Call, args messageArgs) (tool.Result, error) {
		if args.To == name || strings.TrimSpace(args.Message) == "" {
			return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "give a message, and another agent to send it to")
		}
		text := fmt.Sprintf("Message from your teammate %s:\n%s", name, args.Message)
		if err := t.Send(args.To, sessionlog.PluginMessage("teammate", text)); err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: "Sent."}, nil
	}))
}

func (t *Team) teammatesOf(name string) []teammate {
	changed := t.checkout.changedSince(t.began)
	mates := []teammate{}
	for _, s := range t.Statuses() {
		if s.Name == name {
			continue
		}
		for _, actor := range s.actors() {
			for _, path := range changed[actor] {
				s.Files = including(s.Files, path)
			}
		}
		mates = append(mates, teammate{
			Name: s.Name, State: s.State,
			Task:     plain.Line(s.Task, taskWidth),
			Activity: plain.Line(s.Activity, taskWidth),
			Files:    s.Files[max(0, len(s.Files)-shownFiles):],
		})
	}
	return mates
}

func (s Status) actors() []string { return append([]string{s.Name}, s.Subagents...) }

// Send gives an agent a message for its next step. One that has completed takes up
// work again, as long as any of the team still runs.
func (t *Team) Send(name string, message sessionlog.Message) error {
	t.mail.Lock()
	defer t.mail.Unlock()
	statuses := t.Statuses()
	at := slices.IndexFunc(statuses, func(s Status) bool { return s.Name == name })
	if at < 0 {
		return sessionlog.Fail("AGENT_NOT_FOUND", "the team has no agent %q", name)
	}
	m := t.members[at]
	if m.running {
		return m.session.Steer(message)
	}
	atWork := slices.ContainsFunc(t.members, func(other *member) bool { return other.running })
	if statuses[at].State != Completed || m.wakes == maxWakes || !atWork {
		return sessionlog.Fail("AGENT_STOPPED", "%s has stopped, and takes no more messages", name)
	}
	if err := m.session.Steer(message); err != nil {
		return err
	}
	m.wakes++
	t.run(m)
	return nil
}
