package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

type writeArgs struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
	tool.Escalation
}

func (a writeArgs) Subject() tool.Subject {
	return tool.Subject{Like: "write", Path: a.Path, Escalation: a.Escalation}
}

type editArgs struct {
	Path string `json:"file_path"`
	Old  string `json:"old_string" jsonschema:"Without line numbers. It must occur once, unless replace_all is set"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitempty"`
	tool.Escalation
}

func (a editArgs) Subject() tool.Subject {
	return tool.Subject{Like: "edit", Path: a.Path, Escalation: a.Escalation}
}

func (w *Workspace) write(ctx context.Context, call *tool.Call, args writeArgs) (tool.Result, error) {
	target, err := w.writable(call, args.Path)
	if err != nil {
		return tool.Result{}, err
	}
	known, err := w.knows(ctx, target.Key)
	if err != nil {
		return tool.Result{}, err
	}
	if root, depth := tool.Origin(call.ID); depth > 0 {
		// A program of run_code may replace a file that it has read. But the model wrote the program from what it had
		// seen, perhaps with the new content as a literal, so nobody else may have changed the file since then.
		if report := w.changesSince(target.Key, known.latest); report != nil && !w.ownWork(report) {
			return w.refused(call, target.Key, *known.latest, w.staleError(target.Key, *known.latest, report))
		}
		known = w.ledger.knowsInProgram(target.Key, root)
	}
	var expected guard.Mark // the zero value expects no file
	if known.whole != nil {
		expected = *known.whole
	} else if known.total > 0 && w.current(target.Key, *known.latest) {
		return tool.Result{}, w.refuseUnread(target.Key,
			"%s: you have not seen lines %s in full. Read them, or use an edit",
			w.display(target.Display), listSpans(known.unseen()))
	} else if report := w.changesSince(target.Key, known.latest); report != nil {
		return w.refused(call, target.Key, *known.latest, w.staleError(target.Key, *known.latest, report))
	}
	content, err := w.inStyle(ctx, target.Key, expected, args.Content)
	if err != nil {
		return tool.Result{}, err
	}
	return w.replace(ctx, call, target, content, expected)
}

// changesSince returns how a file differs from a state. It returns nil if it does not, or if there is no state.
func (w *Workspace) changesSince(key string, seen *guard.Mark) *guard.Refusal {
	if seen == nil {
		return nil
	}
	report, _ := w.Service.Changes(key, *seen)
	return report
}

func (w *Workspace) replace(
	ctx context.Context, call *tool.Call, target identity.Target, content string, expected guard.Mark,
) (tool.Result, error) {
	intent := guard.ReplaceIfUnchanged(expected)
	intent.KeepRefused = true
	result, err := w.Service.Write(ctx, target.Key, content, intent)
	if err != nil {
		return w.refused(call, target.Key, expected, err)
	}
	seen := observation{By: ByWriting, Whole: true}
	if _, depth := tool.Origin(call.ID); depth > 0 && expected.Exists() {
		// The program may have carried over text that the model has not seen.
		seen = observation{By: ByWriting, Since: &expected}
	}
	return w.changed(call, result, seen), nil
}

// inStyle gives new content the byte order mark and CRLF line endings of the old, which read does not show the model.
func (w *Workspace) inStyle(ctx context.Context, key string, expected guard.Mark, content string) (string, error) {
	// The mount counts any read as an observation. If the file has changed, reading it here would let the model's
	// commands overwrite a change that it has not seen.
	if !expected.Exists() || !w.current(key, expected) {
		return content, nil
	}
	old, err := w.Service.Read(ctx, key)
	if err != nil {
		return "", w.failure(err)
	}
	return plain.RestoreBOM(withEndingsOf(old.Text, content), old.HasBOM), nil
}

// withEndingsOf turns LF into CRLF if most of the old text's lines end so.
func withEndingsOf(old, content string) string {
	if strings.Contains(content, "\r") || 2*strings.Count(old, "\r\n") <= strings.Count(old, "\n") {
		return content
	}
	return strings.ReplaceAll(content, "\n", "\r\n")
}

