//go:build linux

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// Who is who. test/realagents has these rows with the real programs.

// credited lists "actor path" for each change, sorted.
func credited(w *mounttest.Workspace) string {
	var all []string
	for _, entry := range decode[[]struct{ Actor, Path, Op string }](w.T, w.Must("dshfs log --json -n 1000")) {
		if entry.Op != "refuse" {
			all = append(all, entry.Actor+" "+entry.Path)
		}
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "; ")
}

func TestA1SessionsOfOneServerWithoutHooks(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "base\n"})
	w.Must("cp /bin/bash ../codex")
	for wrapper, want := range map[string][2]string{"": {"codex", "codex-2"}, "dshfs run --as api --": {"api", "api-2"}} {
		server := w.Shell(append(strings.Fields(wrapper), "../codex")...)
		one, two := "CODEX_THREAD_ID=one"+want[0]+" bash -c ", "CODEX_THREAD_ID=two"+want[0]+" bash -c "
		server.Must(one + "'echo work of one >> f'")
		server.Refused(two + "'echo work of two > f'")
		server.Must(two + "'echo two > " + want[1] + "'")
		// Codex starts a command through a sandbox helper, which is Codex again.
		server.Must(one + `'../codex -c "bash -c \"cat f; echo base > f\"; true"; true'`)
		server.Must(strings.Replace(one, "bash", "../codex", 1) + `'bash -c "echo one > f"; true'`)
		if all := credited(w); strings.Contains(all, "server") {
			t.Fatal(all)
		}
		contains(t, credited(w), want[0]+" f", want[1]+" "+want[1])
	}
}

func TestA1ClientsUnderRunKeepTheirNames(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{})
	w.Must("cp /bin/bash ../codex")
	server := w.Shell("dshfs", "run", "--as", "api", "--", "../codex")
	server.Must("CODEX_THREAD_ID=one bash -c 'echo 1 > f'")
	w.Shell("dshfs", "run", "--as", "docs", "--", "../codex")
	server.Must("CODEX_THREAD_ID=two bash -c 'echo 2 > g'")
	equal(t, credited(w), "api f; docs g")
}

func TestSessionsOfOneProcessWriteAtTheSameMoment(t *testing.T) {
	const sessions = 4
	withAndWithoutMount(t, files{"shared": "end\n"}, func(t *testing.T, w *mounttest.Workspace) {
		h := startHarness(w, "opencode")
		var writes, edits, commands []toolCall
		for i := range sessions {
			s := h.session(fmt.Sprint(i))
			s.must("prompt", "prompt", "task")
			writes = append(writes, s.call("write", "path", fmt.Sprint("own", i), "content", "text\n"))
			edits = append(edits, s.call("edit", "path", "shared", "oldString", "end\n", "newString", fmt.Sprintf("from %d\nend\n", i)))
			commands = append(commands, s.call("bash", "command", fmt.Sprintf("echo 'by hand' > made%d", i)))
		}
		for _, result := range slices.Concat(h.together(writes...), h.together(edits...), h.together(commands...)) {
			equal(t, result.Failed, false)
		}
		for i, actor := range []string{"opencode", "opencode-2", "opencode-3", "opencode-4"} {
			diff := w.Must("dshfs diff --by " + actor)
			contains(t, diff, fmt.Sprint("+from ", i), fmt.Sprint("b/own", i), fmt.Sprint("b/made", i))
			equal(t, strings.Count(diff, "\n+++ "), 3)
			equal(t, strings.Count(diff, "\n+from "), 1)
		}
	})
}

func TestA2SubagentIsGuardedAgainstItsParent(t *testing.T) {
	withAndWithoutMount(t, files{"f": "one\ntwo\nthree\nfour\n"}, func(t *testing.T, w *mounttest.Workspace) {
		main := startHarness(w, "opencode").session("s")
		main.read("f")
		main.sub("helper").must("prompt", "prompt", "Rename the first line")
		main.sub("helper").run("sed -i s/one/subagent/ f")
		w.Must(pause)
		contains(t, main.blocked("f", "one\ntwo\nthree\nmain\n"), `opencode/1 (working on "Rename the first line")`, "|+subagent")
		main.edit("f", "four", "main")
		equal(t, credited(w), "opencode f; opencode/1 f")
		if diff := w.Must("dshfs diff --by opencode/1"); strings.Contains(diff, "+main") {
			t.Fatal(diff)
		}
		main.run("dshfs commit --by me -m both")
		equal(t, w.Must("git status --porcelain"), "")
	})
}

