package watch

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/guard/remedy"
)

const maxLinesSaid = 3

type (
	// previewed is a remedy that waits for a yes.
	previewed struct {
		remedy.Preview
		notice string
		err    error
	}
	remedied struct {
		said []string
		err  error
	}
)

// offer asks about the selected row's remedy that has this key, as soon as the row's detail has come.
func (s *screen) offer(key string) tea.Cmd {
	row, _ := s.selected()
	s.wanted = key
	if key == "" {
		return nil
	} else if s.detail.key != row.Key {
		s.chosen = row.Key
		return nil
	}
	s.wanted = ""
	for _, offer := range s.detail.Offers {
		if offer.Key == key {
			s.chosen = row.Key
			return s.preview(offer.Request, "")
		}
	}
	return nil
}

func (s *screen) preview(request remedy.Request, notice string) tea.Cmd {
	return func() tea.Msg {
		preview, err := s.monitor.Preview(request)
		return previewed{preview, notice, err}
	}
}

func (s *screen) take(p previewed) {
	if p.err != nil || p.Nothing != "" {
		s.outcome = remedied{append([]string{p.Nothing}, p.LeftAlone[:min(len(p.LeftAlone), maxLinesSaid)]...), p.err}
	} else {
		s.pending, s.offset = &p, 0
	}
}

// answer scrolls the question, or ends it. Any key but y is a no.
func (s *screen) answer(key string) tea.Cmd {
	pending := s.pending
	if s.steps(key) != 0 {
		s.scroll(key, len(s.questionLines()))
		return nil
	}
	s.pending, s.offset = nil, 0
	if key != "y" {
		return nil
	}
	return func() tea.Msg {
		done, err := s.monitor.Confirm(context.Background(), pending.Request, pending.Digest)
		if errors.Is(err, remedy.ErrOutdated) {
			return s.preview(pending.Request, remedy.AskingAgain)()
		}
		return remedied{done.Brief(maxLinesSaid), err}
	}
}