func (w *Workspace) edit(ctx context.Context, call *tool.Call, args editArgs) (tool.Result, error) {
	if args.Old == "" || args.Old == args.New {
		return tool.Result{}, sessionlog.Fail(tool.InvalidArgs,
			"the old text must not be empty, or the same as the new")
	}
	var loose bool
	result, err := w.changePart(ctx, call, args.Path, func(key string, intent guard.Intent) (text.Result, error) {
		r, err := w.Service.Edit(ctx, key, text.Edit{Old: args.Old, New: args.New, All: args.All, Loose: true}, intent)
		if e, ok := errors.AsType[*guard.Error](err); ok && !w.Readable(key) {
			e.Message, _, _ = strings.Cut(e.Message, "\n") // the rest quotes the file
		}
		loose = r.Before != nil && !strings.Contains(*r.Before, strings.ReplaceAll(args.Old, "\r\n", "\n"))
		return r, err
	})
	if loose {
		result.Text += " The old text differed in white space; the file's own indentation is kept."
	}
	return result, err
}

// partialChange writes a change to a part of the file with this key.
type partialChange func(key string, intent guard.Intent) (text.Result, error)

// changePart applies an edit or an insertion. These keep the rest of the file, so it is enough that the model has seen
// any part of its current state.
func (w *Workspace) changePart(
	ctx context.Context, call *tool.Call, path string, apply partialChange,
) (tool.Result, error) {
	target, err := w.writable(call, path)
	if err != nil {
		return tool.Result{}, err
	}
	known, err := w.knows(ctx, target.Key, ByReading)
	switch {
	case err != nil:
		return tool.Result{}, err
	case known.latest == nil:
		if cause, tried := w.notText.Load(target.Key); tried {
			return tool.Result{}, w.failure(cause.(error))
		}
		return tool.Result{}, w.refuseUnread(target.Key,
			"%s: read the file before you edit it", w.display(target.Display))
	case !known.latest.Exists():
		return tool.Result{}, sessionlog.Fail(string(guard.NotFound),
			"%s did not exist when you last looked", w.display(target.Display))
	}
	result, err := apply(target.Key, guard.ReplaceIfUnchanged(*known.latest))
	if err != nil {
		return w.refused(call, target.Key, *known.latest, err)
	}
	if result.Merged != nil {
		return w.merged(call, result, known.latest), nil
	}
	return w.changed(call, result, observation{By: ByWriting, Since: known.latest}), nil
}

// merged is the result of an edit that was merged with someone else's change, which it shows.
// Like the diff of a refusal, that counts as seen from the model's next reply on.
func (w *Workspace) merged(call *tool.Call, r text.Result, since *guard.Mark) tool.Result {
	_, shown := w.explain(r.Merged, r.Target.Key, since, "")
	result := w.changed(call, r, observation{By: ByMerge, Since: shown.Since})
	change := "Read the file to see it."
	if shown.Since != nil {
		change = "It is kept:\n" + r.Merged.Diff
	}
	authors := strings.Join(r.Merged.Authors, " and ")
	result.Text += fmt.Sprintf(" Your edit was merged with a change by %s. %s", authors, change)
	result.MustTell = result.Text
	return result
}

// changed is the result of a write that succeeded. It completes seen with the state that was written.
func (w *Workspace) changed(call *tool.Call, r text.Result, seen observation) tool.Result {
	seen.CallID = call.ID
	seen.Key, seen.Mark = r.Target.Key, r.Mark
	path := w.display(r.Target.Display)
	operation := "update"
	if r.Created {
		operation = "create"
	}
	result := tool.Result{
		Text:  fmt.Sprintf("%s is %sd.", path, operation),
		Value: map[string]any{"path": r.Target.Display, "operation": operation, "before": r.Before, "after": r.After},
		Notes: []sessionlog.Draft{seen.note()},
	}
	if r.Before != nil {
		if diffs, fit := hunks(path, *r.Before, r.After); fit {
			result.Meta = map[string]any{"diffs": diffs}
		}
	}
	return result
}
