package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Without a mount, nothing says who changed a file while a command ran, so the command is presumed to have. A person
// may have saved the file meanwhile, though. The change therefore lets the model edit the file, which keeps the rest of
// it, but not replace it whole.

// AroundCall is a tool hook, which records the session as the author of what changes while its command runs.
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
			report, _ := w.Service.Changes(key, mark)
			if report == nil || w.byAnotherAgent(report.Against) {
				continue
			}
			seen := observation{CallID: call.ID, By: ByShell, Key: key, Mark: report.Current}
			seen.Whole = !report.Current.Exists()
			result.Notes = append(result.Notes, seen.note())
			changed = append(changed, w.display(key))
		}
		if changed != nil {
			slices.Sort(changed)
			named := changed[:min(len(changed), maxNamedFiles)]
			result.Append("[changed while it ran: " + strings.Join(named, ", ") + "]")
		}
	}
}

// byAnotherAgent reports whether an author is known to be someone else. The author "outside" does not count: it is the
// only one that an ignored file, or one in no repository, ever has, even if the command changed it.
func (w *Workspace) byAnotherAgent(authors history.Parties) bool {
	return slices.ContainsFunc(authors, func(p history.Party) bool {
		return string(p.Actor) != w.Actor && p.Actor != identity.Outside
	})
}
