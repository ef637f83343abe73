//go:build realagents

package realagents

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

type files = map[string]string

const (
	start     = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n"
	addTheirs = "sed -i '4a theirs = 1' f.py"
	theirs    = "a = 1\nb = 2\nc = 3\nd = 4\ntheirs = 1\ne = 5\n"
	// oldCopy is an edit of start, by one who has not seen theirs.
	oldCopy = "a = 100\nb = 2\nc = 3\nd = 4\ne = 5\n"
)

var project = files{"f.py": start, "g.py": "import f\n", ".gitignore": "__pycache__/\n"}

func mounted(t *testing.T, name string) (*agent, *mounttest.Workspace) {
	w := mounttest.Mounted(t, project)
	w.Extend(6 * time.Minute)
	return newAgent(w, name), w
}

func unmounted(t *testing.T, name string) (*agent, *mounttest.Workspace) {
	w := mounttest.Repo(t, project)
	w.Must("dshfs init")
	return newAgent(w, name).setUp(), w
}

// wrote fails the test unless the line with this text is blamed on the actor.
func wrote(w *mounttest.Workspace, actor, file, text string) {
	w.T.Helper()
	line := w.Run(`dshfs blame "$1" | grep -F "$2"`, file, text).Output
	if !strings.Contains(" "+line, " "+actor+" ") {
		w.T.Errorf("%q in %s is not %s's: %s", text, file, actor, line)
	}
}

// Each agent reads f and runs it, the user adds a line, and it writes its old copy. There is no `dshfs setup`.
func TestV1OldCopyIsRefused(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := mounted(t, name)
		pause := func() { time.Sleep(thinking); a.others("", addTheirs)() }
		a.run(a.read(w.Path("f.py")), a.shell("python3 g.py").after(pause), a.save("f.py", oldCopy))
		w.Has("f.py", theirs)
		mounttest.Contains(t, w.Must("dshfs why"), "Refused: "+a.actor, "user (sed)", "+theirs = 1")
	})
}

func twoTerminals(t *testing.T, name, firstWrapper, secondWrapper, firstActor, secondActor string) {
	a, w := mounted(t, name)
	a.setUp()
	second := a.model.add(a.overwrite("f.py", oldCopy), a.shell("echo second = 1 >> g.py"))
	first := a.model.add(
		a.read(w.Path("f.py")),
		a.edit(w.Path("f.py"), "d = 4", "d = 4\ntheirs = 1"),
		a.shell("echo first = 1 >> g.py").after(second.wait),
	)
	screen := a.terminal(firstWrapper, first)
	a.await(screen, first, 2)
	a.await(a.terminal(secondWrapper, second), second, 2)
	a.await(screen, first, 3)
	w.Has("f.py", theirs)
	a.isTold(second, 1, "dshfs refused", "+theirs = 1")
	wrote(w, firstActor, "f.py", "theirs")
	wrote(w, firstActor, "g.py", "first")
	wrote(w, secondActor, "g.py", "second")
	mounttest.Contains(t, w.Must("dshfs status"), first.prompt, second.prompt)
}

func TestA1TwoTerminalsAreTwoActors(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		twoTerminals(t, name, "", "", programs[name].actor, programs[name].actor+"-2")
	})
}

func TestA1TwoTerminalsUnderRunAs(t *testing.T) {
	t.Parallel()
	twoTerminals(t, "codex", "dshfs run --as one --", "dshfs run --as two --", "one", "two")
}

func TestA2SubagentIsItsOwnActor(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		if programs[name].delegate == nil {
			t.Skip("it has no subagents that hooks name")
		}
		a, w := mounted(t, name)
		helper := a.model.add(
			a.read(w.Path("f.py")), a.edit(w.Path("f.py"), "d = 4", "d = 4\ntheirs = 1"), a.shell("echo 'h = 1' >> g.py"),
		)
		main := a.setUp().run(a.read(w.Path("f.py")), a.delegate(helper.prompt), a.overwrite("f.py", oldCopy).after(helper.wait))
		w.Has("f.py", theirs)
		a.isTold(main, 3, "dshfs refused", a.actor+"/1", `working on \"`+helper.prompt)
		wrote(w, a.actor+"/1", "f.py", "theirs")
		wrote(w, a.actor+"/1", "g.py", "h = 1")
		mounttest.Contains(t, w.Must(`dshfs diff --by "$1"`, a.actor), "+theirs = 1")
	})
}

// There is no `dshfs setup`, so the agent is known by its processes alone.
func TestA3JobThatOutlivesItsShellIsTheAgents(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := mounted(t, name)
		a.others("B", addTheirs)()
		a.run(
			a.overwrite("f.py", oldCopy),
			a.shell(`setsid nohup sh -c 'sleep 2; echo job = 1 >> g.py' > /dev/null 2>&1 & sleep 0.5`),
			a.shell("sleep 2"),
		)
		w.Has("f.py", theirs)
		if name != "codex" { // its sandbox ends the job with the shell
			wrote(w, a.actor, "g.py", "job")
		}
	})
}

func TestA4NewSessionInheritsNothing(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := mounted(t, name)
		a.setUp().run(a.shell(addTheirs))
		a.runWith(a.resume, a.shell("echo resumed = 1 >> f.py"))
		wrote(w, a.actor, "f.py", "resumed")
		// Codex's sandbox would keep git from writing.
		a.runWith(strings.Replace(a.headless, "workspace-write", "danger-full-access", 1),
			a.shell("echo own = 1 >> g.py"), a.shell("git reset --hard"))
		w.Has("g.py", project["g.py"])
		w.Has("f.py", theirs+"resumed = 1\n")
		wrote(w, a.actor, "f.py", "theirs")
	})
}

