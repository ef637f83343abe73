package app

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// Submit queues a task. With none, it lets an unfinished session carry on.
func (s *Session) Submit(task string) error {
	switch view := s.Log.View(); {
	case task != "":
		return s.Followup(sessionlog.HumanMessage(task))
	case view.Waiting():
		return nil
	case len(view.History) == 0 || view.LastEnd.Kind == sessionlog.Completed:
		return errors.New("that session has nothing unfinished: give it a task")
	}
	return s.Followup(sessionlog.PluginMessage("resume", "Your work was cut short. Carry on from where it stopped."))
}

// Drafts returns the folder under a home in which the front ends keep what is typed and not sent.
func Drafts(home string) string { return filepath.Join(home, "drafts") }

// DescribeCall is what a person is shown of a call before they approve it: what will run, as the gate understood it.
func DescribeCall(call *tool.Call) string {
	s := call.Subject
	if s.Dir != "" {
		return fmt.Sprintf("(in %s) %s", s.Dir, s.Command)
	}
	return cmp.Or(s.Command+s.Path, call.Arguments)
}

// Explain returns nil for a turn that completed, and otherwise why it did not.
func Explain(end sessionlog.EndReason) error {
	switch end.Kind {
	case sessionlog.Completed:
		return nil
	case sessionlog.Failed:
		return end.Error
	}
	why := map[sessionlog.EndKind]string{
		sessionlog.Aborted:      "interrupted",
		sessionlog.MaxTokens:    "the reply reached the model's output limit",
		sessionlog.StepBudget:   "the turn used all its steps (maxSteps)",
		sessionlog.TokenBudget:  "the turn used all its tokens (maxTokens)",
		sessionlog.RepeatedCall: "the model kept making the same call",
	}[end.Kind]
	return sessionlog.Fail(strings.ToUpper(strings.ReplaceAll(string(end.Kind), "-", "_")), "%s", why)
}
