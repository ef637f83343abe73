//go:build linux

package dsh_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/sessionlog"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestFixTheFailingTest(t *testing.T) {
	u := newUser(t)
	u.write("add.sh", "add() { echo $(($1 - $2)); }\n")
	u.write("test.sh", ". ./add.sh; [ $(add 2 3) = 5 ] && echo PASS\n")
	u.script(bash("bash test.sh"), Together(Use("grep", Args{"pattern": `add\(`}), read("add.sh")),
		edit("add.sh", "-", "+"), bash("bash test.sh"), Say("Fixed the sign."))
	u.dsh("--profile", "headless", "fix", "the", "failing", "test").prints("^Fixed the sign.\n$", "> bash bash test.sh.*> edit add.sh.*completed")
	expect(t, u.results(), `^\[exit code: 1\]$`, "add.sh\nLine 1: add", "1: add", ok, "^PASS\n$")

	first := u.server.Requests()[0]
	expect(t, []string{first.Model, first.Told(), strings.Join(first.ToolNames(), " ")},
		"^deepseek-flash$", "^fix the failing test\n.*workspace-write",
		"^bash .*edit .*glob grep .*read .*write$")
	var sent string
	for _, request := range u.server.Requests() {
		sent += string(request.Body) + "\n"
	}
	if got := u.dsh("sessions", "export", "--format", "requests").stdout.String(); got != sent {
		t.Errorf("the log rebuilds\n%s\nbut the server got\n%s", got, sent)
	}
}

func TestTaskFromArgumentsAndStdin(t *testing.T) {
	for want, args := range map[string][]string{
		"piped": nil, "review\n\npiped": {"review", "-"}, "help me with -x": {"help", "me", "with", "-x"},
		"list the sessions": {"-q", "list", "the", "sessions"}, "cost of it": {"--", "cost", "of", "it"},
	} {
		u := newUser(t)
		r := u.command(args...)
		r.Stdin = strings.NewReader("\ufeffpiped\r\n")
		r.exits(0)
		if got := *u.server.Requests()[0].Messages[1].Content; got != want {
			t.Errorf("%q gave the task %q", args, got)
		}
	}
}

func TestJSONIsTheLog(t *testing.T) {
	u := newUser(t)
	u.script(Use("todo_write", Args{"todos": []Args{{"content": "x", "status": "pending"}}}))
	events := u.dsh("--json", "task").stdout.String()
	if exported := u.dsh("sessions", "export").stdout.String(); events != exported || !strings.Contains(events, `"todo/write"`) {
		t.Errorf("printed\n%s\nlogged\n%s", events, exported)
	}
	for _, line := range strings.Split(strings.TrimSpace(events), "\n")[1:] {
		var e sessionlog.Event
		u.check(json.Unmarshal([]byte(line), &e))
		if e.Ignorable != strings.HasPrefix(e.Type, "dsh/") {
			t.Errorf("DeepSeek Harness would refuse %s", line)
		}
	}
}

func TestControlCharactersStayText(t *testing.T) {
	const nasty = "a\x1b]0;title\a\u009b2J\rb"
	u := newUser(t)
	u.script(Reply{Text: nasty, Calls: bash("echo '" + nasty + "'").Calls}, Say(nasty), Say(nasty))
	for _, args := range [][]string{{nasty}, {"--json", "-c", "again"}, {"sessions", "show"}, {"sessions", "list"}, {"sessions", "export"}} {
		u.dsh(args...).prints("![\x1b\a\u009b\r]", "![\x1b\a\u009b\r]")
	}
}

func TestBadInputGetsAPlainMessage(t *testing.T) {
	for _, c := range []struct{ args, env, patch, want string }{
		{"task", "DEEPSEEK_API_KEY=", "", "MISSING_CREDENTIAL.*DEEPSEEK_API_KEY"},
		{"task", "DEEPSEEK_API_KEY=a b", "", "holds a space"},
		{"task", "DEEPSEEK_BASE_URL=localhost:1", "", "not an http"},
		{"task", "DSH_PERMISSION_MODE=all", "", `unknown permission mode "all"`},
		{"task", "DSH_TOOLS_MODE=some", "", `unknown tools mode "some"`},
		{"", "", "", "give a task"},
		{"--profile nope task", "", "", `unknown profile "nope"`},
		{"--preset nope task", "", "", "minimal or standard"},
		{"--patch nope.yml task", "", "", "nope.yml: no such file"},
		{"--as a/b task", "", "", "a/b"},
		{"--nope", "", "", "unknown flag"},
		{"--resume zzz", "", "", `no session "zzz"`},
		{"--continue", "", "", "no session has run"},
		{"--dump-config task", "", "", "takes no task"},
		{"sessions nope", "", "", "unknown command"},
		{"task", "", "- id: [", `cordis.patch.yml: yaml: line 1`},
		{"task", "", "id: model", "a list of patches"},
		{"task", "", "- {id: model, confg: {}}", "unknown key confg"},
		{"task", "", "- {id: loop, config: {maxStep: 1}}", `row "loop": unknown key maxStep`},
		{"task", "", "- {id: loop, config: {maxSteps: many}}", `row "loop": cannot unmarshal.*many`},
		{"task", "", "- {id: model, config: {model: !!js process.env.M}}", "!!js"},
		{"task", "", "- {id: model, config: {api: openai}}", "needs a baseURL"},
		{"task", "", "- {id: permissions, config: {rules: [{tool: bash, action: never}]}}", "rule 1"},
		{"task", "", "- {id: sandbox, disabled: true}", `row "shell" needs sandbox`},
		{"task", "", "- insert: [{id: x, name: y}]", `no plugin "y"`},
	} {
		u := newUser(t)
		u.env = append(u.env, strings.Split(c.env, "\n")...)
		u.configure(c.patch)
		u.command(strings.Fields(c.args)...).exits(1).prints("^$", "^dsh: [^\n]*"+c.want)
		if _, err := os.Stat(u.home + "/sessions"); err == nil {
			t.Errorf("%+v left a session behind", c)
		}
	}
}

