//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/scripted"
)

// size is a column of the table. Each command is timed at a usual size, and at ten times that.
type size struct {
	column string
	factor int
}

// timeCommands times each command to its exit or, if it ends with "task", to its first request.
func (b *bench) timeCommands(u *user, s size, usual string, commands ...string) error {
	for _, command := range commands {
		for range b.rounds + 2 {
			m := newModel(func(int, []byte) scripted.Reply { return scripted.Say("done") })
			began, err := u.run(m.URL, expand(command, s)...)
			took := time.Since(began)
			m.Close()
			if err != nil {
				return err
			}
			if strings.HasSuffix(command, "task") {
				took = m.firstRequest().Sub(began)
			}
			b.table.time(fmt.Sprintf("`dsh %s`; %s", command, usual), s.column, took)
		}
	}
	return nil
}

// expand splits a command into arguments. ID becomes a prefix of the only session's id, and TASKS
// becomes a task for each agent.
func expand(command string, s size) []string {
	tasks := strings.Repeat("work ", 3*s.factor)
	return strings.Fields(strings.NewReplacer("ID", "session-", "TASKS", tasks).Replace(command))
}

// atBothSizes gives the measure a fresh user for each size.
func (b *bench) atBothSizes(measure func(u *user, s size) error) func() error {
	return func() error {
		for _, s := range []size{{"Usual", 1}, {"Ten times", 10}} {
			u, err := b.newUser()
			if err == nil {
				err = measure(u, s)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// grow takes turns until the user's one session has this many events. A step says a few lines and reads a file.
func (u *user) grow(events int) (*sessionlog.Snapshot, error) {
	const eventsAStep, stepsATurn = 25, 400
	for args := []string{"task"}; ; args = []string{"--continue", "more"} {
		m := newModel(func(step int, body []byte) scripted.Reply {
			asksForSummary := bytes.Contains(body[len(body)-500:], []byte("call no tool"))
			if step == min(stepsATurn, events/eventsAStep) || asksForSummary {
				return scripted.Say("done, or else a summary")
			}
			reply := readOne.call(step)
			reply.Text = strings.Repeat("Let me look at that again. ", 6)
			return reply
		})
		_, err := u.run(m.URL, args...)
		m.Close()
		infos, listErr := u.store().List(u.dir)
		if err = errors.Join(err, listErr); err != nil {
			return nil, err
		}
		if snap, err := sessionlog.Load(infos[0].Path); err != nil || len(snap.Events) >= events {
			return snap, err
		}
	}
}

func (u *user) store() sessionlog.Store { return app.Store(u.home + "/.dsh") }

func (b *bench) longSession(u *user, s size) error {
	snap, err := u.grow(10_000 * s.factor)
	if err != nil {
		return err
	}
	b.table.add("Events in the long session", s.column, float64(len(snap.Events)))
	return b.timeCommands(u, s, "the long session",
		"--continue task", "sessions list", "sessions show", "sessions export",
		"sessions export -f markdown", "sessions verify", "cost ID", "sessions fork")
}

// manyRequests has a short session of its own. Each request repeats the one before, so the size of their export grows
// with the square of the number of steps.
func (b *bench) manyRequests(u *user, s size) error {
	m, err := u.work(20*s.factor, readOne.call, "task")
	if err != nil {
		return err
	}
	b.table.add("MB in the requests of 20 steps", s.column, float64(m.received)/1e6)
	return b.timeCommands(u, s, "those requests", "sessions export -f requests")
}

func (b *bench) manySessions(u *user, s size) error {
	first, err := u.grow(100)
	for n := 1; err == nil && n < 100*s.factor; n++ {
		var log *sessionlog.Log
		if log, err = u.store().Fork(first, sessionlog.Whole); err == nil {
			err = log.Close()
		}
	}
	if err != nil {
		return err
	}
	return b.timeCommands(u, s, "100 sessions", "--continue task", "sessions list", "sessions list -a -n 0")
}

func (b *bench) manyPlugins(u *user, s size) error {
	hooks := `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]}}`
	err := os.WriteFile(u.dir+"/hooks.json", []byte(hooks), 0o644)
	for n := 0; err == nil && n < 5*s.factor; n++ {
		var began time.Time
		began, err = u.run("http://127.0.0.1:1", "plugin", "add", fmt.Sprint("hooks", n), "--hooks", "hooks.json")
		b.table.time("`dsh plugin add`; up to 5 plugins", s.column, time.Since(began))
	}
	if err != nil {
		return err
	}
	return b.timeCommands(u, s, "5 plugins", "plugin list", "--dump-config", "cost", "task")
}

func (b *bench) manyAgents(u *user, s size) error {
	return b.timeCommands(u, s, "3 agents", "team -q TASKS")
}
