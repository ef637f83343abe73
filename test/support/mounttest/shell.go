//go:build linux

package mounttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Result is how a command ended, with stdout and stderr together.
type Result struct {
	Output string
	Code   int
}

// Path returns the absolute name of a file in the workspace.
func (w *Workspace) Path(name string) string { return filepath.Join(w.Dir, name) }

// Write writes a file, as a program of the user's that has never read it.
func (w *Workspace) Write(name, content string) {
	w.T.Helper()
	_ = os.MkdirAll(filepath.Dir(w.Path(name)), 0o755)
	write := func() error { return os.WriteFile(w.Path(name), []byte(content), 0o644) }
	if w.pid != 0 && filepath.IsLocal(name) {
		// A new process does the write. The test's own may have read the file before, and the guard would then refuse
		// its write as stale.
		cmd := w.Command("dd", "status=none", "bs=1M", "iflag=fullblock", "of="+w.Path(name))
		cmd.Dir, cmd.Stdin = "/", strings.NewReader(content)
		write = cmd.Run
	}
	if err := write(); err != nil {
		w.T.Fatal(err)
	}
}

// Read reads a file from the test's own process, so it does not count as a read by any of the test's shells or agents.
func (w *Workspace) Read(name string) string {
	w.T.Helper()
	content, err := os.ReadFile(w.Path(name))
	if err != nil {
		w.T.Fatal(err)
	}
	return string(content)
}

// Has fails the test unless a file has exactly this content.
func (w *Workspace) Has(name, want string) {
	w.T.Helper()
	if got := w.Read(name); got != want {
		w.T.Fatalf("%s has\n%q, want\n%q", name, got, want)
	}
}

// Command prepares a program in a POSIX session of its own, as if in its own terminal.
func (w *Workspace) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 40*time.Minute)
	w.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "env", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Dir, w.Env, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// RunIn runs a bash script in dir, as the user.
func (w *Workspace) RunIn(dir, script string, args ...string) Result {
	cmd := w.Command(append([]string{"bash", "-c", script, "bash"}, args...)...)
	cmd.Dir = dir
	defer time.AfterFunc(Deadline, func() { _ = cmd.Cancel() }).Stop()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return Result{err.Error(), -1}
	}
	return Result{string(output), cmd.ProcessState.ExitCode()}
}

// Run runs a bash script in the workspace, as the user.
func (w *Workspace) Run(script string, args ...string) Result { return w.RunIn(w.Dir, script, args...) }

// Must is Run for a script that has to succeed. It returns the output.
func (w *Workspace) Must(script string, args ...string) string {
	w.T.Helper()
	return must(w.T, script, w.Run(script, args...))
}

func must(t testing.TB, script string, result Result) string {
	t.Helper()
	if result.Code != 0 {
		t.Fatalf("%s\nexit code %d:\n%s", script, result.Code, result.Output)
	}
	return result.Output
}

// Contains fails the test unless text has all the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

// Shell is a bash that stays open, so what it has read carries over between commands.
type Shell struct{ *Dialogue }

// Terminal opens a shell of the user's.
func (w *Workspace) Terminal() *Shell { return w.Shell("bash") }

// Agent opens a shell under `dshfs run --as name`.
func (w *Workspace) Agent(name string) *Shell {
	return w.Shell("dshfs", "run", "--as", name, "--", "bash")
}

// Shell starts any program that reads shell commands from stdin.
func (w *Workspace) Shell(args ...string) *Shell {
	w.T.Helper()
	s := &Shell{w.Dialogue(args...)}
	s.Run("true")
	return s
}

// Run runs commands in the shell itself.
func (s *Shell) Run(script string) Result {
	s.t.Helper()
	const marker = "\x01done "
	fmt.Fprintf(s.input, "{\n%s\n} </dev/null\nprintf '\\001done %%d\\n' $?\n", script)
	defer time.AfterFunc(Deadline, func() { s.input.Close() }).Stop()
	var output strings.Builder
	for {
		line, err := s.output.ReadString('\n')
		if err != nil {
			s.t.Fatalf("%s\nthe shell ended:\n%s%s", script, &output, line)
		}
		before, code, done := strings.Cut(line, marker)
		output.WriteString(before)
		if done {
			n, _ := strconv.Atoi(strings.TrimSpace(code))
			return Result{output.String(), n}
		}
	}
}

// Must is Run for commands that have to succeed. It returns the output.
func (s *Shell) Must(script string) string {
	s.t.Helper()
	return must(s.t, script, s.Run(script))
}

// staleMessage matches the ways in which programs report ESTALE.
var staleMessage = regexp.MustCompile(`Stale file handle|-116|ESTALE|stale`)

// Refused is Run for commands that have to fail, and say that the guard's errno was the cause.
func (s *Shell) Refused(script string) {
	s.t.Helper()
	result := s.Run(script)
	if result.Code == 0 || !staleMessage.MatchString(result.Output) {
		s.t.Fatalf("%s\nwas not refused; exit code %d:\n%s", script, result.Code, result.Output)
	}
}
