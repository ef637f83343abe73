package delegate

import (
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/sessionlog"
)

// When a parent is stopped or killed, so are its children. Once it resumes, its model would wait for answers that will
// never come. So the parent's log records which children owe an answer, and the model is told of those that are idle.

const owesEvent = "dsh/subagent-owes"

type owesData struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Owes    bool   `json:"owes"`
}

// setOwes returns the event to log for the change.
func (c *child) setOwes(owes bool) sessionlog.Draft {
	c.owes = owes
	return sessionlog.Draft{Type: owesEvent, Data: owesData{1, c.Name, owes}}
}

func (f *Family) loadOwed() {
	owes := map[string]bool{}
	for d := range sessionlog.Each[owesData](f.parent.Log.Past, owesEvent) {
		owes[d.Name] = d.Version == 1 && d.Owes
	}
	f.visit(false, func(c *child) { c.owes = owes[c.Name] })
}

// Notices names, once, each child that was stopped before it could answer.
func (f *Family) Notices() (notices []loop.Notice) {
	f.visit(false, func(c *child) {
		if c.owes && c.run == nil {
			text := "Subagent " + c.Name + " was stopped before it answered. send_message lets it carry on."
			notes := []sessionlog.Draft{c.setOwes(false)}
			notices = append(notices, loop.Notice{Topic: "subagent", Text: text, Notes: notes})
		}
	})
	return notices
}
