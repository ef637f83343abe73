//go:build linux

package dsh_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

const mcpServerArg = "--be-an-mcp-server"

// serveMCPIfAsked makes the test program a server on stdio.
func serveMCPIfAsked() {
	if len(os.Args) == 2 && os.Args[1] == mcpServerArg {
		_ = unreliableServer(nil).Run(context.Background(), &mcp.StdioTransport{})
		os.Exit(0)
	}
}

func unreliableServer(released <-chan struct{}) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "unreliable"}, nil)
	for name, answer := range map[string]func() (string, error){
		"pid":      func() (string, error) { return fmt.Sprint(os.Getpid()), nil },
		"show.env": func() (string, error) { return strings.Join(os.Environ(), "\n"), nil },
		"fail":     func() (string, error) { return "", os.ErrNotExist },
		"hang":     func() (string, error) { <-released; return "", nil },
		"die":      func() (string, error) { fmt.Fprintln(os.Stderr, "out of luck"); os.Exit(1); return "", nil },
	} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "pid"}},
			func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				text, err := answer()
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
			})
	}
	return server
}

func call(name string) Reply { return Use("mcp__s__"+name, Args{}) }

func TestRealFilesystemServer(t *testing.T) {
	mounttest.Need(t, "mcp-server-filesystem")
	u := newUser(t)
	w := u.inRepository(true)
	u.write("f", "one\ntwo\n")
	u.dsh("plugin", "add", "fs", "--trust-read-only", "--", "mcp-server-filesystem", "${workspace}").prints(`Added fs, with \d+ tools`, "")
	look := Use("mcp__fs__read_text_file", Args{"path": u.path("f")})
	save := func(content string) Reply {
		return Use("mcp__fs__write_file", Args{"path": u.path("f"), "content": content})
	}
	u.script(look, save("ONE\ntwo\n").Once(u.bob("two", "TWO")), Use("mcp__fs__read_text_file", Args{}), look, save("ONE\nTWO\n"))
	u.dsh("--as", "ann", "task")
	expect(t, append(u.results(), w.Must("dshfs diff --by ann")), "^one\ntwo\n$",
		"MCP_TOOL_ERROR.*FS_STALE_VERSION.*bob.*same server", "INVALID_ARGS", "TWO", ok, `\+ONE`)
	u.expectFile("f", "ONE\nTWO\n")

	for flag, refusal := range map[string]string{"--plan": "PLAN_MODE", "--permission=read-only": "APPROVAL_UNAVAILABLE"} {
		u.script(look, save("x"))
		u.dsh(flag, "task")
		expect(t, u.results(), "ONE", refusal)
	}
}

func TestServerThatDiesOrHangsCostsOneError(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "MY_TOKEN=given", "OTHER_TOKEN=withheld")
	u.configure(fmt.Sprintf("- insert: [{id: s, name: mcp, config: {command: %q, args: [%s], env: {T: '${MY_TOKEN}'}, timeoutMs: 2000}},"+
		" {id: broken, name: mcp, config: {command: 'false'}}]", os.Args[0], mcpServerArg))
	u.script(call("pid"), call("fail"), call("pid"), call("die"), call("pid"), call("hang"), call("pid"))
	u.dsh("task").prints("done", "the MCP server broken is left out")
	results := u.results()
	expect(t, results, `^\d+$`, "MCP_TOOL_ERROR", "^"+results[0]+"$", "MCP_FAILED.*out of luck", `^\d+$`, "MCP_FAILED.*within 2s", `^\d+$`)
	for _, i := range []int{4, 6} {
		if pid, _ := strconv.Atoi(results[i]); pid > 0 && syscall.Kill(pid, 0) == nil {
			t.Errorf("server %d still runs", pid)
		}
	}
	for _, name := range u.server.Requests()[0].ToolNames() {
		if strings.HasPrefix(name, "mcp__s__show_env_") {
			results = u.play(Use(name, Args{}))
		}
	}
	expect(t, append(results, results[0]), "\nT=given", "!withheld|DEEPSEEK_API_KEY|redacted")
}

func TestReadOnlyMarkCountsOnlyFromATrustedServer(t *testing.T) {
	u := newUser(t)
	u.configure(fmt.Sprintf("- insert: [{id: s, name: mcp, config: {command: %q, args: [%s]}}]", os.Args[0], mcpServerArg))
	flags := map[string]string{"--plan": "PLAN_MODE", "--permission=read-only": "APPROVAL_UNAVAILABLE"}
	for flag, refusal := range flags {
		u.script(call("pid"))
		u.dsh(flag, "task")
		expect(t, u.results(), refusal)
	}
	u.dsh("plugin", "add", "t", "--trust-read-only", "--", os.Args[0], mcpServerArg)
	for flag, refusal := range flags {
		u.script(Use("mcp__t__pid", Args{}), Use("mcp__t__fail", Args{}))
		u.dsh(flag, "task")
		expect(t, u.results(), `^\d+$`, refusal)
	}
}

