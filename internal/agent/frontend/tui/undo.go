package tui

import (
	"cmp"
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/agent/frontend/view"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

func (s *screen) undo(string) tea.Cmd { return s.offer("Undo", (*view.Conversation).PreviewUndo) }
func (s *screen) redo(string) tea.Cmd { return s.offer("Redo", (*view.Conversation).PreviewRedo) }

// offer lists what a remedy would change, and asks. If the files change before the answer, it asks again.
func (s *screen) offer(name string, look func(*view.Conversation) (remedy.Preview, error)) tea.Cmd {
	return s.attempt(func(c *view.Conversation) (then, error) {
		preview, err := look(c)
		if err != nil {
			return nil, err
		}
		confirm := func(c *view.Conversation) (then, error) {
			_, err := c.Confirm(context.Background(), preview.Request, preview.Digest)
			if !errors.Is(err, remedy.ErrOutdated) {
				return nil, err
			}
			c.Say(view.Problem, remedy.AskingAgain)
			return func() tea.Cmd { return s.offer(name, look) }, nil
		}
		options := []view.Option{view.Allow: {Label: name}, {Label: "Cancel"}}
		d := &dialog{title: name, remedy: &preview, options: options}
		d.done = func(r view.Reply) tea.Cmd {
			if r.Chosen[0] != view.Allow {
				return nil
			}
			return s.attempt(confirm)
		}
		return func() tea.Cmd { s.dialog = cmp.Or(s.dialog, d); return nil }, nil
	})
}
