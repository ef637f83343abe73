//go:build linux

package dsh_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestBash(t *testing.T) {
	u := newUser(t)
	u.write("sub/f", "")
	got := u.play(
		bash(`echo out; printf 'err\xff' >&2; exit 3`),
		bash("cat; echo $TERM"),
		Use("bash", Args{"command": "ls", "workdir": "sub", "description": "List"}),
		Use("bash", Args{"command": "ls", "workdir": "nowhere"}),
		Use("bash", Args{"command": "echo begun; sleep 100 & echo $! > child; wait", "timeoutMs": 1000}),
		bash("sleep 100 & echo $! > left"),
		bash("seq 100000"),
		bash(" "),
	)
	expect(t, got, "^out\n\\[stderr\\]\nerr\ufffd\n\\[exit code: 3\\]$", "^dumb\n$", "^f\n$", "nowhere is not a folder",
		"^begun\n\\[timed out after 1s\\]", "^\\[what it left running was ended", "^\\[earlier output.*middle is left out.*\n100000\n$", "INVALID_ARGS")
	u.expectGone("child")
	u.expectGone("left")
	if saved := u.read(savedOutput(got[6])); len(got[6]) > 50_000 || strings.Count(saved, "\n") != 100_000 {
		t.Errorf("%d bytes shown, %d saved", len(got[6]), len(saved))
	}
}

func TestJobs(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: tool-bash, config: {maxJobs: 2}}")
	start := func(command string) Reply { return Use("bash", Args{"command": command, "run_in_background": true}) }
	got := u.play(
		start("echo one; until [ -e go ]; do sleep 0.01; done; echo two"), start("echo $$ > pid; exec sleep 100"), start("true"),
		Together(bash("touch go"), Use("job_output", Args{"job_id": "bash-1", "wait": true})), Use("job_output", Args{"job_id": "bash-1"}),
		start("sleep 100"), Use("job_kill", Args{"job_id": "bash-3"}), Use("job_list", Args{}), Use("job_kill", Args{"job_id": "x"}),
		start("exit 2"), bash("sleep 0.5"),
	)
	expect(t, got, "bash-1", "bash-2", "TOO_MANY_JOBS", ok, "^one\ntwo\n\\[bash-1 completed", "^\\[bash-1 completed",
		"bash-3", "bash-3 killed", "completed.*running.*killed", "JOB_NOT_FOUND", "bash-4", ok)
	requests := u.server.Requests()
	if last := string(requests[len(requests)-1].Body); strings.Count(last, "Job bash-") != 1 || !strings.Contains(last, "Job bash-4 failed") {
		t.Errorf("the model should be told of one job: %s", last)
	}
	u.expectGone("pid")
}

func TestSearch(t *testing.T) {
	u := newUser(t)
	for name, content := range map[string]string{
		".git/info/exclude": "excluded.go", ".git/x.go": "needle", ".gitignore": "build/\r\n*.log\r\n!keep.log\r\n",
		"excluded.go": "needle", "build/out.go": "needle", "a.log": "needle", "keep.log": "x\r\nneedle\r\n",
		"src/.gitignore": "/gen.go", "src/gen.go": "needle", "src/deep/gen.go": "\ufeffneedle", "src/a.ts": "Needle", "blob": "needle\x00",
		"big.txt": strings.Repeat("hay\n", 200_000) + strings.Repeat("x", 600_000) + "pin\npin",
	} {
		u.write(name, content)
	}
	u.check(os.Symlink(".", u.path("loop")))
	grep := func(args Args) Reply { return Use("grep", args) }
	expect(t, u.play(Together(
		grep(Args{"pattern": "^needle$"}),
		grep(Args{"pattern": "(?i)needle", "path": "src", "include": "*.{ts,js}"}),
		grep(Args{"pattern": "needle", "path": "build"}),
		grep(Args{"pattern": "pin$", "path": "big.txt"}),
		grep(Args{"pattern": "hay|straw"}),
		grep(Args{"pattern": "("}),
		grep(Args{"pattern": "x", "path": "nowhere"}),
		Use("glob", Args{"pattern": "*.go"}),
		Use("glob", Args{"pattern": u.dir + "/src/*.ts"}),
		Use("glob", Args{"pattern": "[x"}),
	)),
		"^Matching lines: 2\n\nkeep.log\nLine 2: needle\n\nsrc/deep/gen.go\nLine 1: needle$", "1\n\nsrc/a.ts\n", "build/out.go",
		`Line 200001: x+ \[line cut\]\nLine 200002: pin$`, "or more.*Line 250: hay\n\\(", "SEARCH_INVALID_PATTERN", "SEARCH_FAILED",
		"^src/deep/gen.go$", "^src/a.ts$", "SEARCH_INVALID_PATTERN")
}

func TestTodo(t *testing.T) {
	todos := func(items ...Args) Reply { return Use("todo_write", Args{"todos": items}) }
	a, b := Args{"content": "a", "status": "completed"}, Args{"content": "b", "status": "pending"}
	expect(t, newUser(t).play(todos(a, b), todos(a, a), todos(Args{"content": "a", "status": "soon"})), "1 of 2", "INVALID_ARGS.*repeats", "INVALID_ARGS.*soon")
}
