//go:build linux

package dsh_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

func code(program string) Reply { return Use("run_code", Args{"code": program}) }

func newCoder(t *testing.T) *user {
	u := newUser(t)
	u.env = append(u.env, "DSH_TOOLS_MODE=code")
	return u
}

func TestCodeModeRunsTypeScript(t *testing.T) {
	u := newUser(t)
	u.write("a.txt", "one\n")
	u.write("b.txt", "two\n")
	u.script(read("a.txt"), code(`
		interface Page { lines: {text: string}[] }
		const { paths } = await tools.glob({pattern: "*.txt"});
		const pages: Page[] = await Promise.all(paths.sort().map((file_path: string) => tools.read({file_path})));
		await tools.write({file_path: "a.txt", content: pages.map(p => p.lines[0].text).join("+")});
		try { await tools.read({file_path: "gone"}) } catch (e) { console.log(e instanceof ToolCallError, e.toolName, e.code) }
		tools.bash({command: "echo late > c"});
		return {said: (await tools.bash({command: "cat a.txt"})).stdout.text};`),
		code("const x: = 1"), code("await tools.run_code({code: '1'})"), code("console.log('so far'); await new Promise(() => {})"),
		code("[1, 2].forEach(async () => await tools.write({file_path: 'b.txt', content: ''})); return 'all done'"))
	u.dsh("--preset", "code", "task").prints("done", "> run_code\n  > glob")
	expect(t, u.results(), "UNKNOWN_TOOL.*the tools are run_code$", "^true read FS_NOT_FOUND\n{\"said\":\"one\\+two\"}$",
		"exception: SyntaxError: line 1", "exception: ToolCallError.*UNKNOWN_TOOL", "nothing can settle\nso far",
		"^all done\n.*2 failed. The first: write: FS_NOT_OBSERVED")
	u.expectFile("c", "late\n")
	first := u.server.Requests()[0]
	expect(t, []string{fmt.Sprint(first.ToolNames()), *first.Messages[0].Content, u.dsh("sessions", "export").stdout.String()}, `^\[run_code\]$`,
		`read\(args: {file_path: string; limit\?: number; offset\?: number /\*\* The first line.*\): Promise<{path: string`,
		`code-dispatch-start.*"subCallId":"call_1_0:code:4","name":"write".*code-dispatch"`)
	u.dsh("sessions", "verify")

	u.env = append(u.env, "DSH_TOOLS_MODE=both")
	expect(t, u.play(read("b.txt"), code("return 1 + 1")), "two", "^2$")
}

func TestProgramReachesOnlyTheTools(t *testing.T) {
	u := newCoder(t)
	u.configure("- {id: permissions, config: {mode: read-only, rules: [{path: .env, action: deny}]}}")
	u.write(".env", "A=hidden\n")
	expect(t, u.play(
		code("return ['process', 'require', 'fetch', 'std', 'os', 'scriptArgs', 'print', 'setTimeout', '__send'].filter(name => name in globalThis)"),
		code("await import('std')"), code("await tools.read({file_path: '.env'})"), code("await tools.write({file_path: 'f', content: ''})"),
	), `^\[\]$`, "exception", "PERMISSION_DENIED", "FS_SANDBOX_DENIED")
}

func TestRunawayProgramsEnd(t *testing.T) {
	for limit, cases := range map[string][][2]string{
		"computeMs: 200": {
			{"for (;;) try { for (;;); } catch {}", "timeout: .*computed"},
			{"for (;;) await null", "timeout: .*computed"},
			{"/(a+)+b/.test('a'.repeat(99))", "timeout: .*computed"},
		},
		"wallMs: 300": {{"await tools.bash({command: 'sleep 100'})", "timeout: .*ran for"}},
		"memoryMiB: 16": {{"const all = []; for (;;) all.push(new Array(1e5).fill(1))", "memory-limit"},
			{"const f = () => f() + 1; f()", "stack overflow|memory-limit"}},
		"outputBytes: 1000": {{"for (;;) console.log('again')", "output-limit[^\n]*\n(again\n){166}agai$"}, {"return 'x'.repeat(1e6)", "output-limit"}},
		"maxCalls: 20":      {{"for (;;) tools.job_list()", "call-limit"}},
	} {
		u := newCoder(t)
		u.configure("- {id: code, config: {" + limit + "}}")
		var replies []Reply
		var want []string
		for _, c := range cases {
			replies, want = append(replies, code(c[0])), append(want, "^Error: CODE_RUN_FAILED: .*("+c[1]+")")
		}
		expect(t, u.play(replies...), want...)
	}
}

