package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/paint"
)

// How many lines of each kind are shown until Ctrl-O expands them.
const (
	foldedOutput    = 5
	foldedDiff      = 16
	foldedMessage   = 12
	foldedOwnOutput = 40 // of a command that the user has typed
	foldedChanges   = 1000
)

// renderer draws items. It holds all that their look depends on, so drawn lines stay valid until it changes.
type renderer struct {
	paint.Palette
	width    int
	expanded bool
}

func (r renderer) fold(lines []string, limit int) []string {
	if r.expanded || len(lines) <= limit+1 {
		return lines
	}
	return append(lines[:limit:limit], paint.Dim.On(fmt.Sprintf("… %d more lines (ctrl+o)", len(lines)-limit)))
}

// tail keeps the end of a command's output, which says how it went.
func (r renderer) tail(lines []string, limit int) []string {
	slices.Reverse(lines)
	lines = r.fold(lines, limit)
	slices.Reverse(lines)
	return lines
}

// draw returns an item's lines, or nil if it does not show.
func (r renderer) draw(item viewmodel.Item) []string {
	inner := r.width - 2
	switch item.Kind {
	case viewmodel.User:
		bar := paint.Blue.On("┃ ")
		text := r.fold(paint.Prose(strings.TrimSpace(item.Text), inner, paint.Bold), foldedMessage)
		return r.Band(paint.Indent(text, bar, bar), r.width)
	case viewmodel.Answer:
		return paint.Indent(markdown(item.Text, inner), "  ", "  ")
	case viewmodel.Reasoning:
		return paint.Indent(reasoning(item, inner, r.expanded), paint.Dim.On("∴ "), "  ")
	case viewmodel.Tool:
		return r.card(item.Call, inner)
	case viewmodel.Notice:
		if r.expanded {
			text := "Told the model (" + item.Topic + "): " + item.Text
			return paint.Indent(paint.Prose(text, inner, paint.Dim), paint.Dim.On("· "), "  ")
		} else if item.Topic == "changes" {
			text := strings.Replace(item.Text, "Since you last looked:\n", "", 1)
			return paint.Indent(paint.Prose(text, inner, paint.Yellow), paint.Yellow.On("⇄ "), "  ")
		}
	case viewmodel.Unsent:
		bar := paint.Dim.On("┃ ")
		return paint.Indent(r.fold(paint.Prose("Not sent: "+item.Text, inner, paint.Dim), foldedMessage), bar, bar)
	case viewmodel.Command:
		line, output, _ := strings.Cut(item.Text, "\n")
		bar := paint.Dim.On("  │ ")
		body := paint.Indent(r.tail(paint.Verbatim(output, inner-2), foldedOwnOutput), bar, bar)
		return append(paint.Verbatim(line, r.width, paint.Bold), body...)
	case viewmodel.Changes:
		return r.changes(item.Changes)
	case viewmodel.Info:
		return paint.Indent(paint.Prose(item.Text, inner), paint.Cyan.On("• "), "  ")
	case viewmodel.Problem:
		return paint.Indent(paint.Prose(item.Text, inner, paint.Red), paint.Red.On("! "), "  ")
	}
	return nil
}

func (r renderer) changes(changes []viewmodel.Change) (lines []string) {
	for _, change := range changes {
		lines = append(lines, paint.Rule(paint.OneLine(change.Path), r.width))
		lines = append(lines, r.Diff(change.Diff, r.width)...)
	}
	total := paint.Count(len(changes), "file") + " changed by this session"
	return append(r.fold(lines, foldedChanges), paint.Dim.On(total))
}

// reasoning folds to one line: its newest while it streams, and then its first.
func reasoning(item viewmodel.Item, width int, expanded bool) []string {
	text := strings.TrimSpace(item.Text)
	if expanded {
		return paint.Prose(text, width, paint.Dim, paint.Italic)
	}
	line, _, _ := strings.Cut(text, "\n")
	if item.Streaming {
		lines := paint.Prose(text[strings.LastIndexByte(text, '\n')+1:], width)
		line = lines[len(lines)-1]
	}
	return []string{paint.Dim.On(paint.Italic.On(paint.Clip(paint.OneLine(line), width)))}
}

var marks = map[viewmodel.State]string{
	viewmodel.Waiting: paint.Dim.On("○"), viewmodel.Running: paint.Blue.On("●"), viewmodel.Done: paint.Green.On("✓"),
	viewmodel.Failed: paint.Red.On("✗"), viewmodel.Refused: paint.Yellow.On("⊘"),
}

// quietTools are those whose output is shown only when expanded, since the call's title says enough.
var quietTools = []string{"read", "glob", "grep", "skill"}

func (r renderer) card(c viewmodel.Call, width int) []string {
	var note string
	var body []string
	switch {
	case c.State == viewmodel.Refused:
		note = paint.Yellow.On("refused")
		body = paint.Prose(c.Conflict.Summary, width-2, paint.Yellow)
		body = append(body, r.fold(r.Diff(c.Conflict.Diff, width-2), foldedDiff)...)
	case (c.Name == "bash" || c.State == viewmodel.Running) && c.Output != "":
		body = r.tail(paint.Verbatim(c.Output, width-2, paint.Dim), foldedOutput)
	case c.Plan != "" && c.State == viewmodel.Done:
		body = markdown(c.Plan, width-2)
	case c.State == viewmodel.Failed:
		body = r.fold(paint.Prose(strings.TrimSpace(c.Output), width-2, paint.Red), foldedOutput)
	case c.Todos != nil:
		body = todos(c.Todos, width-2)
	case c.State != viewmodel.Done:
	case c.Diff != "":
		note = paint.Green.On(fmt.Sprint("+", c.Added)) + " " + paint.Red.On(fmt.Sprint("-", c.Removed))
		body = r.fold(r.Diff(c.Diff, width-2), foldedDiff)
	case slices.Contains(quietTools, c.Name) && !r.expanded:
	case c.Output != "":
		body = r.fold(paint.Verbatim(c.Output, width-2, paint.Dim), foldedOutput)
	}
	if c.Millis >= 1000 && note == "" {
		note = paint.Dim.On(fmt.Sprintf("%.1f s", float64(c.Millis)/1000))
	}
	title := paint.Bold.On(paint.OneLine(c.Name)) + " " + paint.Cyan.On(paint.OneLine(c.Subject))
	if r.expanded && (paint.Width(title) > width || strings.Contains(c.Subject, "\n")) {
		body = append(paint.Verbatim(c.Subject, width-2, paint.Cyan), body...)
	}
	bar := paint.Dim.On("  │ ")
	heading := marks[c.State] + " " + paint.Clip(title, width-paint.Width(note)-2) + "  " + note
	return append([]string{heading}, paint.Indent(body, bar, bar)...)
}

func todos(list []planning.Todo, width int) (lines []string) {
	for _, task := range list {
		mark, styles := "○ ", []paint.Style(nil)
		switch task.Status {
		case "completed":
			mark, styles = paint.Green.On("✓ "), []paint.Style{paint.Dim}
		case "in_progress":
			mark, styles = paint.Blue.On("▸ "), []paint.Style{paint.Bold}
		}
		lines = append(lines, paint.Indent(paint.Prose(task.Content, width-2, styles...), mark, "  ")...)
	}
	return lines
}
