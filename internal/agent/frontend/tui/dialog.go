package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/agent/frontend/view"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// typingPause takes the place of view.Glance for someone who is in the middle of a message, and may not be looking.
const typingPause = 1500 * time.Millisecond

// dialog offers options, in place of the editor.
type dialog struct {
	title   string
	ask     *view.Ask       // nil for a picker
	remedy  *remedy.Preview // what a yes would do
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
		s.dialog.pause = view.Glance
		if s.editor.Value() != "" {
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
	d.typed += text
	if d.filters {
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
		s.passToEditor(key)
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
	case d.isApproval() && key.Text != "": // the start of a message, whose next letter may be a y
		d.pause = typingPause
		s.passToEditor(key)
	}
	return nil
}

// passToEditor takes a key that was not meant for the question, which then waits for the keyboard to rest again.
func (s *screen) passToEditor(key tea.KeyPressMsg) {
	if !s.dialog.rested.IsZero() {
		s.dialog.rested = time.Now()
	}
	if key.String() != "enter" {
		s.editor.Model, _ = s.editor.Update(key)
	}
}
