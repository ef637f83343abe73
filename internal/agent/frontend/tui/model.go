package tui

import (
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
)

// chooseModel switches to the model that is named or, if none is, to the one that the user picks.
func (s *screen) chooseModel(name string) tea.Cmd {
	if name != "" {
		return s.switchModel(name)
	}
	options := slices.Concat(viewmodel.Models(s.launch, s.state.Model), viewmodel.KeylessProviders(s.launch))
	s.dialog = &dialog{
		title: "Model", options: options, typable: true, filters: true,
		prompt: "type to search; /model NAME takes any other",
		cursor: max(0, slices.IndexFunc(options, func(o viewmodel.Option) bool { return o.Label == s.state.Model })),
		done:   func(r viewmodel.Reply) tea.Cmd { return s.switchModel(options[r.Chosen[0]].Label) },
	}
	return nil
}

// switchModel asks for the model's key if there is none.
func (s *screen) switchModel(name string) tea.Cmd {
	configure := func(c *viewmodel.Conversation) error { return c.Configure(viewmodel.Settings{Model: name}) }
	return s.inBackground(func(c *viewmodel.Conversation) (continuation, error) {
		err := configure(c)
		if missing, ok := errors.AsType[*app.MissingKeyError](err); ok {
			return s.askForKey(missing.Variable, configure), nil
		}
		return nil, err
	})
}

// changeKey takes no argument, which would show on the screen and stay in the editor's history.
func (s *screen) changeKey(string) tea.Cmd {
	return s.inBackground(func(c *viewmodel.Conversation) (continuation, error) {
		variable, err := c.KeyVariable()
		return s.askForKey(variable, (*viewmodel.Conversation).Start), err
	})
}

// askForKey saves the key that the user gives, and then does what was waiting for it.
func (s *screen) askForKey(variable string, next func(*viewmodel.Conversation) error) continuation {
	d := &dialog{title: variable, typable: true, secret: true, prompt: "paste the key"}
	d.done = func(r viewmodel.Reply) tea.Cmd {
		return s.do(func(c *viewmodel.Conversation) error {
			if err := c.SaveKey(variable, r.Text); err != nil {
				return err
			}
			return next(c)
		})
	}
	return s.openDialog(d)
}
