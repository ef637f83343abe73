// Package tui is dsh in a terminal. It draws a view.Conversation, and passes on what the user types.
//
// It is a Bubble Tea program. Start with screen and its Update method in tui.go, and its View method in layout.go. Keys
// go to the editor (editor.go) or, while there is a question or a picker, to the dialog (dialog.go). commands.go has
// the slash commands, and cards.go draws the items.
package tui

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
)

const (
	// frameInterval is the least time between two updates from a conversation that keeps changing.
	frameInterval = 25 * time.Millisecond
	spinPeriod    = 100 * time.Millisecond
	wheelLines    = 3
)

// Run shows a conversation, sending task first unless that is empty. It closes
// whichever conversation is open when the user leaves, and returns its last state.
func Run(ctx context.Context, launch app.Launch, c *viewmodel.Conversation, task string) (viewmodel.Update, error) {
	s := newScreen(launch, c)
	s.firstTask = task
	_, err := tea.NewProgram(s, tea.WithContext(ctx), tea.WithoutSignalHandler()).Run()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	err = errors.Join(err, s.chat.SaveDraft(s.editor.text()), s.chat.Close())
	last, _ := s.chat.Since(s.state.Rev)
	return last, err
}

type screen struct {
	launch        app.Launch
	catalog       *viewmodel.Catalog
	width, height int
	firstTask     string // sent at the start, unless it is empty

	chat  *viewmodel.Conversation
	state viewmodel.Update
	began time.Time // when the work under way began

	renderer   renderer
	transcript transcript
	editor     editor
	dialog     *dialog // a picker, or the agent's question; it takes the keys
	files      []string
	offered    []viewmodel.Option // the conversation's own commands, and its skills
	leaving    bool               // Ctrl-C was the last key
}

type (
	// updateMsg is a change of the conversation.
	updateMsg struct {
		viewmodel.Update
		chat    *viewmodel.Conversation
		changed <-chan struct{}
	}
	// spinMsg advances the spinner of the work that began at this time.
	spinMsg struct{ began time.Time }
	// filesMsg and commandsMsg bring what can be completed after @ and /.
	filesMsg    []string
	commandsMsg []viewmodel.Option
	// continuation is the part of a background task that changes the screen, and so has to run in Update.
	continuation func() tea.Cmd
)

func newScreen(launch app.Launch, c *viewmodel.Conversation) *screen {
	catalog := &viewmodel.Catalog{Store: app.Store(launch.Home), Dir: launch.Dir}
	return &screen{launch: launch, chat: c, editor: newEditor(), catalog: catalog}
}

func (s *screen) Init() tea.Cmd {
	cmd := s.show(s.chat)
	if s.firstTask != "" {
		s.send(s.firstTask)
	}
	return cmd
}

// show puts a conversation on the screen.
func (s *screen) show(c *viewmodel.Conversation) tea.Cmd {
	s.chat, s.state, s.dialog = c, viewmodel.Update{}, nil
	s.transcript = transcript{}
	update, changed := c.Since(0)
	for _, item := range update.Items {
		if item.Kind == viewmodel.User || item.Kind == viewmodel.Unsent {
			s.editor.remember(item.Text)
		}
	}
	// The editor holds the draft from here on, and Run saves what is left in it.
	draft, err := c.Draft()
	if draft != "" {
		s.editor.giveBack(draft)
		err = c.SaveDraft("")
	}
	if err != nil {
		c.Say(viewmodel.Problem, err.Error())
	}
	return s.applyUpdate(updateMsg{update, c, changed})
}

// applyUpdate shows an update, and returns the command that waits for the next.
func (s *screen) applyUpdate(u updateMsg) tea.Cmd {
	var spin tea.Cmd
	if u.Running && !s.state.Running {
		s.began = time.Now()
		spin = s.spin()
	}
	s.state = u.Update
	s.transcript.update(u.Items)
	s.syncQuestion()
	return tea.Batch(spin, func() tea.Msg {
		<-u.changed
		time.Sleep(frameInterval)
		update, changed := u.chat.Since(u.Rev)
		return updateMsg{update, u.chat, changed}
	})
}

func (s *screen) spin() tea.Cmd {
	began := s.began
	return tea.Tick(spinPeriod, func(time.Time) tea.Msg { return spinMsg{began} })
}

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
		s.renderer.width = msg.Width - 2
		s.editor.SetWidth(msg.Width - 2)
	case updateMsg:
		if msg.chat == s.chat {
			return s, s.applyUpdate(msg)
		}
	case spinMsg:
		if s.state.Running && msg.began.Equal(s.began) {
			return s, s.spin()
		}
	case filesMsg:
		s.files = msg
		s.suggest()
	case commandsMsg:
		s.offered = msg
		s.suggest()
	case continuation:
		return s, msg()
	case tea.MouseWheelMsg:
		switch msg.Button {
		case tea.MouseWheelUp:
			s.scroll(-wheelLines)
		case tea.MouseWheelDown:
			s.scroll(wheelLines)
		}
	case tea.PasteMsg:
		if s.dialog != nil && s.dialog.typable && s.dialog.acceptsKeys() {
			s.dialog.enter(msg.Content)
		} else {
			s.editor.paste(msg.Content)
		}
	case tea.KeyPressMsg:
		return s, s.press(msg)
	}
	return s, s.renderer.Update(msg)
}

// scroll moves the dialog's text if that does not fit, and otherwise the transcript.
func (s *screen) scroll(lines int) {
	if s.dialog != nil && s.dialog.hidden > 0 {
		s.dialog.scroll(lines)
	} else {
		s.transcript.scroll(lines)
	}
}

func (s *screen) press(key tea.KeyPressMsg) tea.Cmd {
	leaving := s.leaving
	s.leaving = false
	switch key.String() {
	case "pgup":
		s.scroll(-max(1, s.height/3))
	case "pgdown":
		s.scroll(max(1, s.height/3))
	case "ctrl+home":
		s.transcript.top = &position{}
	case "ctrl+end":
		s.transcript.top = nil
	case "ctrl+o":
		s.renderer.expanded = !s.renderer.expanded
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+c":
		switch {
		case s.state.Running:
			s.stop()
		case s.dialog != nil:
			s.dialog = nil
		case s.editor.Value() != "":
			s.editor.take()
		case leaving:
			return tea.Quit
		default:
			s.leaving = true
		}
	default:
		if s.dialog != nil {
			return s.pressInDialog(key)
		}
		return s.pressInEditor(key)
	}
	return nil
}

// stop ends the turn, and hands back what was typed ahead.
func (s *screen) stop() {
	for _, text := range s.chat.Stop() {
		s.editor.giveBack(text)
	}
}

func (s *screen) send(text string) { s.deliver(text, s.chat.Send) }

// deliver passes text to the conversation, and puts it back in the editor if that fails. It does not run in the
// background, although the agent may first have to start, so that messages keep their order.
func (s *screen) deliver(text string, to func(string) error) {
	s.transcript.top = nil
	if err := to(text); err != nil {
		s.chat.Say(viewmodel.Problem, err.Error())
		s.editor.giveBack(text)
	}
}

// inBackground runs a task outside Update, and then its continuation if it returns one. If it fails, the error is
// shown.
func (s *screen) inBackground(task func(*viewmodel.Conversation) (continuation, error)) tea.Cmd {
	chat := s.chat
	return func() tea.Msg {
		next, err := task(chat)
		if err != nil {
			chat.Say(viewmodel.Problem, err.Error())
		} else if next != nil {
			return next
		}
		return nil
	}
}
