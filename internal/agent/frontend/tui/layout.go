package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/paint"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// View stacks the transcript, what waits, the editor or a dialog, and the status line, inside a margin of one cell.
func (s *screen) View() tea.View {
	title := strings.TrimSpace("dsh " + paint.OneLine(s.state.Title))
	v := tea.View{AltScreen: true, MouseMode: tea.MouseModeCellMotion, WindowTitle: title}
	width := s.width - 2
	if width < 10 || s.height < 6 {
		v.Content = paint.Clip("Too small", s.width)
		return v
	}
	above, input := s.controls(width)
	below := []string{paint.Rule("", width), s.status(width)}
	room := max(0, s.height-len(above)-len(input)-len(below))
	s.transcript.restyle(s.renderer)
	lines := s.transcript.window(room)
	if len(s.transcript.items) == 0 {
		lines = s.welcome()
	}
	lines = slices.Concat(append(lines, make([]string, room)...)[:room], above, input, below)
	lines = lines[max(0, len(lines)-s.height):]
	for i, line := range lines {
		lines[i] = " " + paint.Clip(line, width)
	}
	v.Content = strings.Join(lines, "\n")
	if s.dialog == nil {
		v.Cursor = s.editor.Cursor()
		v.Cursor.X++
		v.Cursor.Y += len(lines) - len(below) - len(input)
	}
	return v
}

func (s *screen) controls(width int) (above, input []string) {
	if d := s.dialog; d != nil {
		return []string{"", paint.Rule(paint.Yellow.On(paint.Bold.On(d.title)), width)}, d.lines(width, s.height*2/3-2)
	}
	e := &s.editor
	above = []string{""}
	for _, doing := range s.state.Subagents[:min(len(s.state.Subagents), 4)] {
		above = append(above, paint.Magenta.On("◆ ")+paint.Dim.On(paint.OneLine(doing)))
	}
	for _, job := range s.state.Jobs[:min(len(s.state.Jobs), 3)] {
		above = append(above, paint.Yellow.On("⚙ "+job.ID+" ")+paint.Dim.On(paint.OneLine(job.Command)))
	}
	for _, text := range s.state.Queued[max(0, len(s.state.Queued)-3):] {
		above = append(above, paint.Dim.On("↳ next step: "+paint.OneLine(text)))
	}
	all := make([]int, len(e.suggestions))
	for i := range all {
		all[i] = i
	}
	above = append(above, menu(e.suggestions, all, e.chosen, s.height/2, func(int) string { return "" })...)
	e.Placeholder = "Ask for a change. @ names a file, / lists commands, ! runs one in the shell."
	if s.state.Running {
		e.Placeholder = "Type to steer the next step."
	}
	return append(above, paint.Rule(s.activity(), width)), strings.Split(e.View(), "\n")
}

func (s *screen) activity() string {
	var parts []string
	if s.state.Running {
		elapsed := time.Since(s.began)
		glyph := string(spinner[int(elapsed/spinPeriod)%len(spinner)])
		parts = append(parts, fmt.Sprintf("%s Working %s  %s",
			paint.Blue.On(glyph), paint.Dim.On(elapsed.Truncate(time.Second).String()), paint.Keys("esc", "stop")))
	} else if s.state.Unfinished {
		parts = append(parts, paint.Yellow.On("The last turn is unfinished"))
	}
	if n := len(s.state.Jobs); n > 0 {
		parts = append(parts, paint.Yellow.On(paint.Count(n, "job")+" running")+"  "+paint.Keys("/jobs", "end"))
	}
	if s.transcript.top != nil {
		parts = append(parts, paint.Yellow.On("↓ more below"))
	}
	return strings.Join(parts, "  ")
}

func (s *screen) status(width int) string {
	mode := paint.Dim
	if s.state.Mode == sandbox.FullAccess {
		mode = paint.Red
	}
	left := paint.Blue.On(paint.OneLine(s.state.Model)) + paint.Dim.On(" · ") +
		mode.On(paint.OneLine(string(s.state.Mode)))
	if s.state.Planning {
		left += paint.Dim.On(" · ") + paint.Magenta.On("plan mode")
	}
	if s.leaving {
		left = paint.Keys("ctrl+c", "again to leave")
	} else if s.dialog != nil {
		left = s.dialog.keys()
	}
	parts := statusParts(s.state.Stats)
	for len(parts) > 0 && paint.Width(left+strings.Join(parts, " · ")) >= width {
		parts = parts[:len(parts)-1]
	}
	return paint.Spread(left, paint.Dim.On(strings.Join(parts, " · ")), width)
}

// statusParts returns the statistics of the status line. The most useful come first, since a narrow terminal drops the
// last ones.
func statusParts(f viewmodel.Stats) []string {
	sent := f.Usage.Sent()
	if sent == 0 {
		return nil
	}
	parts := []string{
		fmt.Sprintf("↑%s ↓%s", short(sent), short(f.Usage.Output)), inspect.Money(f.Usage),
		fmt.Sprintf("%d%% cached", 100*f.Usage.CacheRead/sent),
	}
	if f.Window > 0 {
		parts = append(parts, fmt.Sprintf("context %s of %s", short(f.Context), short(f.Window)))
	}
	return parts
}

func short(n int) string {
	switch {
	case n >= 999_500:
		return fmt.Sprintf("%.3gM", float64(n)/1e6)
	case n >= 1000:
		return fmt.Sprintf("%.3gk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}

func (s *screen) welcome() []string {
	return []string{
		"",
		paint.Blue.On(paint.Bold.On("dsh")) + " in " + paint.Bold.On(paint.OneLine(filepath.Base(s.state.Dir))),
		paint.Dim.On("A coding agent that never overwrites what it has not seen."),
		"",
		paint.Keys("enter", "send", "ctrl+j", "new line", "esc", "stop", "/resume", "earlier work", "/help", "keys"),
	}
}
