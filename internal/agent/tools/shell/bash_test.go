//go:build unix

package shell

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

func newTools(t *testing.T) *Tools {
	dir := t.TempDir()
	tools := &Tools{
		Options: Options{TimeoutMs: 60_000, MaxTimeoutMs: 60_000, KeepBytes: 1000, MaxJobs: 2},
		Shell:   &Bash{Sandbox: &sandbox.System{}, Env: os.Environ, Git: &sandbox.GitWatch{}},
		Dir:     func() string { return dir }, OutputDir: dir, Scrub: func(text []byte) []byte { return text },
	}
	t.Cleanup(tools.Close)
	return tools
}

func run(ctx context.Context, tools *Tools, name string, args any) string {
	registry := &tool.Registry{}
	for _, each := range tools.All() {
		registry.Tools.Add(each)
	}
	arguments, _ := json.Marshal(args)
	call := registry.Prepare("1", name, string(arguments))
	call.Policy.Mode = sandbox.FullAccess
	result, failure := registry.Run(ctx, call)
	return result.Outcome(failure)
}

func runBash(ctx context.Context, tools *Tools, args bashArgs) string {
	return run(ctx, tools, "bash", args)
}

// expect compares a whole result with a regular expression.
func expect(t *testing.T, got, want string) {
	t.Helper()
	if !regexp.MustCompile(`(?s)^(?:` + want + `)$`).MatchString(got) {
		t.Errorf("got %.500q, want %q", got, want)
	}
}

func TestResultOfACommand(t *testing.T) {
	tools := newTools(t)
	for command, want := range map[string]string{
		"echo out":                         "out\n",
		"printf out; echo err >&2; exit 3": `out\n\[stderr\]\nerr\n\[exit code: 3\]`,
		"kill -KILL $$":                    `\[ended by a signal: killed\]`,
		"read line || echo no stdin":       "no stdin\n",
		`printf 'a\377b'`:                  "a\ufffdb",
		"echo $PAGER $GIT_EDITOR":          "cat true\n",
		" ":                                "Error: INVALID_ARGS.*",
		"echo \x00":                        "Error: INVALID_ARGS.*",
	} {
		expect(t, runBash(t.Context(), tools, bashArgs{Command: command}), want)
	}
}

func TestWorkdirIsRelativeToTheWorkspace(t *testing.T) {
	tools := newTools(t)
	expect(t, runBash(t.Context(), tools, bashArgs{Command: "pwd", Workdir: "sub"}), "Error.*is not a folder")
	sub := filepath.Join(tools.Dir(), "sub")
	if err := os.Mkdir(sub, 0o700); err != nil {
		t.Fatal(err)
	}
	expect(t, runBash(t.Context(), tools, bashArgs{Command: "pwd", Workdir: "sub"}), regexp.QuoteMeta(sub)+"\n")
}

func TestLongOutputIsCutAndSavedWithoutSecrets(t *testing.T) {
	tools := newTools(t)
	tools.Scrub = func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("hunter2"), []byte("***")) }
	got := runBash(t.Context(), tools, bashArgs{Command: `echo key hunter2; printf '%05000d\n' 0; echo end`})
	expect(t, got, `\[earlier output is left out; .* is in \S+\]\n0{995}\nend\n`)
	saved, _ := filepath.Glob(filepath.Join(tools.OutputDir, "output-*"))
	if len(saved) != 1 || !strings.Contains(got, saved[0]) {
		t.Fatalf("the saved files are %q", saved)
	}
	if content, err := os.ReadFile(saved[0]); string(content) != "key ***\n"+strings.Repeat("0", 5000)+"\nend\n" {
		t.Errorf("saved %.100q, %v", content, err)
	}
}

func TestSecretSplitBetweenWritesIsNotSaved(t *testing.T) {
	c := &capture{keep: 1, dir: t.TempDir()}
	c.scrub = func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("hunter2"), []byte("***")) }
	for _, piece := range []string{"a\nhun", "ter2"} {
		_, _ = c.Write([]byte(piece))
	}
	c.close()
	if content, err := os.ReadFile(c.take().SpillPath); string(content) != "a\n***" {
		t.Errorf("saved %q, %v", content, err)
	}
}

func TestTimeoutEndsACommandAndIsBounded(t *testing.T) {
	tools := newTools(t)
	tools.MaxTimeoutMs = 20
	for asked, want := range map[int]string{10: "10ms", 0: "20ms", 60_000: "20ms"} {
		got := runBash(t.Context(), tools, bashArgs{Command: "exec sleep 60", TimeoutMs: asked})
		expect(t, got, `\[timed out after `+want+`\]\n\[ended by a signal: terminated\]`)
	}
}

func TestCancellationIsNoTimeout(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expect(t, runBash(ctx, newTools(t), bashArgs{Command: "exec sleep 60"}), `Error: ABORTED[^\n]*\n\[ended by a signal: terminated\]`)
}

func TestStateCarriesOverOnlyIfPersistent(t *testing.T) {
	for persistent, want := range map[bool]string{true: "1 sub\nhello\n", false: ` \d+\n.*greet: command not found.*`} {
		tools := newTools(t)
		tools.Persistent = persistent
		runBash(t.Context(), tools, bashArgs{Command: "mkdir sub; cd sub; export CARRIED=1; greet() { echo hello; }"})
		expect(t, runBash(t.Context(), tools, bashArgs{Command: `echo "$CARRIED ${PWD##*/}"; greet`}), want)
		escalated := bashArgs{Command: "greet", Escalation: tool.Escalation{Mode: sandbox.FullAccess}}
		expect(t, runBash(t.Context(), tools, escalated), ".*greet: command not found.*")
	}
}
