package loop

import "github.com/dshfs/dshfs/sessionlog"

// Notice is a message from the harness to the model. It goes at the end of
// history, so the cached start of the request stays as it is.
type Notice struct {
	Topic string
	Text  string
	// Standing marks a fact that holds until it changes. Offer it at every step: it is
	// sent only when history does not already end its topic with the same text.
	Standing bool
	// Notes are logged whenever the notice is sent.
	Notes []sessionlog.Draft
}

// told remembers the latest text of each topic that is still in history.
type told struct {
	cursor sessionlog.Cursor
	latest map[string]string
}

func (t *told) catchUp(history []sessionlog.Entry) {
	fresh, restarted := t.cursor.Advance(history)
	if restarted || t.latest == nil {
		t.latest = map[string]string{}
	}
	for _, entry := range fresh {
		if topic := entry.Message.Source.Plugin; topic != "" {
			t.latest[topic] = entry.Message.Text()
		}
	}
}

func (a *Agent) tell() error {
	a.told.catchUp(a.Log.View().History)
	notices := a.repeats.takeWarning()
	for source := range a.Hooks.Notices.All() {
		notices = append(notices, source()...)
	}
	for _, n := range notices {
		if n.Standing && a.told.latest[n.Topic] == n.Text {
			continue
		}
		message := sessionlog.Draft{Type: sessionlog.UserMessage, Data: sessionlog.PluginMessage(n.Topic, n.Text)}
		if _, err := a.Log.Append(append(n.Notes, message)...); err != nil {
			return err
		}
		// Remembered as offered, since the logged text differs if it was redacted.
		a.told.catchUp(a.Log.View().History)
		a.told.latest[n.Topic] = n.Text
	}
	return nil
}
