package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// typingPause replaces view.AnswerDelay for someone who is in the middle of a message, and may not be looking at the
// screen.
const typingPause = 1500 * time.Millisecond

// dialog offers options, in place of the editor.
type dialog struct {
	title   string
	ask     *viewmodel.Ask  // nil for a picker
	remedy  *remedy.Preview // what a yes would do
	options []viewmodel.Option
	done    func(viewmodel.Reply) tea.Cmd

	typable bool // typed text is an answer of its own or, with filters, narrows the options
	filters bool
	matches func(option int, typed string) bool // a filter that looks beyond what an option shows
	secret  bool                                // typed text is not shown
	prompt  string

	typed          string
	cursor         int // among the options that show
	ticked         []int
	offset, hidden int // lines of the body above the window, and how many do not fit

	// A question takes no key until it has been on the screen for the length of pause, with no key pressed meanwhile.
	// Otherwise a "y" or an Enter that was meant for the editor, or for the question before, would approve a call.
	pause     time.Duration
	idleSince time.Time // when that wait began; zero until the question is drawn

	// A call cannot be approved until all of its command or path has been on the screen.
	unseen int // how many of those lines have not been
	seenTo int // the last line of the body that has been
}

func (d *dialog) acceptsKeys() bool {
	return d.pause == 0 || !d.idleSince.IsZero() && time.Since(d.idleSince) >= d.pause
}

func (d *dialog) isApproval() bool { return d.ask != nil && d.ask.Call != nil }

// openDialog returns a continuation that opens d, unless another dialog has opened in the meantime.
func (s *screen) openDialog(d *dialog) continuation {
	return func() tea.Cmd {
		if s.dialog == nil {
			s.dialog = d
		}
		return nil
	}
}

// syncQuestion opens a dialog for the agent's question, and closes it if the question is withdrawn.
func (s *screen) syncQuestion() {
	ask := s.state.Ask
	switch {
	case ask == nil && s.dialog != nil && s.dialog.ask != nil:
		s.dialog = nil
	case ask != nil && (s.dialog == nil || s.dialog.ask != ask):
		s.dialog = &dialog{
			title: "Question", ask: ask, options: ask.Options, typable: ask.Call == nil, prompt: "or type an answer",
		}
		if ask.Call != nil {
			s.dialog.title, s.dialog.prompt = "Approval", "why not? The model reads this"
		}
		s.dialog.pause = viewmodel.AnswerDelay
		if s.editor.Value() != "" {
			s.dialog.pause = typingPause
		}
		s.dialog.done = func(r viewmodel.Reply) tea.Cmd {
			_ = s.chat.Answer(ask.ID, r) // it fails only if the question has just been withdrawn
			return nil
		}
	}
}

// shown returns the indexes of the options that match the filter.
func (d *dialog) shown() (indexes []int) {
	for i, o := range d.options {
		named := strings.Contains(strings.ToLower(o.Label+" "+o.Detail), strings.ToLower(d.typed))
		if !d.filters || named || d.matches != nil && d.matches(i, d.typed) {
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

func (d *dialog) scroll(lines int) { d.offset = max(0, min(d.offset+lines, d.hidden)) }

func (s *screen) pressInDialog(key tea.KeyPressMsg) tea.Cmd {
	d, name := s.dialog, key.String()
	if !d.acceptsKeys() && name != "esc" {
		s.passToEditor(key)
		return nil
	}
	shown, no := d.shown(), len(d.options)-1
	explaining := d.isApproval() && d.typable // the user is typing the reason for a denial
	takesYesOrNo := d.isApproval() && !explaining || d.remedy != nil
	finish := func(r viewmodel.Reply) tea.Cmd {
		if d.unseen > 0 && r.Chosen != nil && r.Chosen[0] != no {
			d.offset = d.seenTo // a yes does not count yet, and scrolls to what has not been seen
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
	case takesYesOrNo && name == "y":
		return finish(viewmodel.Reply{Chosen: []int{viewmodel.Allow}})
	case takesYesOrNo && name == "n":
		return finish(viewmodel.Reply{Chosen: []int{no}})
	case takesYesOrNo && name == "r" && d.ask != nil:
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
		return finish(viewmodel.Reply{Chosen: slices.Sorted(slices.Values(d.ticked)), Text: strings.TrimSpace(d.typed)})
	case name == "enter" && len(shown) > 0:
		return finish(viewmodel.Reply{Chosen: []int{shown[d.cursor]}})
	case name == "backspace" && d.typed != "":
		chars := []rune(d.typed)
		d.typed = string(chars[:len(chars)-1])
	case d.typable:
		d.enter(key.Text)
	case d.isApproval() && key.Text != "":
		// The user has begun a message, and its next letter may be a y.
		d.pause = typingPause
		s.passToEditor(key)
	}
	return nil
}

// passToEditor takes a key that was not meant for the question, whose wait then starts again.
func (s *screen) passToEditor(key tea.KeyPressMsg) {
	if !s.dialog.idleSince.IsZero() {
		s.dialog.idleSince = time.Now()
	}
	if key.String() != "enter" {
		s.editor.Model, _ = s.editor.Update(key)
	}
}
