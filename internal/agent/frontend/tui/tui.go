// Package tui is dsh in a terminal. It draws a view.Conversation, and passes on what the user types.
package tui

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/frontend/view"
)

const (
	// frame is the least time between two looks at a conversation that keeps changing.
	frame      = 25 * time.Millisecond
	spinPeriod = 100 * time.Millisecond
	wheelLines = 3
)

// Run shows a conversation, sending task first unless that is empty. It closes
// whichever conversation is open when the user leaves, and returns its last state.
func Run(ctx context.Context, launch app.Launch, c *view.Conversation, task string) (view.Update, error) {
	s := newScreen(launch, c)
	s.first = task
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
	catalog       *view.Catalog
	width, height int
	first         string

	chat  *view.Conversation
	state view.Update
	began time.Time // when the work under way did

	look       look
	transcript transcript
	editor     editor
	dialog     *dialog // a picker, or the agent's question; it takes the keys
	files      []string
	offered    []view.Option // the conversation's own commands, and its skills
	leaving    bool          // Ctrl-C was the last key
}

type (
	updated struct {
		view.Update
		chat    *view.Conversation
		changed <-chan struct{}
	}
	spun    struct{ began time.Time }
	listed  []string
	offered []view.Option
	// then is the part of a background task that touches the screen.
	then func() tea.Cmd
)

func newScreen(launch app.Launch, c *view.Conversation) *screen {
	return &screen{launch: launch, chat: c, editor: newEditor(), catalog: &view.Catalog{Store: app.Store(launch.Home), Dir: launch.Dir}}
}

func (s *screen) Init() tea.Cmd {
	if s.first != "" {
		defer s.send(s.first)
	}
	return s.show(s.chat)
}

// show puts a conversation on the screen.
func (s *screen) show(c *view.Conversation) tea.Cmd {
	s.chat, s.state, s.dialog = c, view.Update{}, nil
	s.transcript = transcript{}
	update, changed := c.Since(0)
	for _, item := range update.Items {
		if item.Kind == view.User || item.Kind == view.Unsent {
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
		c.Say(view.Problem, err.Error())
	}
	return s.take(updated{update, c, changed})
}

// take draws an update, and waits for the next.
func (s *screen) take(u updated) tea.Cmd {
	var spin tea.Cmd
	if u.Running && !s.state.Running {
		s.began = time.Now()
		spin = s.spin()
	}
	s.state = u.Update
	s.transcript.take(u.Items)
	s.offerAsk()
	return tea.Batch(spin, func() tea.Msg {
		<-u.changed
		time.Sleep(frame)
		update, changed := u.chat.Since(u.Rev)
		return updated{update, u.chat, changed}
	})
}

func (s *screen) spin() tea.Cmd {
	began := s.began
	return tea.Tick(spinPeriod, func(time.Time) tea.Msg { return spun{began} })
}

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
		s.look.width = msg.Width - 2
		s.editor.SetWidth(msg.Width - 2)
	case updated:
		if msg.chat == s.chat {
			return s, s.take(msg)
		}
	case spun:
		if s.state.Running && msg.began.Equal(s.began) {
			return s, s.spin()
		}
	case listed:
		s.files = msg
		s.suggest()
	case offered:
		s.offered = msg
		s.suggest()
	case then:
		return s, msg()
	case tea.MouseWheelMsg:
		s.scroll(map[tea.MouseButton]int{tea.MouseWheelUp: -wheelLines, tea.MouseWheelDown: wheelLines}[msg.Button])
	case tea.PasteMsg:
		if s.dialog != nil && s.dialog.typable && s.dialog.listening() {
			s.dialog.enter(msg.Content)
		} else {
			s.editor.paste(msg.Content)
		}
	case tea.KeyPressMsg:
		return s, s.press(msg)
	}
	return s, s.look.Learn(msg)
}

func (s *screen) scroll(lines int) {
	if s.dialog == nil || !s.dialog.scroll(lines) {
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
		s.transcript.top = &place{}
	case "ctrl+end":
		s.transcript.top = nil
	case "ctrl+o":
		s.look.expanded = !s.look.expanded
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

func (s *screen) send(text string) { s.handOver(text, s.chat.Send) }

// handOver waits for the agent to start, if it has to, so that messages keep their order.
func (s *screen) handOver(text string, take func(string) error) {
	s.transcript.top = nil
	if err := take(text); err != nil {
		s.chat.Say(view.Problem, err.Error())
		s.editor.giveBack(text)
	}
}

// attempt runs a task in the background, and shows why if it fails.
func (s *screen) attempt(task func(*view.Conversation) (then, error)) tea.Cmd {
	chat := s.chat
	return func() tea.Msg {
		next, err := task(chat)
		if err != nil {
			chat.Say(view.Problem, err.Error())
		} else if next != nil {
			return next
		}
		return nil
	}
}
