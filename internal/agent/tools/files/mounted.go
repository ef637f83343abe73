package files

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/sessionlog"
)

// On a mount, the session's commands write as the same actor as its file tools. The mount tracks what the commands have
// read, and the ledger what the tools have shown. This file passes each one's observations to the other.

// recentEntries is how many entries of the conversation are searched for a command that printed a file.
const recentEntries = 40

// BeforeCall is a tool gate. Before a command, it tells the mount what the model has observed in ways that
// the mount did not see: in the diff of a refusal, or before the session was resumed.
func (w *Workspace) BeforeCall(_ context.Context, call *tool.Call) error {
	if !call.RunsPrograms() {
		return nil
	}
	w.ranCommand.Store(true)
	if !w.Service.Mounted() {
		w.warnUnmounted.Do(func() {
			w.Warn("not mounted, so only the file tools are guarded; " +
				"`dshfs mount .` guards shell commands too, and names who changed what")
		})
		return nil
	}
	for key := range w.ledger.takeChanged() {
		known := w.ledger.knows(key)
		// The mount counts even a read of ten lines as a read of the whole file, so it is corrected here. But if a
		// command has since read a newer state than the tools have shown, that observation is left alone.
		seen, ok := w.Service.Seen(key)
		sameAsLedger := ok && known.latest != nil && seen.SameBytes(*known.latest)
		var err error
		switch {
		case known.whole != nil && (!ok || sameAsLedger || w.current(key, *known.whole)):
			err = w.Service.Observe(key, *known.whole)
		case known.whole == nil && sameAsLedger:
			err = w.Service.ObservePart(key, *known.latest)
		}
		if err != nil {
			w.Warn(err.Error())
		}
	}
	return nil
}

// AfterCall is a tool hook. To a command's result it adds why the mount refused its writes, which programs report badly
// or not at all. To any call's result it adds which of the session's lines others have removed.
func (w *Workspace) AfterCall(call *tool.Call, result *tool.Result) {
	var text string
	if call.RunsPrograms() {
		advice := diffIsEnough
		if call.Tool.Foreign {
			advice = serverMustRead
		}
		var notes []sessionlog.Draft
		text, notes = w.refusals(call.ID, advice)
		result.Notes = append(result.Notes, notes...)
	}
	for _, loss := range w.Service.Losses() {
		text += "[" + loss.Brief(w.display(loss.Path)) + "]\n"
	}
	if text != "" {
		result.Text = strings.TrimSuffix(result.Text, "\n") + "\n" + text
		result.MustTell += text
	}
}

// refusals explains the writes that the mount has refused this session's commands since it was last asked.
func (w *Workspace) refusals(callID, advice string) (text string, notes []sessionlog.Draft) {
	if !w.ranCommand.Load() {
		return "", nil
	}
	for _, r := range w.Service.Refusals() {
		text += fmt.Sprintf("[%s: the command did not change %s: %s]\n", r.Code, w.display(r.Path), r.Summary)
		if len(text) > maxDiffBytes {
			continue
		}
		// Only the diff of ReasonChanged starts from what the session last read.
		var since *guard.Mark
		if seen, ok := w.Service.Seen(r.Path); ok && r.Reason == guard.ReasonChanged {
			since = &seen
		}
		explanation, seen := w.explain(r, r.Path, since, advice)
		if r.Reason == guard.ReasonOthersWork {
			explanation = "Leave their work alone unless your task needs that file. " + explanation
		}
		seen.CallID = callID
		text += explanation + "\n"
		notes = append(notes, seen.note())
	}
	return text, notes
}

// current reports whether a file still has the content of this state.
func (w *Workspace) current(key string, mark guard.Mark) bool {
	report, err := w.Service.Changes(key, mark)
	return err == nil && report == nil
}

// knows returns what the model knows of a file. If one of its commands has read or written the current state, that is
// first logged as an observation.
func (w *Workspace) knows(ctx context.Context, key string, pendingToo ...string) (knowledge, error) {
	known := w.ledger.knows(key, pendingToo...)
	if !w.ranCommand.Load() {
		return known, nil
	}
	seen, ok := w.Service.Seen(key)
	if !ok || known.whole != nil && known.whole.SameBytes(seen) || !w.current(key, seen) {
		return known, nil
	}
	o := observation{By: ByShell, Key: key, Mark: seen, Whole: !seen.Exists()}
	if known.whole != nil {
		report, err := w.Service.Changes(key, *known.whole)
		if err == nil && (report == nil || w.ownWork(report)) {
			o.Since = known.whole
		}
	}
	if file, err := w.Service.Read(ctx, key); err == nil && file.Mark.SameBytes(seen) {
		o.Mark = file.Mark
		o.Whole = w.printed(file.Text)
	}
	_, err := w.Log.Append(o.note())
	return w.ledger.knows(key, pendingToo...), err
}

// ownWork reports whether this session is the only author of a change.
func (w *Workspace) ownWork(report *guard.Refusal) bool {
	return !slices.ContainsFunc(report.Against, func(p history.Party) bool { return string(p.Actor) != w.Actor })
}

// printed reports whether a recent command's output, which the model has seen, held
// all of this text. The mount knows that a file was opened, not how much of it was shown.
func (w *Workspace) printed(text string) bool {
	history := w.Log.View().History
	replied := false
	for _, entry := range slices.Backward(history[max(0, len(history)-recentEntries):]) {
		replied = replied || entry.Message.Role == "assistant"
		if replied && entry.Tool == "bash" && strings.Contains(entry.Message.Text(), text) {
			return true
		}
	}
	return false
}