func TestServerDownIsSaidAtOnce(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: loop, config: {retry: {initialDelayMs: 1}}}")
	u.server.Close()
	u.command("-q", "task").exits(1).prints("^$", "UNREACHABLE[^\n]*refused; retry 1 of 2.*retry 2 of 2.*\ndsh: UNREACHABLE")
}

func TestLayersApplyInOrder(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/profiles/mine/package.json", `{"dsh":{"profile":{"bundles":["@deepseek-ai/dsh-base"]}}}`)
	u.write(u.home+"/profiles/mine/cordis.patch.yml", "- {id: model, config: {model: one, maxTokens: 5}}\n- {id: tool-todo, disabled: true}")
	u.configure("\ufeff\r\n- id: model\r\n  config:\r\n    model: two\r\n\r\n    reasoningEffort: off\r\n- id: plugin-gone\r\n  disabled: true\r\n")
	u.write("extra.yml", "- insert: [{id: more, name: prompt, config: {text: Be brief.}}]")
	u.dsh("--profile", "mine", "--patch", "extra.yml", "task").prints("done", `row "plugin-gone" is skipped`)
	q := u.server.Requests()[0]
	expect(t, []string{fmt.Sprintf("%s %d %s", q.Model, *q.MaxTokens, q.Thinking.Type), *q.Messages[0].Content, fmt.Sprint(q.ToolNames())},
		"^two 256000 disabled$", "^You are dsh.*\\.\n\nBe brief.$", "!todo")

	u.dsh("--profile", "mine", "-m", "three", "--dump-config").prints(`# == base \+ \S+ \+ \S+ \+ --model\n- id: model.*model: three\n +reasoningEffort`, "")
	u.dsh("--profile", "mine", "--dump-default-config").prints(`!two|tool-todo\s+disabled|cordis.patch`, "^$")
}

func TestOpenAICompatibleEndpoint(t *testing.T) {
	u := newUser(t)
	other := Start(t, Steps(bash("env"), Say("from the other")))
	u.env = append(u.env, "LLM_AUTH="+Key, "DEEPSEEK_API_KEY=not-for-the-other-server")
	u.configure("- {id: model, config: {api: openai, baseURL: '" + other.URL + "/v1', model: qwen, apiKeyEnv: LLM_AUTH}}")
	u.dsh("task").prints("from the other", "")
	expect(t, []string{string(other.Requests()[1].Body)}, `!"thinking"|reasoning_|max_tokens|LLM_AUTH`)
}

func TestMinimalPreset(t *testing.T) {
	for _, backend := range []string{"landlock", "bwrap"} {
		testMinimalPreset(t, backend)
	}
}

func testMinimalPreset(t *testing.T, backend string) {
	u := newUser(t)
	u.configure("- {id: sandbox, config: {backends: [" + backend + "]}}")
	u.script(bash("mkdir sub; cd sub; export A='x y'; f() { echo $A; }; exit 3"), bash("f; basename $PWD"))
	u.dsh("--preset", "minimal", "task")
	expect(t, u.results(), `^\[exit code: 3\]$`, "^x y\nsub\n$")
	u.script()
	u.dsh("-c", "more")
	expect(t, []string{fmt.Sprint(u.server.Requests()[0].ToolNames())}, `^\[bash str_replace_editor\]$`)
}

func TestCost(t *testing.T) {
	u := newUser(t)
	u.play(bash("seq 1000"))
	id := strings.Fields(u.dsh("sessions", "list").stdout.String())[0]
	u.dsh("cost", id).prints(`\nbash +\d+ +\d+ +1 +9\d\d\n`, "^$")
	u.env = append(u.env, "DEEPSEEK_API_KEY=")
	u.dsh("cost").prints(`system prompt +\d+.*\nwrite +\d+ +\d+\ntotal`, "^$")
	u.logPath() // weighing started no session
}

func TestSimultaneousFirstLaunches(t *testing.T) {
	u := newUser(t)
	u.server = Start(t, func(*Request) Reply { return Say("done") })
	u.check(os.Remove(u.home))
	var runs []*run
	for range 12 {
		r := u.command("task")
		u.check(r.Start())
		runs = append(runs, r)
	}
	for _, r := range runs {
		r.exits(0)
	}
	u.dsh("sessions", "list").prints(`^([^\n]*completed  task\n){12}$`, "^$")
}

func TestInstructions(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/AGENTS.md", "mine")
	u.write(".git/HEAD", "")
	u.write("AGENTS.md", "\ufeffroot\r\nrules\r\n")
	u.write("CLAUDE.md", "root\nrules")
	u.write("pkg/AGENTS.md", "for pkg")
	u.write("pkg/deep/AGENTS.md", "for deep")
	u.write("pkg/deep/f", "x")
	u.write(u.root+"/private", "not for the provider")
	u.check(os.Symlink(u.root+"/private", u.path("AGENTS.local.md")))
	u.dir = u.path("pkg")
	u.script(read("deep/f"), bash("echo changed rules > AGENTS.md"), bash("rm AGENTS.md"))
	u.dsh("task").prints("", "AGENTS.local.md is not used: it links to")
	var told []string
	for _, q := range u.server.Requests() {
		told = append(told, q.Told())
	}
	expect(t, append(told, told[0]), "\nmine\n.*\nroot\nrules\n.*for pkg", "^<[^<]*for deep\n[^\n]*$",
		"changed rules", "no longer apply", "!CLAUDE|provider|for deep")
}
