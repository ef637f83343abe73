package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// Followup implements Runner.
func (a *Agent) Followup(m sessionlog.Message) error { return a.enqueue(sessionlog.NextTurn, m) }

// Steer implements Runner.
func (a *Agent) Steer(m sessionlog.Message) error { return a.enqueue(sessionlog.NextStep, m) }

func (a *Agent) enqueue(queue sessionlog.Queue, m sessionlog.Message) error {
	a.inbox.Lock()
	defer a.inbox.Unlock()
	defer func() {
		select {
		case a.arrivals() <- struct{}{}:
		default:
		}
	}()
	return a.Log.Add(sessionlog.InboxSpliced, sessionlog.SpliceData{
		Target: queue, Start: len(a.Log.View().Inbox(queue)), Inserted: []sessionlog.Message{m},
	})
}

// claim moves waiting messages into history: one that starts a turn, or all that steer.
func (a *Agent) claim(ctx context.Context, queue sessionlog.Queue) error {
	view := a.Log.View()
	messages := view.Inbox(queue)
	if len(messages) == 0 {
		return nil
	}
	if queue == sessionlog.NextTurn {
		messages = messages[:1]
	}
	removal := sessionlog.SpliceData{Target: queue, Removed: len(messages), Inserted: []sessionlog.Message{}}
	drafts := []sessionlog.Draft{{Type: sessionlog.InboxSpliced, Data: removal}}
	// The lock is not held here, because a hook may be slow. Others only append, so these messages stay at the front.
	admitted, refusal := a.admit(ctx, messages)
	for _, m := range admitted {
		drafts = append(drafts, sessionlog.Draft{Type: sessionlog.UserMessage, Data: m})
	}
	a.inbox.Lock()
	lastSeq, err := a.Log.Append(drafts...)
	a.inbox.Unlock()
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	first := slices.IndexFunc(admitted, func(m sessionlog.Message) bool { return m.Source.Kind == sessionlog.FromUser })
	if first < 0 {
		return nil
	}
	a.repeats = repeats{}
	if view.Title != "" {
		return nil
	}
	return a.logTitle(admitted[first], lastSeq-len(admitted)+1+first)
}

// logTitle names the session after the start of a message, which event seq holds.
func (a *Agent) logTitle(m sessionlog.Message, seq int) error {
	return a.Log.Add(sessionlog.Title, sessionlog.TitleData{
		Title:       fmt.Sprintf("%.60s", strings.Join(strings.Fields(m.Text()), " ")),
		MessageSeqs: []int{seq},
		Source:      sessionlog.Source{Kind: "fallback"},
	})
}

// admit shows messages to the Input hooks before they enter history. It returns those that were not refused, each
// followed by what the hooks added.
func (a *Agent) admit(ctx context.Context, waiting []sessionlog.Message) (admitted []sessionlog.Message, _ error) {
	var refusal error
	for _, m := range waiting {
		if added, err := a.Hooks.review(ctx, m); err != nil {
			refusal = err
		} else {
			admitted = append(append(admitted, m), added...)
		}
	}
	return admitted, refusal
}

func (a *Agent) arrivals() chan struct{} {
	a.makeArrived.Do(func() { a.arrived = make(chan struct{}, 1) })
	return a.arrived
}

func (a *Agent) clearInbox() error {
	a.inbox.Lock()
	defer a.inbox.Unlock()
	_, err := a.Log.Append(a.Log.View().EmptyInbox()...)
	return err
}
