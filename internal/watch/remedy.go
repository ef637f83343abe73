package watch

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// maxOutcomeLines is how many lines about single files the footer shows after a remedy.
const maxOutcomeLines = 3

type (
	// previewMsg is a remedy that waits for a yes.
	previewMsg struct {
		remedy.Preview
		notice string
		err    error
	}
	outcomeMsg struct {
		summary []string
		err     error
	}
)

// offer previews the remedy that this key stands for in the selected row. A row's remedies are listed in its detail, so
// if that is still loading, the key is kept and Update calls offer again.
func (s *screen) offer(key string) tea.Cmd {
	row, _ := s.selected()
	s.queuedKey = key
	if key == "" {
		return nil
	} else if s.detail.key != row.Key {
		s.chosen = row.Key
		return nil
	}
	s.queuedKey = ""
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
		return previewMsg{preview, notice, err}
	}
}

// showPreview asks the user to confirm a remedy, or says why it would do nothing.
func (s *screen) showPreview(p previewMsg) {
	if p.err != nil || p.Nothing != "" {
		leftAlone := p.LeftAlone[:min(len(p.LeftAlone), maxOutcomeLines)]
		s.outcome = outcomeMsg{append([]string{p.Nothing}, leftAlone...), p.err}
		return
	}
	s.pending, s.offset = &p, 0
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
			return s.preview(pending.Request, remedy.OutdatedMessage)()
		}
		return outcomeMsg{done.Brief(maxOutcomeLines), err}
	}
}
