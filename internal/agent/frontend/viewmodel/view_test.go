//go:build linux

package viewmodel

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/mounttest"
	"github.com/dshfs/dshfs/test/support/scripted"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func launchWith(t *testing.T, replies ...scripted.Reply) app.Launch {
	server := scripted.Start(t, scripted.Steps(replies...))
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return app.Launch{
		Selection: config.Selection{Home: t.TempDir(), Profile: config.TerminalProfile}, Dir: dir,
		Env:   config.Env{"DEEPSEEK_API_KEY": scripted.Key, "DEEPSEEK_BASE_URL": server.URL, "PATH": os.Getenv("PATH")},
		Layer: []byte("- {id: loop, config: {retry: {maxRetries: 1, initialDelayMs: 1}}}"),
	}
}

func until(t *testing.T, c *Conversation, holds func(Update) bool) Update {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		u, changed := c.Since(0)
		if holds(u) {
			return u
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("gave up at %+v", u)
		}
	}
}

func idle(u Update) bool { return !u.Running }

func shown(u Update) (lines []string) {
	for _, item := range u.Items {
		if item.Kind != Notice && item.Kind != Withdrawn {
			lines = append(lines, string(item.Kind)+": "+item.Text+item.Call.Subject+item.Call.Diff)
		}
	}
	return lines
}