func TestA3AgentsByTitle(t *testing.T) {
	t.Parallel()
	need(t, "node")
	w := mounted(t, files{"f": "base\n"})
	w.Write("../index.js", `if (process.env.TITLE) process.title = process.env.TITLE; require("fs").writeFileSync("f", "clobbered\n")`)
	w.Write("../pi.py", `open("f", "w").write("3.14\n")`)
	w.Agent("B").Must("echo work of B >> f")
	for _, start := range []string{"TITLE=pi node", "exec -a ~/bin/cursor-agent node", "exec -a ~/bin/agent node"} {
		w.Terminal().Refused("(" + start + " ../index.js)")
	}
	w.Must("python3 ../pi.py")
}

func TestA3JobThatOutlivesItsShell(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{})
	w.Must("cp /bin/bash ../claude; cp /bin/bash ../gemini; cp /bin/bash ../code; mkfifo ../go ../done")
	job := func(program, file string) string {
		return fmt.Sprintf(`bash -c 'nohup setsid %s -c "read < ../go; echo 1 > %s; echo > ../done" > /dev/null 2>&1 &'`, program, file)
	}
	first, second, gemini := w.Shell("../claude"), w.Shell("../claude"), w.Shell("../gemini")
	first.Must("CLAUDE_CODE_SESSION_ID=a bash -c 'echo > a'")
	second.Must("CLAUDE_CODE_SESSION_ID=b bash -c 'echo > b'")
	gemini.Must("echo > c")
	for shell, command := range map[*mounttest.Shell]string{
		first: "CLAUDE_CODE_SESSION_ID=a " + job("bash", "job"), gemini: "GEMINI_CLI=1 " + job("bash", "marked"),
		second: "CLAUDE_CODE_SESSION_ID=b " + job("../code", "typed"),
	} {
		shell.Must(command)
		w.Must("echo > ../go; read < ../done")
	}
	equal(t, credited(w), "claude a; claude job; claude-2 b; gemini c; gemini marked; user typed")
}

func TestA4NewSessionInheritsNoWork(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n", "g": "one\n"})
	w.Must(`cp /bin/bash ../claude; ../claude -c 'cat f; true'; ../claude -c 'echo first >> f; true'`)
	w.Unmount()
	w.Mount().Must(`../claude -c 'echo second >> g; git reset -q --hard; true'`)
	w.Has("f", "one\nfirst\n")
	w.Has("g", "one\n")
	contains(t, credited(w), "claude f", "claude-2 g")
}

func TestA4ResumedSessionIsTheSameActor(t *testing.T) {
	withAndWithoutMount(t, files{"f": "one\n"}, func(t *testing.T, w *mounttest.Workspace) {
		first := startHarness(w, "opencode")
		first.session("a").must("prompt", "prompt", "Add retries\nto the \x1b[2Jclient")
		first.session("a").read("f")
		first.session("a").write("f", "one\nretries\n")
		first.session("a").must("stop")
		first.Close()
		second := startHarness(w, "opencode")
		second.session("b").blocked("f", "one\n")
		second.session("b").write("g", "new\n")
		second.Close()
		resumed := startHarness(w, "opencode").session("a")
		resumed.must("prompt", "prompt", "Go on")
		resumed.write("f", "one\n")
		equal(t, credited(w), "opencode f; opencode-2 g")
	})
}

func TestAnAgentsIndexerReadsNothing(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "base\n"})
	w.Agent("B").Must("echo work of B >> f")
	w.Write("../opencode", `import os, sys, threading, time
def index():
    open("/proc/thread-self/comm", "w").write("fff-bg-0")
    open("f").read()
threading.Thread(target=index).start()
time.sleep(2.1)
sys.exit(os.system("echo mine > f") != 0)`)
	w.Terminal().Refused("python3 ../opencode")
}

func TestStatusAndMountNameTheAgents(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{})
	w.Must("cp /bin/bash ../claude")
	w.Shell("../claude")
	const lacking = "Running without dshfs's hooks: claude."
	contains(t, w.RunIn("/", `dshfs mount "$1"`, w.Dir).Output, lacking)
	w.Adopt(w.Dir)
	w.Must("dshfs setup pi")
	h := startHarness(w, "pi")
	h.session("a").must("prompt", "prompt", "Add retries\nto the client")
	h.session("b").must("prompt", "prompt", "Soon over")
	h.session("b").must("end")
	status := w.Must("dshfs status")
	contains(t, status, lacking, "At work:\n  pi           Add retries to the client\n")
	equal(t, strings.Contains(status, "Soon over"), false)
}
