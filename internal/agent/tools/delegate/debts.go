package delegate

import (
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/sessionlog"
)

// A parent that was stopped, or killed, while its children worked must not go on to wait for answers that will never come.

const debtEvent = "dsh/subagent-owes"

type debt struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Owes    bool   `json:"owes"`
}

func (c *child) owing(owes bool) sessionlog.Draft {
	c.owes = owes
	return sessionlog.Draft{Type: debtEvent, Data: debt{1, c.Name, owes}}
}

func (f *Family) recallDebts() {
	owes := map[string]bool{}
	for d := range sessionlog.Each[debt](f.parent.Log.Past, debtEvent) {
		owes[d.Name] = d.Version == 1 && d.Owes
	}
	f.visit(false, func(c *child) { c.owes = owes[c.Name] })
}

// Notices names, once, each child that was stopped before it could answer.
func (f *Family) Notices() (notices []loop.Notice) {
	f.visit(false, func(c *child) {
		if c.owes && c.shift == nil {
			text := "Subagent " + c.Name + " was stopped before it answered. send_message lets it carry on."
			notices = append(notices, loop.Notice{Topic: "subagent", Text: text, Notes: []sessionlog.Draft{c.owing(false)}})
		}
	})
	return notices
}