func reopen(t *testing.T, launch app.Launch, id string) *Conversation {
	info, err := app.Store(launch.Home).Find(id)
	check(t, err)
	c, err := Open(launch, info)
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func TestASessionReadsTheSameLiveAndLater(t *testing.T) {
	t.Parallel()
	launch := launchWith(t,
		scripted.Reply{Text: "this attempt is lost", Cut: true},
		scripted.Reply{Reasoning: "why", Text: "what", Calls: []scripted.Call{{Name: "write", Args: scripted.Args{"file_path": "f", "content": "a\nb\n"}}}},
		scripted.Say("done"))
	c := New(launch)
	check(t, c.Send("task"))
	live := until(t, c, idle)
	check(t, c.Close())
	later, _ := reopen(t, launch, c.ID).Since(0)

	got := shown(live)
	want := []string{"reasoning: why", "answer: what", "tool: f+a\n+b\n", "answer: done"}
	if len(got) != 6 || !strings.Contains(got[1], "Retry 1") || !slices.Equal(got[2:], want) {
		t.Errorf("live: %q", got)
	}
	if !slices.Equal(shown(later), got) || later.Stats != live.Stats || later.Settings != live.Settings || later.Actor != live.Actor {
		t.Errorf("later: %+v\nlive: %+v", later, live)
	}
}

func TestAReaderFollowsTheWriterAndTakesNoLock(t *testing.T) {
	t.Parallel()
	launch := launchWith(t, scripted.Say("one"), scripted.Say("two"), scripted.Say("three"))
	writer := New(launch)
	check(t, writer.Send("first"))
	until(t, writer, idle)
	reader := reopen(t, launch, writer.ID)
	before, _ := reader.Since(0)
	if err := reader.Send("too early"); err == nil {
		t.Error("two conversations wrote one log")
	}
	check(t, writer.Send("second"))
	until(t, writer, idle)
	check(t, errors.Join(reader.Refresh(), writer.Close()))
	if news, _ := reader.Since(before.Rev); !slices.Equal(shown(news), []string{"user: second", "answer: two"}) {
		t.Errorf("news: %q", shown(news))
	}
	check(t, reader.Send("third"))
	all := until(t, reader, idle)

	at := slices.IndexFunc(all.Items, func(item Item) bool { return item.Text == "second" })
	fork, err := reader.Fork(all.Items[at].Boundary)
	check(t, err)
	forked, _ := reopen(t, launch, fork.ID).Since(0)
	if len(shown(all)) != 6 || !slices.Equal(shown(forked), shown(all)[:2]) {
		t.Errorf("all: %q, forked: %q", shown(all), shown(forked))
	}
}

func TestAnApprovalTakesOnlyOneOfItsOptions(t *testing.T) {
	t.Parallel()
	args := scripted.Args{"file_path": "f", "content": "x", "sandbox_permissions": "danger-full-access", "justification": "needed"}
	launch := launchWith(t, scripted.Use("write", args), scripted.Say("done"))
	c := New(launch)
	defer c.Close()
	check(t, c.Send("task"))
	open := until(t, c, func(u Update) bool { return u.Ask != nil }).Ask
	deny := len(open.Options) - 1
	for _, reply := range []Reply{
		{}, {Chosen: []int{Allow}, Text: "no"}, {Chosen: []int{deny + 1}}, {Chosen: []int{-1}}, {Chosen: []int{Allow, deny}},
	} {
		if c.Answer(open.ID, reply) == nil {
			t.Fatalf("%+v was taken", reply)
		}
	}
	if err := c.Configure(Settings{Mode: "read-only"}); !errors.Is(err, ErrBusy) || open.Call.Diff != "+x\n" {
		t.Errorf("configuring during a turn: %v; the diff to approve: %q", err, open.Call.Diff)
	}
	check(t, c.Answer(open.ID, Reply{Chosen: []int{deny}}))
	until(t, c, idle)
	if _, err := os.Stat(filepath.Join(launch.Dir, "f")); err == nil || c.Answer(open.ID, Reply{Chosen: []int{Allow}}) == nil {
		t.Error("a denial did not hold")
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	c := New(launchWith(t, scripted.Say("done")))
	defer c.Close()
	check(t, c.Start())
	before, _ := c.Since(0)
	for i, err := range []error{
		c.Send(" \n"), c.Send("\xff"), c.Send(strings.Repeat("x", MaxMessage+1)),
		c.Configure(Settings{Mode: "all"}), c.Configure(Settings{Preset: "none"}), c.Compact(),
	} {
		if err == nil {
			t.Errorf("input %d was taken", i)
		}
	}
	check(t, c.Send("task"))
	if after := until(t, c, idle); !reflect.DeepEqual(after.Settings, before.Settings) || c.Outcome().Kind != sessionlog.Completed {
		t.Errorf("%+v, %+v", after, c.Outcome())
	}
}

func TestStoppingACommandStartsNoTurn(t *testing.T) {
	t.Parallel()
	mounttest.Need(t, "bash")
	c := New(launchWith(t, scripted.Say("never")))
	defer c.Close()
	check(t, c.Enter("!echo $((6*7)); sleep 100"))
	until(t, c, func(u Update) bool { return strings.Contains(strings.Join(shown(u), ""), "42") })
	if err := c.Enter("!true"); !errors.Is(err, ErrBusy) {
		t.Errorf("a second command: %v", err)
	}
	check(t, c.Enter("waiting"))
	unsent := c.Stop()
	got := shown(until(t, c, idle))
	if !slices.Equal(unsent, []string{"waiting"}) || len(got) != 2 ||
		!strings.Contains(got[0], "42") || got[1] != "unsent: waiting" {
		t.Errorf("given back: %q; shown: %q", unsent, got)
	}
}

func TestAForkFromAnEarlierTurnHasTheModeThatHoldsNow(t *testing.T) {
	t.Parallel()
	launch := launchWith(t, scripted.Say("one"), scripted.Say("two"))
	c := New(launch)
	defer c.Close()
	var last Update
	for _, text := range []string{"first", "second"} {
		check(t, c.Send(text))
		last = until(t, c, idle)
	}
	check(t, c.Configure(Settings{Mode: "read-only"}))
	at := slices.IndexFunc(last.Items, func(item Item) bool { return item.Text == "second" })
	fork, err := c.Fork(last.Items[at].Boundary)
	check(t, err)
	if later, _ := reopen(t, launch, fork.ID).Since(0); later.Mode != "read-only" {
		t.Errorf("the fork is in %s", later.Mode)
	}
}
