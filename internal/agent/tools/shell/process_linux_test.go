package shell

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// awaitPid returns the id that a command has written to the file pid.
func awaitPid(t *testing.T, tools *Tools) string {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if text, _ := os.ReadFile(filepath.Join(tools.Dir(), "pid")); strings.HasSuffix(string(text), "\n") {
			return strings.TrimSpace(string(text))
		}
	}
	t.Error("the command did not start")
	return ""
}

func TestEveryProcessOfACommandEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs setsid and timeout, and waits for processes that ignore SIGTERM")
	}
	const worker = `sh -c 'echo $$ > pid; exec sleep 60'`
	for name, command := range map[string]string{
		"another group":    "timeout 500 " + worker + " | tail",
		"another session":  "setsid " + worker + " >/dev/null 2>&1",
		"orphan, bare":     "(env -i setsid " + worker + " >/dev/null 2>&1 &)",
		"ignores SIGTERM":  "(trap '' TERM; setsid " + worker + " >/dev/null 2>&1 &)",
		"with job control": "set -m; " + worker + " >/dev/null 2>&1",
	} {
		ways := map[string]func(*testing.T, *Tools){
			"stopped": func(t *testing.T, tools *Tools) {
				ctx, cancel := context.WithCancel(t.Context())
				go func() {
					awaitPid(t, tools)
					cancel()
				}()
				runBash(ctx, tools, bashArgs{Command: command + " & sleep 60"})
			},
			"left running": func(t *testing.T, tools *Tools) {
				text := runBash(t.Context(), tools, bashArgs{Command: command + " & until [ -s pid ]; do sleep 0.01; done"})
				if !strings.Contains(text, "left running was ended") {
					t.Errorf("the model is told %q", text)
				}
			},
			"as a job": func(t *testing.T, tools *Tools) {
				runBash(t.Context(), tools, bashArgs{Command: command + " & sleep 60", Background: true})
				pid := awaitPid(t, tools)
				runBash(t.Context(), tools, bashArgs{Command: "true"})
				if !isRunning(pid) {
					t.Error("another command's end has ended the job")
				}
				if err := tools.StopJob("bash-1"); err != nil {
					t.Error(err)
				}
			},
		}
		for way, try := range ways {
			t.Run(name+", "+way, func(t *testing.T) {
				t.Parallel()
				tools := newTools(t)
				try(t, tools)
				if pid := awaitPid(t, tools); isRunning(pid) {
					t.Errorf("process %s still runs", pid)
					_ = exec.Command("kill", "-KILL", pid).Run()
				}
			})
		}
	}
}

func TestSyntaxErrorQuotesOnlyTheCommand(t *testing.T) {
	if text := runBash(t.Context(), newTools(t), bashArgs{Command: "echo )"}); !strings.Contains(text, "`echo )'") {
		t.Error(text)
	}
}

func TestPersonsDaemonStays(t *testing.T) {
	tools := newTools(t)
	if _, err := tools.RunForPerson(t.Context(), tools.Shell, "sleep 60 >/dev/null 2>&1 & echo $! > pid", nil); err != nil {
		t.Fatal(err)
	}
	pid := awaitPid(t, tools)
	if !isRunning(pid) {
		t.Fatal("it was ended")
	}
	_ = exec.Command("bash", "-c", "kill "+pid).Run()
}

// BenchmarkFindingLeftovers is what each command pays, at this machine's number of processes.
func BenchmarkFindingLeftovers(b *testing.B) {
	for b.Loop() {
		newMark().processes()
	}
}
