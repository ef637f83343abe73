//go:build linux

package dsh_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// These tests take the terminal and the page through the same steps.

// frontEnd is a front end, as a person uses it.
type frontEnd interface {
	enter(text string)
	draft(text string) // types without sending
	sees(text string)
	answered(text string)
	text() string
	approve(option string)
	deny(reason string)
	setMode(mode string)
	hasMode(mode string)
	hasDraft(text string)
	newSession()
	fork()
	stop()
	endJob()
	// restart ends dsh with a signal, starts it again, and opens the latest session.
	restart(signal string)
}

func inBoth(t *testing.T, test func(t *testing.T, u *user, open func() frontEnd)) {
	for name, open := range map[string]func(*user, *mounttest.Workspace) frontEnd{"terminal": openTerminal, "page": openPage} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			w := u.inRepository(false)
			test(t, u, func() frontEnd { return open(u, w) })
		})
	}
}

const askAboutAll = "- {id: permissions, config: {rules: [{tool: bash, action: ask}, {tool: write, action: ask}]}}"

func TestApprovalsForTheSessionAndDenialsWithAReason(t *testing.T) {
	inBoth(t, func(t *testing.T, u *user, open func() frontEnd) {
		u.configure(askAboutAll)
		u.script(bash("echo x >> count"), bash("echo x >> count"),
			Use("write", Args{"path": "db/a", "content": "under another name\n"}), write("db/b", "b"), write("c", "c"))
		f := open()
		f.enter("task")
		f.approve("Allow this command for this session")
		f.sees("under another name")
		f.approve("Allow changes in db/ for this session")
		f.sees("write: c")
		f.deny("you need no new file")
		f.answered("done")
		expect(t, []string{u.read("count"), u.read("db/b"), u.read("c"), u.results()[4]},
			"^x\nx\n$", "^b$", "missing", "the user said no: you need no new file")
		f.enter("/allow")
		f.sees("Allow changes in db/ for this session")
	})
}

func TestLiveOutputOwnCommandsDiffAndD7Skills(t *testing.T) {
	inBoth(t, func(t *testing.T, u *user, open func() frontEnd) {
		u.write(".agents/skills/review/SKILL.md", "---\nname: review\ndescription: Look it over\n---\nCheck the spelling.\n")
		u.script(bash("echo live-$((6*7)); until [ -e go ]; do sleep 0.05; done"),
			write("mine", "agent's line\n"), read("mine"),
			bash("echo shell-$((4*4)) >> mine; echo made-$((5*5)) > new"), Say("written"))
		f := open()
		f.enter("!echo own-$((7*8)); echo hers-$((2*3)) > theirs; until [ -e on ]; do sleep 0.05; done; echo end-$((3*3))")
		f.sees("own-56")
		u.write("on", "")
		f.answered("end-9")
		if len(u.server.Requests()) > 0 {
			t.Error("a command started a turn")
		}
		f.draft("/rev")
		f.sees("Look it over")
		f.enter("iew closely")
		f.sees("live-42")
		u.write("go", "")
		f.answered("written")
		expect(t, []string{u.told()}, "The user ran.*own-56.*/review closely.*Check the spelling")
		f.enter("/diff")
		f.sees("shell-16")
		expect(t, []string{f.text(), f.text()}, "made-25", "!hers-6")
	})
}

func TestW6TheModeShownIsTheModeThatHolds(t *testing.T) {
	inBoth(t, func(t *testing.T, u *user, open func() frontEnd) {
		u.script(Say("hello there"), write("f", "x"), Say("tried once"), write("f", "x"), Say("tried twice"))
		f := open()
		f.setMode("danger-full-access")
		f.newSession()
		f.hasMode("workspace-write")
		f.enter("hi")
		f.answered("hello there")
		f.setMode("read-only")
		f.restart("KILL")
		f.hasMode("read-only")
		f.setMode("workspace-write")
		f.setMode("read-only")
		f.fork()
		f.hasMode("read-only")
		f.enter("write it")
		f.answered("tried once")
		u.expectFile("f", "(missing)")

		f.setMode("danger-full-access")
		f.restart("TERM")
		f.hasMode("workspace-write") // resuming never widens what the settings give
		u.env = append(u.env, "DSH_PERMISSION_MODE=read-only")
		f.restart("TERM")
		f.hasMode("read-only")
		f.enter("again")
		f.answered("tried twice")
		u.expectFile("f", "(missing)")
	})
}