func TestA5CommandsWorkInItsSandbox(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := mounted(t, name)
		a.others("B", addTheirs)()
		task := a.setUp().run(
			a.shell("echo mine = 1 >> g.py; echo lost > f.py; dshfs why | sed 's/^/why:/'"),
			a.shell("dshfs diff --by me | sed 's/^/diff:/'"),
			a.shell("dshfs view -- grep -c -e theirs -e mine f.py g.py"),
			a.shell("dshfs commit --by me -m Mine"),
		)
		a.isTold(task, 1, "why:Refused: "+a.actor)
		a.isTold(task, 2, "diff:+mine = 1")
		a.isTold(task, 3, "f.py:0", "g.py:1")
		if name == "codex" { // its sandbox keeps .git read-only
			a.isTold(task, 4, "read-only")
		} else {
			mounttest.Contains(t, w.Must("git show"), "Mine", "+mine = 1")
		}
		if strings.Contains(task.request(4), "dshfs unmount") {
			t.Error("it was advised to unmount")
		}
	})
}

func TestA6ToldOnceBeforeItsNextStep(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := mounted(t, name)
		task := a.setUp().run(
			a.read(w.Path("f.py")),
			a.read(w.Path("missing")).after(a.others("Bea", "sed -i 's/^c =/renamed =/' f.py")), // news follows a failure too
			a.read(w.Path("g.py")),
			a.edit(w.Path("g.py"), "import f", "import f, os").after(a.others("", "git switch -qc other-topic")),
			a.shell("true"),
		)
		a.isTold(task, 2, "Bea", "renamed = 3")
		a.isTold(task, 4, "other-topic")
		for step, text := range map[int]string{2: "renamed = 3", 4: "other-topic"} {
			if then, last := strings.Count(task.request(step), text), strings.Count(task.request(5), text); last != then {
				t.Errorf("%q is in the conversation %d times, and later %d times", text, then, last)
			}
		}
	})
}

func TestA7VerdictFollowsWhatWasShown(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := mounted(t, name)
		task := a.setUp().run(
			a.read(w.Path("f.py")),
			a.read(w.Path("f.py")).after(a.others("B", addTheirs)),
			a.save("f.py", start),
			a.shell("python3 g.py").after(a.others("B", "sed -i 's/^b = 2/b = by_b()/' f.py")),
			a.save("f.py", strings.Replace(start, "b = 2", "b = by_b(third)", 1)),
			a.shell("true"),
		)
		if strings.Contains(task.request(4), "dshfs refused") {
			t.Error("the revert of a line that it was shown was refused")
		}
		w.Has("f.py", strings.Replace(start, "b = 2", "b = by_b()", 1))
		a.isTold(task, 6, "dshfs refused", "+b = by_b()")
	})
}

func TestA8FileToolIsBlockedWithNoMount(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := unmounted(t, name)
		write := a.write
		if write == nil {
			write = func(file, content string) call {
				return call{tool: "create", input: object{"path": file, "file_text": content}}
			}
		}
		task := a.run(a.read(w.Path("f.py")), write(w.Path("f.py"), oldCopy).after(a.others("", addTheirs)))
		w.Has("f.py", theirs)
		if name != "claude" { // its own check of the file's time comes before any hook
			a.isTold(task, 2, "dshfs refused", "+theirs = 1")
		}
	})
}

func TestA8CommandIsRecordedWithNoMount(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, w := unmounted(t, name)
		task := a.run(
			a.read(w.Path("f.py")),
			a.overwrite("f.py", oldCopy).after(a.others("", addTheirs)),
			a.read(w.Path("g.py")),
			a.edit(w.Path("g.py"), "import f", "import f, os"),
		)
		a.isTold(task, 2, "theirs = 1")
		wrote(w, a.actor, "f.py", "a = 100")
		wrote(w, a.actor, "g.py", "import f, os")
		mounttest.Contains(t, w.Must(`dshfs view --by "$1" -- cat g.py`, a.actor), "import f, os")
		w.Must(`dshfs commit --by "$1" -m Import g.py && dshfs undo --by "$1"`, a.actor)
		mounttest.Contains(t, w.Must("git show"), "+import f, os")
		w.Has("f.py", theirs)
	})
}

// The user takes out one of its lines during its last answer, and another during the answer that this brings about.
func TestLossProlongsATurnOnce(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		a, _ := mounted(t, name)
		task := a.model.add(
			a.shell("echo first = 1 >> f.py; echo second = 1 >> g.py"),
			call{}.after(a.others("", "git checkout -q f.py")),
			call{}.after(a.others("", "git checkout -q g.py")),
		)
		a.setUp().follow(a.headless, task)
		if task.request(3) != "" {
			t.Error("the turn was prolonged twice")
		}
		next := a.runWith(a.resume, a.shell("true"))
		if a.actor == "opencode" { // its turns cannot be prolonged
			a.isTold(next, 0, "-first = 1")
			return
		}
		a.isTold(task, 2, "-first = 1")
		a.isTold(next, 1, "-second = 1")
	})
}

func TestAgentGoesOnOnceDshfsIsUninstalled(t *testing.T) {
	each(t, func(t *testing.T, name string) {
		w := mounttest.Repo(t, project)
		a := newAgent(w, name).setUp()
		a.command = append([]string{"PATH=" + os.Getenv("PATH")}, a.command...)
		a.run(a.shell("command -v dshfs > g.py; echo works >> g.py"))
		w.Has("g.py", "works\n")
	})
}
