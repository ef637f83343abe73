package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// Without a mount, what changes while a command runs is presumed to be its doing. A person may have saved
// meanwhile, so that is enough for an edit, which keeps what it does not name, but not for a whole write.

// AroundCall is a tool hook, which credits the model with what its command changes.
func (w *Workspace) AroundCall(call *tool.Call) func(*tool.Result) {
	if call.Subject.Command == "" || call.Policy.Mode == sandbox.ReadOnly || w.Service.Mounted() {
		return nil
	}
	marks := w.ledger.latest()
	for key, mark := range marks {
		if !w.current(key, mark) {
			delete(marks, key) // the model has yet to be shown somebody else's change
		}
	}
	end, err := w.Service.BeginCommand(call.ID, call.Subject.Command)
	return func(result *tool.Result) {
		if err == nil {
			err = end()
		}
		if err != nil {
			w.warnUnrecorded.Do(func() { w.Warn(fmt.Sprintf("what commands change is not recorded: %v", err)) })
		}
		var changed []string
		for key, mark := range marks {
			if report, _ := w.Service.Changes(key, mark); report != nil && !w.byAnotherAgent(report.Authors) {
				seen := observation{CallID: call.ID, By: ByShell, Key: key, Mark: report.Current, Whole: !report.Current.Exists()}
				changed, result.Notes = append(changed, w.display(key)), append(result.Notes, seen.note())
			}
		}
		if changed != nil {
			slices.Sort(changed)
			result.Append("[changed while it ran: " + strings.Join(changed[:min(len(changed), maxNamedFiles)], ", ") + "]")
		}
	}
}

// byAnotherAgent lets outside pass, which is all that is known of an ignored file, or of one in no repository.
func (w *Workspace) byAnotherAgent(authors []string) bool {
	return slices.ContainsFunc(authors, func(author string) bool {
		actor, _, _ := strings.Cut(author, " ")
		return actor != w.Actor && actor != string(identity.Outside)
	})
}
