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

// typingPause takes the place of view.Glance for someone who is in the middle of a message, and may not be looking.
const typingPause = 1500 * time.Millisecond

// dialog offers options, in place of the editor.
type dialog struct {
	title   string
	ask     *view.Ask     // nil for a picker
	remedy  *mend.Preview // what a yes would do
	options []view.Option
	done    func(view.Reply) tea.Cmd

	typable bool // typed text is an answer of its own or, with filters, narrows the options
	filters bool
	says    func(option int, typed string) bool // a filter that looks beyond what an option shows
	secret  bool                                // typed text is not shown
	prompt  string

	typed          string
	cursor         int // among the options that show
	ticked         []int
	offset, hidden int // lines of the body above the window, and how many do not fit

	// A question takes no key until it has been on the screen, with the keyboard at rest, for the pause.
	// Otherwise a "y" or an Enter that was meant for the editor, or for the question before, would approve a call.
	pause  time.Duration
	rested time.Time // since when; zero until it is drawn
	unseen int       // lines of what would run that have not been on the screen yet
	seenTo int       // the last line of the body that has been
}

func (d *dialog) listening() bool {
	return d.pause == 0 || !d.rested.IsZero() && time.Since(d.rested) >= d.pause
}

func (d *dialog) isApproval() bool { return d.ask != nil && d.ask.Call != nil }

// offerAsk keeps the dialog in step with the agent's question.
func (s *screen) offerAsk() {
	ask := s.state.Ask
	switch {
	case ask == nil && s.dialog != nil && s.dialog.ask != nil:
		s.dialog = nil
	case ask != nil && (s.dialog == nil || s.dialog.ask != ask):
		s.dialog = &dialog{title: "Question", ask: ask, options: ask.Options, typable: ask.Call == nil, prompt: "or type an answer"}
		if ask.Call != nil {
			s.dialog.title, s.dialog.prompt = "Approval", "why not? The model reads this"
		}
		if s.dialog.pause = view.Glance; s.editor.Value() != "" {
			s.dialog.pause = typingPause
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
		named := strings.Contains(strings.ToLower(o.Label+" "+o.Detail), strings.ToLower(d.typed))
		if !d.filters || named || d.says != nil && d.says(i, d.typed) {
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
	if !d.listening() && name != "esc" {
		if !d.rested.IsZero() {
			d.rested = time.Now()
		}
		if name != "enter" {
			s.editor.Model, _ = s.editor.Update(key)
		}
		return nil
	}
	shown, no := d.shown(), len(d.options)-1
	explaining := d.isApproval() && d.typable
	approval := d.isApproval() && !explaining || d.remedy != nil
	finish := func(r view.Reply) tea.Cmd {
		if d.unseen > 0 && r.Chosen != nil && r.Chosen[0] != no {
			d.offset = d.seenTo // a yes first shows the rest
			return nil
		}
		s.dialog = nil
		return d.done(r)
	}
	switch {
	case name == "esc" && explaining:
		d.typable, d.typed = false, ""
	case name == "esc" && d.ask != nil:
		s.stop()
	case name == "esc":
		s.dialog = nil
	case approval && name == "y":
		return finish(view.Reply{Chosen: []int{view.Allow}})
	case approval && name == "n":
		return finish(view.Reply{Chosen: []int{no}})
	case approval && name == "r" && d.ask != nil:
		d.typable, d.cursor = true, no
	case explaining && (name == "up" || name == "down" || name == "tab"):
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
	if d.isApproval() {
		return append(d.subject(width), paint.Palette{}.Diff(d.ask.Call.Diff, width)...)
	}
	return append(paint.Prose(d.ask.Title, width, paint.Bold), markdown(d.ask.Text, width)...)
}

// subject is the start of an approval's body, which says what would run.
func (d *dialog) subject(width int) []string {
	call := d.ask.Call
	return append(paint.Prose(d.ask.Title, width, paint.Bold), paint.Verbatim(call.Name+": "+call.Subject, width, paint.Yellow)...)
}

// drawn notes that the body has been on the screen down to this line.
func (d *dialog) drawn(line, width int) {
	if d.rested.IsZero() {
		d.rested = time.Now()
	}
	if !d.isApproval() {
		return
	}
	d.seenTo = max(d.seenTo, line)
	unseen := max(0, len(d.subject(width))-d.seenTo)
	if unseen == 0 && d.unseen > 0 {
		d.rested = time.Now() // a key that is held to page through must not also approve
	}
	d.unseen = unseen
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
	d.hidden = max(0, len(body)-room)
	d.offset = min(d.offset, d.hidden)
	if d.drawn(d.offset+room, width); d.hidden > 0 {
		where := fmt.Sprintf("Lines %d to %d of %d. PgUp and PgDn show the rest.", d.offset+1, d.offset+room, len(body))
		return slices.Concat(body[d.offset:d.offset+room], []string{paint.Reverse.On(where)}, lines)
	} else if body != nil {
		body = append(body, "")
	}
	return append(body, lines...)
}

func (d *dialog) keys() string {
	switch {
	case !d.listening():
		return paint.Keys("esc", "stop")
	case d.remedy != nil:
		return paint.Keys("y", "yes", "n", "no")
	case d.ask == nil:
		return paint.Keys("↑↓", "select", "enter", "choose", "esc", "cancel")
	case d.isApproval() && d.typable:
		return paint.Keys("enter", "deny", "esc", "back")
	case d.unseen > 0:
		return paint.Keys("pgdn", "read the rest", "n", "deny", "r", "deny with a reason", "esc", "stop")
	case d.isApproval():
		return paint.Keys("y", "allow once", "↑↓", "select", "n", "deny", "r", "deny with a reason", "esc", "stop")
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
