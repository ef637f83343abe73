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
	drafts := []sessionlog.Draft{{Type: sessionlog.InboxSpliced, Data: sessionlog.SpliceData{Target: queue, Removed: len(messages), Inserted: []sessionlog.Message{}}}}
	admitted, refusal := a.admit(ctx, messages) // not under the lock: a hook may be slow, and others only add to the end
	for _, m := range admitted {
		drafts = append(drafts, sessionlog.Draft{Type: sessionlog.UserMessage, Data: m})
	}
	a.inbox.Lock()
	seq, err := a.Log.Append(drafts...)
	a.inbox.Unlock()
	said := slices.IndexFunc(admitted, func(m sessionlog.Message) bool { return m.Source.Kind == sessionlog.FromUser })
	if err = cmp.Or(err, refusal); err != nil || said < 0 {
		return err
	}
	a.repeats = repeats{}
	if view.Title != "" {
		return nil
	}
	title := fmt.Sprintf("%.60s", strings.Join(strings.Fields(admitted[said].Text()), " "))
	return a.Log.Add(sessionlog.Title, sessionlog.TitleData{Title: title, MessageSeqs: []int{seq - len(admitted) + 1 + said}, Source: sessionlog.Source{Kind: "fallback"}})
}

// admit lets plugins see what the user has said, before it enters history. It returns what they add.
func (a *Agent) admit(ctx context.Context, messages []sessionlog.Message) (admitted []sessionlog.Message, refusal error) {
	for _, m := range messages {
		if added, err := a.Hooks.review(ctx, m); err != nil {
			refusal = err
		} else {
			admitted = append(append(admitted, m), added...)
		}
	}
	return admitted, refusal
}

func (a *Agent) arrivals() chan struct{} {
	a.prepare.Do(func() { a.arrived = make(chan struct{}, 1) })
	return a.arrived
}

func (a *Agent) clearInbox() error {
	a.inbox.Lock()
	defer a.inbox.Unlock()
	_, err := a.Log.Append(a.Log.View().EmptyInbox()...)
	return err
}
