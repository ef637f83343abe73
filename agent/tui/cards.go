package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/view"
	"github.com/dshfs/dshfs/internal/paint"
)

// How many lines show before Ctrl-O.
const (
	foldedOutput  = 5
	foldedDiff    = 16
	foldedMessage = 12
)

// draw returns an item's lines, or nil if it does not show.
func draw(item view.Item, width int, expanded bool) []string {
	fold := func(lines []string, limit int) []string {
		if expanded || len(lines) <= limit+1 {
			return lines
		}
		return append(lines[:limit:limit], paint.Dim.On(fmt.Sprintf("… %d more lines (ctrl+o)", len(lines)-limit)))
	}
	inner := width - 2
	switch item.Kind {
	case view.User:
		bar := paint.Blue.On("┃ ")
		return paint.Indent(fold(paint.Prose(strings.TrimSpace(item.Text), inner, paint.Bold), foldedMessage), bar, bar)
	case view.Answer:
		return paint.Indent(markdown(item.Text, inner), "  ", "  ")
	case view.Reasoning:
		return paint.Indent(reasoning(item, inner, expanded), paint.Dim.On("∴ "), "  ")
	case view.Tool:
		return card(item.Call, inner, expanded, fold)
	case view.Notice:
		if expanded {
			return paint.Indent(paint.Prose("Told the model ("+item.Topic+"): "+item.Text, inner, paint.Dim), paint.Dim.On("· "), "  ")
		} else if item.Topic == "changes" {
			return paint.Indent(paint.Prose(strings.Replace(item.Text, "Since you last looked:\n", "", 1), inner, paint.Yellow), paint.Yellow.On("⇄ "), "  ")
		}
	case view.Info:
		return paint.Indent(paint.Prose(item.Text, inner), paint.Cyan.On("• "), "  ")
	case view.Problem:
		return paint.Indent(paint.Prose(item.Text, inner, paint.Red), paint.Red.On("! "), "  ")
	}
	return nil
}

// reasoning folds to one line: its newest while it streams, and then its first.
func reasoning(item view.Item, width int, expanded bool) []string {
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

var marks = map[view.State]string{
	view.Waiting: paint.Dim.On("○"), view.Running: paint.Blue.On("●"), view.Done: paint.Green.On("✓"),
	view.Failed: paint.Red.On("✗"), view.Refused: paint.Yellow.On("⊘"),
}

// quiet tools say enough in their first line.
var quiet = []string{"read", "glob", "grep", "skill"}

func card(c view.Call, width int, expanded bool, fold func([]string, int) []string) []string {
	var note string
	var body []string
	switch {
	case c.State == view.Refused:
		note = paint.Yellow.On("refused")
		body = append(paint.Prose(c.Conflict.Summary, width-2, paint.Yellow), fold(paint.Diff(c.Conflict.Diff, width-2), foldedDiff)...)
	case c.State == view.Failed:
		body = fold(paint.Prose(strings.TrimSpace(c.Output), width-2, paint.Red), foldedOutput)
	case c.Todos != nil:
		body = todos(c.Todos, width-2)
	case c.State != view.Done:
	case c.Diff != "":
		note = paint.Green.On(fmt.Sprint("+", c.Added)) + " " + paint.Red.On(fmt.Sprint("-", c.Removed))
		body = fold(paint.Diff(c.Diff, width-2), foldedDiff)
	case slices.Contains(quiet, c.Name) && !expanded:
	case c.Output != "":
		body = fold(paint.Verbatim(c.Output, width-2, paint.Dim), foldedOutput)
	}
	if c.Millis >= 1000 && note == "" {
		note = paint.Dim.On(fmt.Sprintf("%.1f s", float64(c.Millis)/1000))
	}
	title := paint.Bold.On(paint.OneLine(c.Name)) + " " + paint.Cyan.On(paint.OneLine(c.Subject))
	if expanded && (paint.Width(title) > width || strings.Contains(c.Subject, "\n")) {
		body = append(paint.Verbatim(c.Subject, width-2, paint.Cyan), body...)
	}
	bar := paint.Dim.On("  │ ")
	return append([]string{marks[c.State] + " " + paint.Clip(title, width-paint.Width(note)-2) + "  " + note}, paint.Indent(body, bar, bar)...)
}

func todos(list []view.Todo, width int) (lines []string) {
	for _, todo := range list {
		switch todo.Status {
		case "completed":
			lines = append(lines, paint.Indent(paint.Prose(todo.Content, width-2, paint.Dim), paint.Green.On("✓ "), "  ")...)
		case "in_progress":
			lines = append(lines, paint.Indent(paint.Prose(todo.Content, width-2, paint.Bold), paint.Blue.On("▸ "), "  ")...)
		default:
			lines = append(lines, paint.Indent(paint.Prose(todo.Content, width-2), "○ ", "  ")...)
		}
	}
	return lines
}
