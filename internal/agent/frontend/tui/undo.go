package tui

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

func (s *screen) undo(string) tea.Cmd { return s.offer("Undo", (*viewmodel.Conversation).PreviewUndo) }
func (s *screen) redo(string) tea.Cmd { return s.offer("Redo", (*viewmodel.Conversation).PreviewRedo) }

// offer lists what a remedy would change, and asks. If the files change before the answer, it asks again.
func (s *screen) offer(name string, plan func(*viewmodel.Conversation) (remedy.Preview, error)) tea.Cmd {
	return s.inBackground(func(c *viewmodel.Conversation) (continuation, error) {
		preview, err := plan(c)
		if err != nil {
			return nil, err
		}
		confirm := func(c *viewmodel.Conversation) (continuation, error) {
			_, err := c.Confirm(context.Background(), preview.Request, preview.Digest)
			if !errors.Is(err, remedy.ErrOutdated) {
				return nil, err
			}
			c.Say(viewmodel.Problem, remedy.OutdatedMessage)
			return func() tea.Cmd { return s.offer(name, plan) }, nil
		}
		options := []viewmodel.Option{viewmodel.Allow: {Label: name}, {Label: "Cancel"}}
		d := &dialog{title: name, remedy: &preview, options: options}
		d.done = func(r viewmodel.Reply) tea.Cmd {
			if r.Chosen[0] != viewmodel.Allow {
				return nil
			}
			return s.inBackground(confirm)
		}
		return s.openDialog(d), nil
	})
}
