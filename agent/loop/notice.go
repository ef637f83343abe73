package loop

import "github.com/dshfs/dshfs/sessionlog"

// Notice is a message from the harness to the model. It goes at the end of
// history, so the cached start of the request stays as it is.
type Notice struct {
	Topic string
	Text  string
	// Standing marks a fact that holds until it changes, such as the date. Return it at every step: it is sent only if
	// the latest message of its topic in history has another text, or has been compacted away.
	Standing bool
	// Notes are logged whenever the notice is sent.
	Notes []sessionlog.Draft
}

// sentNotices remembers the latest text of each topic that is still in history.
type sentNotices struct {
	cursor sessionlog.Cursor
	latest map[string]string
}

func (t *sentNotices) catchUp(history []sessionlog.Entry) {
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

// logNotices adds to history whatever the model should be told before the next request.
func (a *Agent) logNotices() error {
	a.sent.catchUp(a.Log.View().History)
	notices := a.repeats.takeWarning()
	for source := range a.Hooks.Notices.All() {
		notices = append(notices, source()...)
	}
	for _, n := range notices {
		if n.Standing && a.sent.latest[n.Topic] == n.Text {
			continue
		}
		message := sessionlog.Draft{Type: sessionlog.UserMessage, Data: sessionlog.PluginMessage(n.Topic, n.Text)}
		if _, err := a.Log.Append(append(n.Notes, message)...); err != nil {
			return err
		}
		// The logged text may have been redacted. Keep the original, or the notice would look new at every step.
		a.sent.catchUp(a.Log.View().History)
		a.sent.latest[n.Topic] = n.Text
	}
	return nil
}
