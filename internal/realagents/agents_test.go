//go:build realagents

// Package realagents runs Claude Code, Codex and opencode on one mount, against
// a scripted model. They get a network namespace with loopback alone, a scratch
// home and a dummy key. .ci/real-agents installs them and runs it.
package realagents

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/internal/mounttest"
)

const isolatedVariable = "DSHFS_TEST_ISOLATED"

func TestMain(m *testing.M) {
	if os.Getenv(isolatedVariable) == "" {
		inner := exec.Command("/proc/self/exe", os.Args[1:]...)
		inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
		inner.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		exitOn(inner.Run())
		return
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	exitOn(err)
	loopback, err := unix.NewIfreq("lo")
	exitOn(err)
	loopback.SetUint16(unix.IFF_UP)
	exitOn(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	mounttest.Main(m)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// tools is how one agent's model asks for each step.
type tools struct {
	start func(w *mounttest.Workspace, url string) []string
	read  func(file string) call
	edit  func(file, old, replacement string) call
	write func(file, content string) call
	shell func(command string) call
}

func codexShell(command string) call {
	return call{tool: "exec_command", input: object{"cmd": command, "login": false}}
}

func codexPatch(body string) call {
	return codexShell("apply_patch <<'END'\n*** Begin Patch\n" + body + "*** End Patch\nEND")
}

var agents = map[string]tools{
	"claude": {
		start: func(_ *mounttest.Workspace, url string) []string {
			return []string{
				"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=dummy", "DISABLE_TELEMETRY=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
				"claude", "-p", "work", "--permission-mode", "acceptEdits", "--allowedTools", "Bash",
			}
		},
		read: func(file string) call { return call{tool: "Read", input: object{"file_path": file}} },
		edit: func(file, old, replacement string) call {
			return call{tool: "Edit", input: object{"file_path": file, "old_string": old, "new_string": replacement}}
		},
		write: func(file, content string) call {
			return call{tool: "Write", input: object{"file_path": file, "content": content}}
		},
		shell: func(command string) call { return call{tool: "Bash", input: object{"command": command}} },
	},
	"codex": {
		start: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
`, url))
			// The flag stands in for the user's /hooks.
			return []string{"OPENAI_API_KEY=dummy", "codex", "exec", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust", "work"}
		},
		read: func(file string) call { return codexShell("cat " + file) },
		edit: func(file, old, replacement string) call {
			return codexPatch(fmt.Sprintf("*** Update File: %s\n@@\n-%s\n+%s\n", file, old, replacement))
		},
		write: func(file, content string) call {
			return codexPatch(fmt.Sprintf("*** Add File: %s\n+%s\n", file, strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n+")))
		},
		shell: codexShell,
	},
	"opencode": {
		start: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.config/opencode/opencode.json", fmt.Sprintf(`{"model": "anthropic/scripted", "autoupdate": false, "share": "disabled",
"provider": {"anthropic": {"options": {"baseURL": "%s/v1", "apiKey": "dummy"}, "models": {"scripted": {}}}}}`, url))
			return []string{
				"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
				"npm_config_offline=true", "PWD=" + w.Dir, "opencode", "run", "work",
			}
		},
		read: func(file string) call { return call{tool: "read", input: object{"filePath": file}} },
		edit: func(file, old, replacement string) call {
			return call{tool: "edit", input: object{"filePath": file, "oldString": old, "newString": replacement}}
		},
		write: func(file, content string) call {
			return call{tool: "write", input: object{"filePath": file, "content": content}}
		},
		shell: func(command string) call {
			return call{tool: "bash", input: object{"command": command, "description": "run"}}
		},
	},
}

// turns lets steps go in one fixed order. A step ends when its agent asks for the next.
type turns struct{ now atomic.Int32 }

func (t *turns) await(turn int) {
	for deadline := time.Now().Add(90 * time.Second); int(t.now.Load()) < turn && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func TestE11RealAgentsShareACheckout(t *testing.T) {
	names := []string{"claude", "codex", "opencode"}
	mounttest.Need(t, names...)
	const start = "slot claude\n1\n2\n3\nslot codex\n4\n5\n6\nslot opencode\n"
	w := mounttest.Mounted(t, map[string]string{"shared": start, "other": start})
	w.Extend(8 * time.Minute)
	const overwriteStep, staleStep = 4, 5
	var order turns
	var running sync.WaitGroup
	models := map[string]*model{}
	for i, name := range names {
		a, neighbour := agents[name], names[(i+1)%len(names)]
		script := []call{
			a.read(w.Path("shared")),
			a.read(w.Path("other")),
			a.edit(w.Path("shared"), "slot "+name, "work of "+name),
			a.write(w.Path(name+".txt"), "notes of "+name+"\n"),
			overwriteStep: a.write(w.Path(neighbour+".txt"), "something else entirely\n"),
			staleStep:     a.shell(fmt.Sprintf("printf '%%s' '%s' > other", start+"stale copy of "+name+"\n")),
			a.shell("true"),
			{},
		}
		for step := range script {
			script[step].before = func() {
				if step > 0 {
					order.now.Add(1)
				}
				order.await(step*len(names) + i)
				if step == staleStep {
					w.Must(`dshfs run --as B -- sed -i "1i added before $1" other`, name)
				}
				if step == len(script)-1 {
					order.now.Add(1)
				}
			}
		}
		models[name] = &model{script: script}
		server := httptest.NewServer(models[name])
		defer server.Close()
		command := w.Command(a.start(w, server.URL)...)
		w.Must(`dshfs setup "$1"`, name)
		running.Go(func() {
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", name, err, output)
			}
		})
	}
	running.Wait()
	t.Log("\n" + w.Must("dshfs log"))

	w.Has("shared", strings.ReplaceAll(start, "slot", "work of"))
	w.Has("other", "added before opencode\nadded before codex\nadded before claude\n"+start)
	for i, name := range names {
		w.Has(name+".txt", "notes of "+name+"\n")
		mounttest.Contains(t, w.Must(`dshfs blame shared | grep "work of $1"`, name), name+" ")
		neighbour := names[(i+1)%len(names)]
		for step, texts := range map[int][]string{
			overwriteStep: {"dshfs refused your write to " + neighbour + ".txt", "work by " + neighbour, "+notes of " + neighbour},
			staleStep:     {"dshfs refused your write to other", "B (sed)", "+added before " + name},
		} {
			if at := models[name].toldAt(step+1, texts...); at < 0 {
				t.Errorf("%s was never told %q", name, texts)
			} else {
				t.Logf("%s was told of step %d after %d more calls", name, step, at-step-1)
			}
		}
	}
}

// Each agent reads f, the user adds a line, seconds pass, and it writes its old copy. There is no `dshfs setup`.
func TestV1OldCopyIsRefused(t *testing.T) {
	const start = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n"
	mine := strings.Replace(start, "a = 1", "a = 'mine'", 1)
	think := func() { time.Sleep(3 * time.Second) }
	for name, a := range agents {
		t.Run(name, func(t *testing.T) {
			mounttest.Need(t, name, "python3")
			w := mounttest.Mounted(t, map[string]string{"f.py": start, "g.py": "import f\n", ".gitignore": "__pycache__/\n"})
			run, write := a.shell("python3 g.py"), a.write(w.Path("f.py"), mine)
			if name == "claude" {
				write = a.shell("cat > f.py <<'END'\n" + mine + "END") // its own Write has a check of its own
			}
			run.before = func() {
				think()
				w.Must("sed -i '4a theirs = 1' f.py")
			}
			write.before = think
			server := httptest.NewServer(&model{script: []call{a.read(w.Path("f.py")), run, write, {}}})
			defer server.Close()
			if output, err := w.Command(a.start(w, server.URL)...).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
			w.Has("f.py", strings.Replace(start, "d = 4\n", "d = 4\ntheirs = 1\n", 1))
			mounttest.Contains(t, w.Must("dshfs why"), "Refused: "+name, "user (sed)", "+theirs = 1")
		})
	}
}
