//go:build linux

package dsh_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestMain(m *testing.M) {
	serveMCPIfAsked()
	mounttest.Main(m)
}

// build builds dsh, once. It goes beside the built dshfs, so mounttest.Main removes it with that.
func build(t testing.TB) string {
	binary := filepath.Join(filepath.Dir(mounttest.Binary(t)), "dsh")
	if _, err := os.Stat(binary); err != nil {
		cmd := exec.Command("go", "build", fmt.Sprint("-race=", mounttest.Race), "-o", binary, "github.com/dshfs/dshfs/cmd/dsh")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	return binary
}

// user is a person with a workspace, a home folder and a scripted model of their own.
type user struct {
	t         testing.TB
	binary    string // the built dsh
	root      string // holds the home and temporary folders
	dir, home string
	env       []string
	server    *Server
}

func newUser(t testing.TB) *user {
	binary := build(t)
	root := t.TempDir()
	u := &user{t: t, binary: binary, root: root, dir: filepath.Join(root, "work"), home: filepath.Join(root, ".dsh")}
	for _, dir := range []string{u.dir, u.home, filepath.Join(root, "tmp")} {
		u.check(os.Mkdir(dir, 0o755))
	}
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "TMPDIR=" + root + "/tmp", "DEEPSEEK_API_KEY=" + Key, "GORACE=atexit_sleep_ms=0"}
	u.script() // so that no run can reach the default endpoint
	return u
}

func (u *user) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

// script makes the model give these replies, and then a final answer.
func (u *user) script(replies ...Reply) {
	u.server = Start(u.t, Steps(append(replies, Say("done"))...))
}

func (u *user) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.dir, name)
}

func (u *user) write(name, content string) {
	u.check(os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	u.check(os.WriteFile(u.path(name), []byte(content), 0o644))
}

func (u *user) read(name string) string {
	content, err := os.ReadFile(u.path(name))
	if err != nil {
		return "(missing)"
	}
	return string(content)
}

func (u *user) expectFile(name, want string) {
	u.t.Helper()
	if got := u.read(name); got != want {
		u.t.Errorf("%s holds %.300q, want %.300q", name, got, want)
	}
}

func (u *user) configure(patch string) { u.write(filepath.Join(u.home, "cordis.patch.yml"), patch) }

func (u *user) logPath() string {
	u.t.Helper()
	logs, _ := filepath.Glob(u.home + "/sessions/*/*/session.jsonl*")
	if len(logs) != 1 {
		u.t.Fatalf("the logs are %v", logs)
	}
	return logs[0]
}

// run is a dsh process.
type run struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

func (u *user) command(args ...string) *run {
	ctx, cancel := context.WithTimeout(u.t.Context(), 2*time.Minute)
	u.t.Cleanup(cancel)
	r := &run{Cmd: exec.CommandContext(ctx, u.binary, args...), t: u.t}
	r.Dir, r.Env = u.dir, append([]string{"DEEPSEEK_BASE_URL=" + u.server.URL}, u.env...)
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
	return r
}

func (r *run) exits(status int) *run {
	r.t.Helper()
	if r.Process == nil {
		_ = r.Start() // a failure shows below, as the status -1
	}
	err := r.Wait()
	if r.ProcessState.ExitCode() != status || strings.Contains(r.stderr.String(), "goroutine ") {
		r.t.Fatalf("dsh %q: %v, want status %d\n%s%s", r.Args[1:], err, status, &r.stdout, &r.stderr)
	}
	return r
}

func (u *user) dsh(args ...string) *run {
	u.t.Helper()
	return u.command(args...).exits(0)
}

// prompted matches the end of a question on a plain terminal.
var prompted = regexp.MustCompile(`why not\] |to change\] |Your answer: `)

// onTerminal runs dsh on a terminal, and returns what that showed. It answers each question with the next line of
// typed, after the delay within which dsh ignores an answer.
func (u *user) onTerminal(typed string, args ...string) string {
	u.t.Helper()
	return u.onTerminalAfter("", typed, args...)
}

// onTerminalAfter is onTerminal, with something typed before dsh starts.
func (u *user) onTerminalAfter(ahead, typed string, args ...string) string {
	u.t.Helper()
	terminal, tty, err := pty.Open()
	u.check(err)
	defer terminal.Close()
	_, err = terminal.WriteString(ahead)
	u.check(err)
	shown := make(chan []byte, 1)
	go func() {
		var all []byte
		answered := 0
		for buffer := make([]byte, 4096); ; {
			n, err := terminal.Read(buffer) // ends with an error, as terminals do
			all = append(all, buffer[:n]...)
			if err != nil {
				shown <- all
				return
			} else if len(prompted.FindAll(all, -1)) > answered {
				answered++
				var line string
				line, typed, _ = strings.Cut(typed, "\n")
				time.Sleep(viewmodel.AnswerDelay)
				fmt.Fprintln(terminal, line)
			}
		}
	}()
	r := u.command(args...)
	r.Stdin, r.Stderr = tty, tty
	r.exits(0)
	tty.Close()
	return string(<-shown)
}

// results returns the result of each call that the model made in the last run.
func (u *user) results() []string {
	var all []string
	for _, request := range u.server.Requests()[1:] {
		all = append(all, request.Results()...)
	}
	return all
}

// play runs a task in which the model gives these replies.
func (u *user) play(replies ...Reply) []string {
	u.t.Helper()
	u.script(replies...)
	u.dsh("task")
	return u.results()
}

// expect matches each text against its pattern. A pattern that starts with ! must not match.
func expect(t testing.TB, texts []string, patterns ...string) {
	t.Helper()
	if len(texts) != len(patterns) {
		t.Fatalf("got %d texts, want %d: %q", len(texts), len(patterns), texts)
	}
	for i, pattern := range patterns {
		expr, negated := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?s)"+expr).MatchString(texts[i]) == negated {
			t.Errorf("text %d is %.1500q, want %s", i, texts[i], pattern)
		}
	}
}

func (r *run) prints(stdout, stderr string) {
	r.t.Helper()
	expect(r.t, []string{r.stdout.String(), r.stderr.String()}, stdout, stderr)
}

const ok = "!^Error"

func bash(command string) Reply { return Use("bash", Args{"command": command}) }
func read(path string) Reply    { return Use("read", Args{"file_path": path}) }

func write(path, content string) Reply {
	return Use("write", Args{"file_path": path, "content": content})
}

func edit(path, old, replacement string) Reply {
	return Use("edit", Args{"file_path": path, "old_string": old, "new_string": replacement})
}
