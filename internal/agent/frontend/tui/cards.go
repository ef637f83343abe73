package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/frontend/view"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/paint"
)

// How many lines show before Ctrl-O.
const (
	foldedOutput    = 5
	foldedDiff      = 16
	foldedMessage   = 12
	foldedOwnOutput = 40 // of a command that the user has typed
	foldedChanges   = 1000
)

// look is all that decides how an item is drawn.
type look struct {
	paint.Palette
	width    int
	expanded bool
}

func (l look) fold(lines []string, limit int) []string {
	if l.expanded || len(lines) <= limit+1 {
		return lines
	}
	return append(lines[:limit:limit], paint.Dim.On(fmt.Sprintf("… %d more lines (ctrl+o)", len(lines)-limit)))
}

// tail keeps the end of a command's output, which says how it went.
func (l look) tail(lines []string, limit int) []string {
	slices.Reverse(lines)
	lines = l.fold(lines, limit)
	slices.Reverse(lines)
	return lines
}

// draw returns an item's lines, or nil if it does not show.
func (l look) draw(item view.Item) []string {
	inner := l.width - 2
	switch item.Kind {
	case view.User:
		bar := paint.Blue.On("┃ ")
		return l.Band(paint.Indent(l.fold(paint.Prose(strings.TrimSpace(item.Text), inner, paint.Bold), foldedMessage), bar, bar), l.width)
	case view.Answer:
		return paint.Indent(markdown(item.Text, inner), "  ", "  ")
	case view.Reasoning:
		return paint.Indent(reasoning(item, inner, l.expanded), paint.Dim.On("∴ "), "  ")
	case view.Tool:
		return l.card(item.Call, inner)
	case view.Notice:
		if l.expanded {
			return paint.Indent(paint.Prose("Told the model ("+item.Topic+"): "+item.Text, inner, paint.Dim), paint.Dim.On("· "), "  ")
		} else if item.Topic == "changes" {
			return paint.Indent(paint.Prose(strings.Replace(item.Text, "Since you last looked:\n", "", 1), inner, paint.Yellow), paint.Yellow.On("⇄ "), "  ")
		}
	case view.Unsent:
		bar := paint.Dim.On("┃ ")
		return paint.Indent(l.fold(paint.Prose("Not sent: "+item.Text, inner, paint.Dim), foldedMessage), bar, bar)
	case view.Command:
		line, output, _ := strings.Cut(item.Text, "\n")
		bar := paint.Dim.On("  │ ")
		body := paint.Indent(l.tail(paint.Verbatim(output, inner-2), foldedOwnOutput), bar, bar)
		return append(paint.Verbatim(line, l.width, paint.Bold), body...)
	case view.Changes:
		return l.changes(item.Changes)
	case view.Info:
		return paint.Indent(paint.Prose(item.Text, inner), paint.Cyan.On("• "), "  ")
	case view.Problem:
		return paint.Indent(paint.Prose(item.Text, inner, paint.Red), paint.Red.On("! "), "  ")
	}
	return nil
}

func (l look) changes(changes []view.Change) (lines []string) {
	for _, change := range changes {
		lines = append(append(lines, paint.Rule(paint.OneLine(change.Path), l.width)), l.Diff(change.Diff, l.width)...)
	}
	return append(l.fold(lines, foldedChanges), paint.Dim.On(paint.Count(len(changes), "file")+" changed by this session"))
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

func (l look) card(c view.Call, width int) []string {
	var note string
	var body []string
	switch {
	case c.State == view.Refused:
		note = paint.Yellow.On("refused")
		body = append(paint.Prose(c.Conflict.Summary, width-2, paint.Yellow), l.fold(l.Diff(c.Conflict.Diff, width-2), foldedDiff)...)
	case (c.Name == "bash" || c.State == view.Running) && c.Output != "":
		body = l.tail(paint.Verbatim(c.Output, width-2, paint.Dim), foldedOutput)
	case c.Plan != "" && c.State == view.Done:
		body = markdown(c.Plan, width-2)
	case c.State == view.Failed:
		body = l.fold(paint.Prose(strings.TrimSpace(c.Output), width-2, paint.Red), foldedOutput)
	case c.Todos != nil:
		body = todos(c.Todos, width-2)
	case c.State != view.Done:
	case c.Diff != "":
		note = paint.Green.On(fmt.Sprint("+", c.Added)) + " " + paint.Red.On(fmt.Sprint("-", c.Removed))
		body = l.fold(l.Diff(c.Diff, width-2), foldedDiff)
	case slices.Contains(quiet, c.Name) && !l.expanded:
	case c.Output != "":
		body = l.fold(paint.Verbatim(c.Output, width-2, paint.Dim), foldedOutput)
	}
	if c.Millis >= 1000 && note == "" {
		note = paint.Dim.On(fmt.Sprintf("%.1f s", float64(c.Millis)/1000))
	}
	title := paint.Bold.On(paint.OneLine(c.Name)) + " " + paint.Cyan.On(paint.OneLine(c.Subject))
	if l.expanded && (paint.Width(title) > width || strings.Contains(c.Subject, "\n")) {
		body = append(paint.Verbatim(c.Subject, width-2, paint.Cyan), body...)
	}
	bar := paint.Dim.On("  │ ")
	return append([]string{marks[c.State] + " " + paint.Clip(title, width-paint.Width(note)-2) + "  " + note}, paint.Indent(body, bar, bar)...)
}

func todos(list []planning.Todo, width int) (lines []string) {
	for _, task := range list {
		switch task.Status {
		case "completed":
			lines = append(lines, paint.Indent(paint.Prose(task.Content, width-2, paint.Dim), paint.Green.On("✓ "), "  ")...)
		case "in_progress":
			lines = append(lines, paint.Indent(paint.Prose(task.Content, width-2, paint.Bold), paint.Blue.On("▸ "), "  ")...)
		default:
			lines = append(lines, paint.Indent(paint.Prose(task.Content, width-2), "○ ", "  ")...)
		}
	}
	return lines
}