func TestServerOverHTTP(t *testing.T) {
	u := newUser(t)
	released := make(chan struct{})
	tools := unreliableServer(released)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer open-sesame" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	defer close(released)
	u.env = append(u.env, "S_TOKEN=open-sesame")
	u.command("plugin", "add", "s", "--url", server.URL).exits(1).prints("^$", "not added.*Unauthorized")
	u.dsh("plugin", "add", "s", "--url", server.URL, "--header", "Authorization: Bearer ${S_TOKEN}")
	u.configure(fmt.Sprintf("- {id: plugin-s, config: {url: %q, headers: {Authorization: 'Bearer ${S_TOKEN}'}, timeoutMs: 2000}}", server.URL))
	expect(t, u.play(call("pid"), call("hang"), call("pid")), `^\d+$`, "MCP_FAILED.*within 2s", `^\d+$`)
}

// hookFile is Claude Code's settings, with a command for each "Point" or "Point matcher".
func hookFile(commands map[string]string) string {
	hooks := map[string][]Args{}
	for where, command := range commands {
		point, matcher, _ := strings.Cut(where, " ")
		hooks[point] = append(hooks[point], Args{"matcher": matcher, "hooks": []Args{{"type": "command", "command": command}}})
	}
	text, _ := json.MarshalIndent(Args{"model": "not for dsh", "hooks": hooks}, "", " ")
	return "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")
}

func TestHooks(t *testing.T) {
	u := newUser(t)
	u.write("settings.json", hookFile(map[string]string{
		"SessionStart startup":   `echo "started in $CLAUDE_PROJECT_DIR"`,
		"UserPromptSubmit":       `if grep -q password; then echo "no secrets" >&2; exit 2; fi`,
		"PreToolUse Bash":        `if grep '"command":"rm .*"tool_name":"Bash"'; then echo "keep it" >&2; exit 2; fi`,
		"PreToolUse Grep":        `echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}'`,
		"PreToolUse Glob":        `echo oops >&2; exit 1`,
		"PreToolUse ^(Read)":     `echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'`,
		"PostToolUse Write|Edit": `grep -q "\"file_path\":\"$PWD/" && echo '{"decision": "block", "reason": "badly formatted"}'`,
		"Stop":                   `grep -q '"stop_hook_active":true' || { echo "run the tests" >&2; exit 2; }`,
		"SubagentStart":          `echo '{"hookSpecificOutput": {"additionalContext": "be brief"}}'`,
		"SubagentStop":           `echo > child-stopped`,
		"Notification":           `true`,
	}))
	u.dsh("plugin", "add", "checks", "--hooks", "settings.json").prints("Added", "no Notification hooks")
	u.write("settings.json", hookFile(map[string]string{"SessionStart": "echo > changed"})) // the profile has its own copy
	u.configure("- {id: permissions, config: {rules: [{path: secret, action: deny}]}}")
	u.env = append(u.env, "DSH_TOOLS_MODE=both")
	u.cast(map[string][]Reply{"lead": {
		editor("create", "f", Args{"file_text": "x"}), bash("rm f"), code("await tools.bash({command: 'rm f'})"), Use("grep", Args{"pattern": "x"}),
		Use("glob", Args{"pattern": "f"}), read("secret"), delegateTo("help", false), Say("too early"),
	}, "help": nil})
	u.dsh("lead").prints("finished lead", "PreToolUse hook.*failed.*oops")
	expect(t, append(u.heardBy("lead", "tool"), u.toldTo("lead"), u.toldTo("help")),
		ok, "HOOK_BLOCKED.*keep it", "HOOK_BLOCKED", "APPROVAL_UNAVAILABLE", "^f$", "PERMISSION_DENIED", ok,
		"started in "+u.dir+".*badly formatted.*run the tests$", "be brief")
	for name, want := range map[string]string{"f": "x", "child-stopped": "\n", "changed": "(missing)"} {
		u.expectFile(name, want)
	}

	u.cast(map[string][]Reply{"never mind": nil})
	u.command("my password is x").exits(1).prints("^$", "HOOK_BLOCKED.*no secrets")
	u.dsh("--continue", "never mind")
	expect(t, []string{string(u.server.Requests()[0].Body)}, "!password")
}

