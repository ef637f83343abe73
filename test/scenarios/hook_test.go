//go:build linux

package scenarios

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func claudeRead(w *mounttest.Workspace, point string) string {
	use := fmt.Sprintf(`"tool_name": "Read", "tool_use_id": "1",
		"tool_input": {"file_path": %q}, "tool_response": "1\tone"`, w.Path("f"))
	if point == "PostToolBatch" {
		use = `"tool_calls": [{` + use + `}]`
	}
	return fmt.Sprintf(`{"hook_event_name": %q, "session_id": "s", "cwd": %q, %s}`, point, w.Dir, use)
}

func TestHookOutlastsAStoppedDaemon(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	hook := func() mounttest.Result {
		return w.RunIn("/", `timeout -s KILL 60 dshfs hook claude <<< "$1" 2> /dev/null`, claudeRead(w, "PostToolBatch"))
	}
	equal(t, hook(), mounttest.Result{})
	_ = syscall.Kill(w.PID(), syscall.SIGSTOP)
	first, second := hook(), hook()
	_ = syscall.Kill(w.PID(), syscall.SIGCONT)
	contains(t, first.Output, `{"systemMessage":"dshfs hook: `)
	equal(t, first.Code, 0)
	equal(t, second, mounttest.Result{})
	equal(t, hook(), mounttest.Result{})
}

func TestHookTakesAnyInputOutsideAWorkspace(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n"})
	contains(t, w.Must("echo '{' | dshfs hook codex"), "malformed")
	equal(t, w.Must(`echo '{' | dshfs hook codex; echo '{' | dshfs hook`), "")
	equal(t, w.Must(`dshfs hook claude <<< "$1"`, claudeRead(w, "PreToolUse")), "")
	equal(t, w.Must("ls -A"), ".git\nf\n")
}

// BenchmarkHook times the whole process, as an agent waits for it.
func BenchmarkHook(b *testing.B) {
	w := mounttest.Mounted(b, files{"f": "one\n"})
	for _, point := range []string{"PreToolUse", "PostToolBatch", "Ignored"} {
		b.Run(point, func(b *testing.B) {
			for b.Loop() {
				hook := exec.Command(mounttest.Binary(b), "hook", "claude")
				hook.Env, hook.Stdin = w.Env, strings.NewReader(claudeRead(w, point))
				if output, err := hook.CombinedOutput(); err != nil || len(output) > 0 {
					b.Fatalf("%v: %s", err, output)
				}
			}
		})
	}
}

// BenchmarkHookWithoutAMount times the hook after a command that has changed one of 11,000 files.
func BenchmarkHookWithoutAMount(b *testing.B) {
	w := mounttest.Folder(b, nil)
	w.Must(`for d in $(seq 1100); do mkdir d$d; for f in $(seq 10); do echo $d $f > d$d/f$f; done; done
		git init -q; git add -A; git commit -qm start; dshfs init`)
	hook := func(kind string) {
		cmd := exec.Command(mounttest.Binary(b), "hook", "pi")
		payload := `{"kind":%q,"session":"s","dir":%q,"uses":[{"id":"1","tool":"bash","input":{"command":"make"},"output":"done"}]}`
		cmd.Env, cmd.Stdin = w.Env, strings.NewReader(fmt.Sprintf(payload, kind, w.Dir))
		if output, err := cmd.CombinedOutput(); err != nil || len(output) > 0 {
			b.Fatalf("%v: %s", err, output)
		}
	}
	for n := 0; b.Loop(); n++ {
		b.StopTimer()
		hook("before")
		w.Write(fmt.Sprintf("d%d/f1", 1+n%1100), fmt.Sprintln("round", n))
		b.StartTimer()
		hook("after")
	}
}
