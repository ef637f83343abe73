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
	"github.com/dshfs/dshfs/internal/scripted"
	"github.com/dshfs/dshfs/sessionlog"
)

// sizes name the columns. Each command is timed at a usual size, and at ten times that.
var sizes = []struct {
	column string
	factor int
}{{"Usual", 1}, {"Ten times", 10}}

// timeCommand times dsh to its first request if it makes one, and otherwise to its exit.
func (b *bench) timeCommand(u *user, size, column string, args ...string) error {
	for range b.rounds + 2 {
		var ended time.Time
		m := newModel(func(int, []byte) scripted.Reply {
			if ended.IsZero() {
				ended = time.Now()
			}
			return scripted.Say("done")
		})
		began, err := u.run(m.URL, args...)
		exited := time.Now()
		if m.Close(); err != nil {
			return err
		}
		if ended.IsZero() {
			ended = exited
		}
		name := strings.ReplaceAll(strings.Join(args, " "), " session-", " ID")
		b.table.time(fmt.Sprintf("`dsh %s`, %s", name, size), column, ended.Sub(began))
	}
	return nil
}

// grow takes turns until the user's one session has this many events. A step says a few lines and reads a file.
func (u *user) grow(events int) (*sessionlog.Snapshot, error) {
	const eventsAStep, stepsATurn = 25, 400
	for args := []string{"task"}; ; args = []string{"--continue", "more"} {
		m := newModel(func(step int, body []byte) scripted.Reply {
			if step == min(stepsATurn, events/eventsAStep) || bytes.Contains(body[len(body)-500:], []byte("call no tool")) {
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

func (b *bench) longSessions() error {
	for _, size := range sizes {
		u, err := b.newUser()
		if err != nil {
			return err
		}
		if _, err := u.grow(10_000 * size.factor); err != nil {
			return err
		}
		for _, command := range []string{
			"--continue more", "sessions list", "sessions show", "sessions export", "sessions export -f markdown", "sessions verify",
			"cost session-", "sessions fork",
		} {
			if err := b.timeCommand(u, "10,000 events", size.column, strings.Fields(command)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) manySessions() error {
	for _, size := range sizes {
		u, err := b.newUser()
		if err != nil {
			return err
		}
		first, err := u.grow(100)
		if err != nil {
			return err
		}
		for range 100*size.factor - 1 {
			log, err := u.store().Fork(first, sessionlog.Whole)
			if err == nil {
				err = log.Close()
			}
			if err != nil {
				return err
			}
		}
		for _, command := range []string{"--continue more", "sessions list", "sessions list -a -n 0"} {
			if err := b.timeCommand(u, "100 sessions", size.column, strings.Fields(command)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) manyPlugins() error {
	for _, size := range sizes {
		u, err := b.newUser()
		if err != nil {
			return err
		}
		hooks := `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]}}`
		err = os.WriteFile(u.dir+"/hooks.json", []byte(hooks), 0o644)
		for n := 0; err == nil && n < 5*size.factor; n++ {
			_, err = u.run("http://127.0.0.1:1", "plugin", "add", fmt.Sprint("hooks", n), "--hooks", "hooks.json")
		}
		for _, args := range [][]string{{"plugin", "list"}, {"--dump-config"}, {"cost"}, {"task"}} {
			if err == nil {
				err = b.timeCommand(u, "5 plugins", size.column, args...)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