func TestSizeAndNestingHaveLimits(t *testing.T) {
	nested := func(open, end string, depth int) Reply {
		return code("return " + strings.Repeat(open, depth) + "1" + strings.Repeat(end, depth))
	}
	const refused = "input-limit.*nested"
	expect(t, newCoder(t).play(nested("(", ")", 1000), nested("0?0:", "", 1000), nested("[", "]", 100_000),
		nested("!", "", 100_000), nested("a=>", "", 50_000), nested(" ", "", 300_000)),
		"^1$", "^1$", refused, refused, refused, "input-limit.*256 KiB")
}

func TestProgramsAreGuarded(t *testing.T) {
	const reread = `await tools.read({file_path: "f"}); `
	const replace = `await tools.write({file_path: "f", content: "ONE\ntwo\n"})`
	for name, c := range map[string]struct{ first, second, want string }{
		"a stale edit":              {reread, `await tools.edit({file_path: "f", old_string: "one", new_string: "1"})`, "FS_STALE_VERSION.*bob"},
		"a read only for show":      {reread, reread + replace, "FS_STALE_VERSION.*bob"},
		"a refusal that is ignored": {reread, reread + "for (const _ of [1, 2]) try { " + replace + " } catch {}", "^A change to f was refused.*bob.*\\+TWO"},
		"a write with no read":      {"1", replace, "FS_NOT_OBSERVED"},
		"a shell command":           {reread, `await tools.bash({command: "echo ONE > f"})`, "FS_STALE_VERSION.*bob"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.inRepository(true)
			u.write("f", "one\ntwo\n")
			u.script(code(c.first), code(c.second).Once(u.bob("two", "TWO")))
			u.dsh("--preset", "code", "task")
			expect(t, u.results(), ok, c.want)
			u.expectFile("f", "one\nTWO\n")
		})
	}
}

func TestWhatAProgramReadIsNotWhatTheModelSaw(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "DSH_TOOLS_MODE=both")
	u.write("f", "one\ntwo\n")
	expect(t, u.play(code(`await tools.read({file_path: "f"})`), write("f", "x"), edit("f", "one", "ONE")), ok, "FS_NOT_OBSERVED", ok)
}

func TestCordisDefinesTools(t *testing.T) {
	u := newUser(t)
	u.write("f", "a\nb\n")
	define := func(name, program string) Reply {
		return Use("cordis_define", Args{"name": name, "description": "Counts.", "code": program,
			"parameters": Args{"properties": Args{"path": Args{"type": "string"}}, "required": []string{"path"}}})
	}
	count := Use("count", Args{"path": "f"})
	u.script(define("count", "return (await tools.read({file_path: args.path})).totalLines"), count, Use("count", Args{}), define("bash", "1"),
		define("again", "await tools.again(args)"), Use("again", Args{"path": ""}))
	u.dsh("--preset", "cordis", "task")
	expect(t, u.results(), "defined", "^2$", "INVALID_ARGS", "built-in", ok, "nested 4 deep")

	u.script(count, Use("cordis_inspect", Args{}), Use("cordis_inspect", Args{"name": "count"}), Use("cordis_undefine", Args{"name": "count"}), count,
		Use("cordis_undefine", Args{"name": "bash"}))
	u.dsh("--continue", "more")
	expect(t, u.results(), "^2$", "again: Counts.\ncount: Counts.", "totalLines", "removed", "UNKNOWN_TOOL", "UNKNOWN_TOOL")
	u.dsh("sessions", "verify")
}
