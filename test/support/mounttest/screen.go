//go:build linux

package mounttest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Screen is a program in a real terminal, under a tmux server of its own.
type Screen struct {
	w      *Workspace
	socket string
}

var screens atomic.Int32

// Screen starts a shell command in the workspace, on a terminal of 120 by 40.
func (w *Workspace) Screen(command string) *Screen {
	w.T.Helper()
	Need(w.T, "tmux")
	s := &Screen{w, fmt.Sprint(w.Home, "/tmux", screens.Add(1))}
	var pid int
	printed := s.tmux("new-session", "-dP", "-F", "#{pane_pid}", "-x", "120", "-y", "40", "-c", w.Dir, "exec "+command)
	_, _ = fmt.Sscan(printed, &pid)
	w.T.Cleanup(func() {
		if s.running() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			s.WaitExit()
		}
	})
	return s
}

func (s *Screen) running() bool {
	return s.w.RunIn("/", `tmux -S "$1" has-session`, s.socket).Code == 0
}

func (s *Screen) tmux(args ...string) string {
	s.w.T.Helper()
	result := s.w.RunIn("/", `exec tmux -f /dev/null -S "$@"`, append([]string{s.socket}, args...)...)
	return must(s.w.T, "tmux "+args[0], result)
}

// Keys types text, and keys by their tmux names, such as Enter and C-x.
func (s *Screen) Keys(keys ...string) {
	s.w.T.Helper()
	s.tmux(append([]string{"send-keys"}, keys...)...)
}

// Text returns what the screen shows.
func (s *Screen) Text() string {
	s.w.T.Helper()
	return s.tmux("capture-pane", "-p")
}

// Wait returns the first of the texts to appear.
func (s *Screen) Wait(texts ...string) string {
	s.w.T.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		shown := s.Text()
		for _, text := range texts {
			if strings.Contains(shown, text) {
				return text
			}
		}
		if time.Now().After(deadline) {
			s.w.T.Fatalf("the screen never showed any of %q:\n%s", texts, strings.TrimSpace(shown))
		}
	}
}

// WaitExit returns once the program has ended.
func (s *Screen) WaitExit() {
	s.w.T.Helper()
	Eventually(s.w.T, "the program ends", func() bool { return !s.running() })
}

// Resize changes the terminal's size.
func (s *Screen) Resize(columns, rows int) {
	s.w.T.Helper()
	s.tmux("resize-window", "-x", fmt.Sprint(columns), "-y", fmt.Sprint(rows))
}

// Paste pastes text, as the terminal does from the clipboard.
func (s *Screen) Paste(text string) {
	s.w.T.Helper()
	s.tmux("set-buffer", text, ";", "paste-buffer", "-p")
}

// Styled is Text with the escape sequences that set each cell's style.
func (s *Screen) Styled() string {
	s.w.T.Helper()
	return s.tmux("capture-pane", "-p", "-e", "-N")
}

// WaitGone returns once the text is not on the screen.
func (s *Screen) WaitGone(text string) {
	s.w.T.Helper()
	gone := func() bool { return !strings.Contains(s.Text(), text) }
	Eventually(s.w.T, fmt.Sprintf("%q leaves the screen", text), gone)
}