func growing(name string) string { return "while :; do echo x >> " + name + "; sleep 0.02; done" }

func (u *user) waitFor(names ...string) {
	u.t.Helper()
	for _, name := range names {
		mounttest.Eventually(u.t, name+" is written", func() bool { _, err := os.Stat(u.path(name)); return err == nil })
	}
}

func (u *user) expectStill(names ...string) {
	u.t.Helper()
	before := map[string]string{}
	for _, name := range names {
		before[name] = u.read(name)
	}
	time.Sleep(300 * time.Millisecond)
	for _, name := range names {
		u.expectFile(name, before[name])
	}
}

var (
	inBackground = Use("bash", Args{"command": growing("job"), "run_in_background": true})
	escaping     = bash("setsid timeout 100 sh -c '" + growing("own-session") + "' & " +
		"timeout 100 sh -c '" + growing("own-group") + "' | tail")
)

func TestW7StopEndsAllButTheJobsThatAreShown(t *testing.T) {
	inBoth(t, func(_ *testing.T, u *user, open func() frontEnd) {
		u.script(inBackground, escaping)
		f := open()
		f.enter("task")
		u.waitFor("job", "own-session", "own-group")
		f.stop()
		f.answered("Stopped.")
		u.expectStill("own-session", "own-group")
		f.endJob()
		f.sees("Ended job bash-1")
		u.expectStill("job")
	})
}

func TestW10ARestartKeepsTextAndSaysWhatDidNotRun(t *testing.T) {
	inBoth(t, func(t *testing.T, u *user, open func() frontEnd) {
		u.configure(askAboutAll)
		u.script(Reply{Text: "thinking aloud", Hang: true}, bash("touch ran"))
		f := open()
		f.enter("task")
		f.sees("thinking aloud")
		f.enter("this one waits")
		f.sees("next step")
		f.draft("half a thought")
		f.hasDraft("half a thought")
		f.restart("TERM")
		f.sees("this one waits")
		f.hasDraft("half a thought")

		f.enter(", and the rest")
		f.sees("bash: touch ran")
		mounttest.Eventually(t, "the question is logged", func() bool {
			return strings.Contains(u.dsh("sessions", "export").stdout.String(), "approval/asked")
		})
		f.restart("KILL")
		f.enter("carry on")
		f.answered("done")
		expect(t, []string{f.text(), u.read("ran")}, "did not run", "missing")
	})
}

func TestW5ATaskOnATerminalTakesNoAnswerThatWasTypedAhead(t *testing.T) {
	u := newUser(t)
	u.configure(askAboutAll)
	u.script(bash("touch first"), bash("echo x >> count"), bash("echo x >> count"))
	shown := u.onTerminalAfter("y\ny\n", "not that one\n1\n", "task")
	expect(t, []string{u.read("first"), u.results()[0], u.read("count"), shown},
		"missing", "the user said no: not that one", "^x\nx\n$", "1. Allow this command.*ignored")
}

func TestTheAgentCannotReadADraft(t *testing.T) {
	mounttest.Need(t, "bwrap")
	u := newUser(t)
	u.configure("- {id: sandbox, config: {backends: [bwrap]}}") // Landlock hides nothing under /tmp, where this home is
	draft := u.home + "/drafts/any"
	u.write(draft, "a private thought")
	expect(t, u.play(read(draft), bash("cat "+draft)), "!private thought", "!private thought")
}
