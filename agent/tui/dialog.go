package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/agent/view"
	"github.com/dshfs/dshfs/guard/mend"
	"github.com/dshfs/dshfs/internal/paint"
)

// typingPause is how long the keyboard must rest before a question takes keys.
// Otherwise a "y" or an Enter that was meant for the editor would approve a call.
const typingPause = 400 * time.Millisecond

// dialog offers options, in place of the editor.
type dialog struct {
	title   string
	ask     *view.Ask     // nil for a picker
	remedy  *mend.Preview // what a yes would do
	options []view.Option
	done    func(view.Reply) tea.Cmd

	typable bool // typed text is an answer of its own or, with filters, narrows the options
	filters bool
	secret  bool // typed text is not shown
	prompt  string

	typed          string
	cursor         int // among the options that show
	ticked         []int
	offset, hidden int       // lines of the body above the window, and how many do not fit
	deafUntil      time.Time // see typingPause
}

// offerAsk keeps the dialog in step with the agent's question.
func (s *screen) offerAsk() {
	ask := s.state.Ask
	switch {
	case ask == nil && s.dialog != nil && s.dialog.ask != nil:
		s.dialog = nil
	case ask != nil && (s.dialog == nil || s.dialog.ask != ask):
		s.dialog = &dialog{title: "Question", ask: ask, options: ask.Options, typable: ask.Call == nil, prompt: "or type an answer"}
		if ask.Call != nil {
			s.dialog.title = "Approval"
		}
		if s.editor.Value() != "" {
			s.dialog.deafUntil = time.Now().Add(typingPause)
		}
		s.dialog.done = func(r view.Reply) tea.Cmd {
			_ = s.chat.Answer(ask.ID, r) // it fails only if the question has just been withdrawn
			return nil
		}
	}
}

// shown returns the indexes of the options that match the filter.
func (d *dialog) shown() (indexes []int) {
	for i, o := range d.options {
		if !d.filters || strings.Contains(strings.ToLower(o.Label+" "+o.Detail), strings.ToLower(d.typed)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (d *dialog) enter(text string) {
	if d.typed += text; d.filters {
		d.cursor = 0
	}
}

// scroll reports whether the body has more than shows.
func (d *dialog) scroll(lines int) bool {
	d.offset = max(0, min(d.offset+lines, d.hidden))
	return d.hidden > 0
}

func (s *screen) pressInDialog(key tea.KeyPressMsg) tea.Cmd {
	d, name := s.dialog, key.String()
	if time.Now().Before(d.deafUntil) && name != "esc" {
		if d.deafUntil = time.Now().Add(typingPause); name != "enter" {
			s.editor.Model, _ = s.editor.Update(key)
		}
		return nil
	}
	shown, approval := d.shown(), d.ask != nil && d.ask.Call != nil || d.remedy != nil
	finish := func(r view.Reply) tea.Cmd {
		s.dialog = nil
		return d.done(r)
	}
	switch {
	case name == "esc" && d.ask != nil:
		s.stop()
	case name == "esc":
		s.dialog = nil
	case approval && name == "y":
		return finish(view.Reply{Chosen: []int{view.Allow}})
	case approval && name == "n":
		return finish(view.Reply{Chosen: []int{view.Deny}})
	case name == "up":
		d.cursor = max(0, d.cursor-1)
	case name == "down" || name == "tab":
		d.cursor = max(0, min(d.cursor+1, len(shown)-1))
	case name == "space" && d.typed == "" && d.ask != nil && d.ask.Many && len(shown) > 0:
		if at := slices.Index(d.ticked, d.cursor); at >= 0 {
			d.ticked = slices.Delete(d.ticked, at, at+1)
		} else {
			d.ticked = append(d.ticked, d.cursor)
		}
	case name == "enter" && !d.filters && (strings.TrimSpace(d.typed) != "" || len(d.ticked) > 0):
		return finish(view.Reply{Chosen: slices.Sorted(slices.Values(d.ticked)), Text: strings.TrimSpace(d.typed)})
	case name == "enter" && len(shown) > 0:
		return finish(view.Reply{Chosen: []int{shown[d.cursor]}})
	case name == "backspace" && d.typed != "":
		chars := []rune(d.typed)
		d.typed = string(chars[:len(chars)-1])
	case d.typable:
		d.enter(key.Text)
	}
	return nil
}

// body is all of what is asked. An approval leaves nothing out.
func (d *dialog) body(width int) []string {
	if d.remedy != nil {
		return paint.Palette{}.Preview(*d.remedy, width)
	} else if d.ask == nil {
		return nil
	}
	lines := paint.Prose(d.ask.Title, width, paint.Bold)
	if call := d.ask.Call; call != nil {
		lines = slices.Concat(lines, paint.Verbatim(call.Name+": "+call.Subject, width, paint.Yellow), paint.Palette{}.Diff(call.Diff, width))
	}
	return append(lines, markdown(d.ask.Text, width)...)
}

func (d *dialog) lines(width, height int) []string {
	lines := menu(d.options, d.shown(), d.cursor, max(1, min(maxSuggestions, height-4)), func(i int) string {
		switch {
		case d.ask == nil || !d.ask.Many:
			return ""
		case slices.Contains(d.ticked, i):
			return "[x] "
		}
		return "[ ] "
	})
	if d.typable && d.typed == "" {
		lines = append(lines, "  "+paint.Dim.On(d.prompt))
	} else if d.typable {
		shown := d.typed
		if d.secret {
			shown = strings.Repeat("•", len(d.typed))
		}
		typed := paint.Verbatim(shown+"▏", width-2)
		lines = append(lines, paint.Indent(typed[max(0, len(typed)-3):], paint.Blue.On("❯ "), "  ")...)
	}
	body := d.body(width)
	room := max(1, height-len(lines)-1)
	if d.hidden = max(0, len(body)-room); d.hidden > 0 {
		d.offset = min(d.offset, d.hidden)
		where := fmt.Sprintf("Lines %d to %d of %d. PgUp and PgDn show the rest.", d.offset+1, d.offset+room, len(body))
		return slices.Concat(body[d.offset:d.offset+room], []string{paint.Reverse.On(where)}, lines)
	} else if body != nil {
		body = append(body, "")
	}
	return append(body, lines...)
}

func (d *dialog) keys() string {
	switch {
	case d.remedy != nil:
		return paint.Keys("y", "yes", "n", "no")
	case d.ask == nil:
		return paint.Keys("↑↓", "select", "enter", "choose", "esc", "cancel")
	case d.ask.Call != nil:
		return paint.Keys("y", "allow", "n", "deny", "esc", "stop")
	case d.ask.Many:
		return paint.Keys("space", "tick", "enter", "answer", "esc", "stop")
	}
	return paint.Keys("↑↓", "select", "enter", "answer", "esc", "stop")
}

// menu draws at most limit of the shown options, around the cursor.
func menu(options []view.Option, shown []int, cursor, limit int, prefix func(int) string) (lines []string) {
	first := max(0, min(cursor-limit/2, len(shown)-limit))
	window, width := shown[first:min(first+limit, len(shown))], 0
	for _, i := range window {
		width = max(width, paint.Width(paint.OneLine(options[i].Label)))
	}
	for row, i := range window {
		label := prefix(i) + paint.Pad(paint.OneLine(options[i].Label), width)
		if first+row == cursor {
			label = paint.Blue.On("▸ " + paint.Bold.On(label))
		} else {
			label = "  " + label
		}
		lines = append(lines, label+"  "+paint.Dim.On(paint.OneLine(options[i].Detail)))
	}
	return lines
}
