package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/paint"
)

// body is the text of the question. For an approval, nothing is folded or clipped.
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
	lines := paint.Prose(d.ask.Title, width, paint.Bold)
	return append(lines, paint.Verbatim(call.Name+": "+call.Subject, width, paint.Yellow)...)
}

// drawn notes that the body has been on the screen down to this line.
func (d *dialog) drawn(line, width int) {
	if d.idleSince.IsZero() {
		d.idleSince = time.Now()
	}
	if !d.isApproval() {
		return
	}
	d.seenTo = max(d.seenTo, line)
	unseen := max(0, len(d.subject(width))-d.seenTo)
	if unseen == 0 && d.unseen > 0 {
		d.idleSince = time.Now() // a key that is held to page through must not also approve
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
	d.drawn(d.offset+room, width)
	if d.hidden > 0 {
		where := fmt.Sprintf("Lines %d to %d of %d. PgUp and PgDn show the rest.",
			d.offset+1, d.offset+room, len(body))
		return slices.Concat(body[d.offset:d.offset+room], []string{paint.Reverse.On(where)}, lines)
	} else if body != nil {
		body = append(body, "")
	}
	return append(body, lines...)
}

func (d *dialog) keys() string {
	switch {
	case !d.acceptsKeys():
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
func menu(options []viewmodel.Option, shown []int, cursor, limit int, prefix func(int) string) (lines []string) {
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