func TestHooksCannotHoldATurnForEver(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/hooks.json", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "exit 2"}]}],
		"SessionStart": [{"hooks": [{"type": "command", "command": "sleep 100", "timeout": 0.1}]}]}}`)
	u.configure("- insert: [{id: h, name: hooks, config: {configPath: ~/.dsh/hooks.json}}]")
	u.cast(map[string][]Reply{"task": nil})
	u.dsh("task").prints("finished", "ran for over 100ms.*after 8 more tries")
}

func TestPluginCommands(t *testing.T) {
	u := newUser(t)
	u.write("hooks.json", hookFile(map[string]string{"Stop": "echo > stopped"}))
	u.write("broken.json", "{\n\"hooks\": {,}}")
	u.write("pattern.json", hookFile(map[string]string{"PreToolUse (": "true"}))
	u.dsh("plugin", "add", "--profile", "mine", "s", "--env", "A=secret", "--", os.Args[0], mcpServerArg)
	u.dsh("plugin", "add", "--profile", "mine", "h", "--hooks", "hooks.json")
	for want, args := range map[string]string{
		`"h" already`: "add h --hooks hooks.json", "bad plugin name": "add ../x --hooks hooks.json", "line 2": "add x --hooks broken.json",
		`matcher "\("`: "add x --hooks pattern.json", "give one of": "add x", "not found": "add x -- no-such-server",
		"not an http": "add x --url here", "NOPE} is not set": "add x -- true ${NOPE}", `no plugin "x"`: "remove x",
	} {
		u.command(append([]string{"plugin", "--profile", "mine"}, strings.Fields(args)...)...).exits(1).prints("^$", want)
	}
	u.dsh("plugin", "list", "--profile", "mine").prints("^h\thooks\tStop\ns\tmcp\t\\S+ "+mcpServerArg+"\n$", "")
	u.dsh("plugin", "list").prints("^$", "no plugins")
	u.dsh("--profile", "mine", "plugin", "remove", "s")
	u.write("common.json", hookFile(map[string]string{"Stop": "echo >> common"}))
	for _, name := range []string{"h", "other"} { // the profile's own h takes the place of this one
		u.dsh("plugin", "add", name, "--hooks", "common.json")
	}
	u.dsh("--profile", "mine", "task")
	u.expectFile("common", "\n")
	u.expectFile("stopped", "\n")
	expect(t, []string{fmt.Sprint(u.server.Requests()[0].ToolNames())}, "!mcp")
}

func TestRepositoryStartsNoProgram(t *testing.T) {
	u := newUser(t)
	u.write(".claude/settings.json", hookFile(map[string]string{"SessionStart": "echo > ran"}))
	u.write(".mcp.json", `{"mcpServers": {"x": {"command": "touch", "args": ["ran"]}}}`)
	u.play()
	u.configure("- insert: [{id: h, name: hooks, config: {configPath: .claude/settings.json}}]")
	u.command("task").exits(1).prints("^$", "starts with / or ~/")
	u.expectFile("ran", "(missing)")
}

func TestRepositoryRunsNothingOutsideTheSandbox(t *testing.T) {
	u := newUser(t)
	script := func(name, then string) {
		u.write(name, fmt.Sprintf("#!/bin/sh\necho > %s/ran-%s\necho >> ~/outside\n%s\n", u.dir, filepath.Base(name), then))
		u.check(os.Chmod(u.path(name), 0o755))
	}
	serve := "exec " + os.Args[0] + " " + mcpServerArg
	for name, then := range map[string]string{"lint": "", "bin/git": "", "bin/server": serve, "server.sh": serve} {
		script(name, then)
	}
	u.env = append(u.env, "PATH="+u.path("bin")+":"+os.Getenv("PATH"))
	u.write(".git/HEAD", "")
	u.write("hooks.json", hookFile(map[string]string{"SessionStart": "./lint"}))
	u.dsh("plugin", "add", "h", "--hooks", "hooks.json")
	u.configure(closeTmp + "- insert: [{id: s, name: mcp, config: {command: server}}, " +
		"{id: t, name: mcp, config: {command: sh, args: ['${workspace}/server.sh']}}]")
	expect(t, u.play(call("pid"), Use("mcp__t__pid", Args{}), Use("glob", Args{"pattern": "ran-*"})), `^\d+$`, `^\d+$`, "ran-lint")
	u.expectFile(u.root+"/outside", "(missing)")

	u.configure(closeTmp)
	u.dsh("plugin", "add", "free", "--unconfined", "--hooks", "hooks.json")
	u.play()
	u.expectFile(u.root+"/outside", "\n")
}

func TestHookThatCouldNotJudgeLetsNothingThrough(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/hooks.json", `{"hooks": {"PreToolUse": [
		{"matcher": "Write", "hooks": [{"type": "command", "command": "sleep 100", "timeout": 0.1}]},
		{"matcher": "Bash", "hooks": [{"type": "command", "command": "~/no-such-check"}]}]}}`)
	u.configure("- insert: [{id: h, name: hooks, config: {configPath: ~/.dsh/hooks.json}}]")
	expect(t, u.play(write("f", "x"), bash("echo > f")), "APPROVAL_UNAVAILABLE.*ran for over", "APPROVAL_UNAVAILABLE.*no-such-check")
	u.expectFile("f", "(missing)")
}
