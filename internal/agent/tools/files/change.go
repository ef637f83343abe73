package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/merge"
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
		// A program may replace what it has read. But the model wrote the program, so what the model last saw must hold too.
		if known.latest != nil {
			if report, _ := w.Service.Changes(target.Key, *known.latest); report != nil && !w.ownWork(report) {
				return w.refused(call, target.Key, *known.latest, w.staleError(target.Key, *known.latest, report))
			}
		}
		known = w.ledger.knowsInProgram(target.Key, root)
	}
	var expected guard.Mark // of a file that the model knows nothing about: that there is none
	if known.whole != nil {
		expected = *known.whole
	} else if known.total > 0 && w.current(target.Key, *known.latest) {
		return tool.Result{}, w.refuseUnread(target.Key, "%s: you have not seen lines %s in full. Read them, or use an edit",
			w.display(target.Display), listSpans(known.unseen()))
	} else if known.latest != nil {
		if report, _ := w.Service.Changes(target.Key, *known.latest); report != nil {
			return w.refused(call, target.Key, *known.latest, w.staleError(target.Key, *known.latest, report))
		}
	}
	content, err := w.inStyle(ctx, target.Key, expected, args.Content)
	if err != nil {
		return tool.Result{}, err
	}
	return w.replace(ctx, call, target, content, expected)
}

func (w *Workspace) replace(ctx context.Context, call *tool.Call, target identity.Target, content string, expected guard.Mark) (tool.Result, error) {
	intent := guard.ReplaceIfUnchanged(expected)
	intent.KeepRefused = true
	result, err := w.Service.Write(ctx, target.Key, content, intent)
	if err != nil {
		return w.refused(call, target.Key, expected, err)
	}
	seen := observation{By: ByWriting, Whole: true}
	if _, depth := tool.Origin(call.ID); depth > 0 && expected.Exists() {
		seen.Whole, seen.Since = false, &expected // the program may have carried over text that the model has not seen
	}
	return w.changed(call, result, seen), nil
}

// inStyle gives new content what read hid of the old: its byte order mark and CRLF line endings.
func (w *Workspace) inStyle(ctx context.Context, key string, expected guard.Mark, content string) (string, error) {
	// On a mount a read is an observation, so it must not find anything new.
	if !expected.Exists() || !w.current(key, expected) {
		return content, nil
	}
	old, err := w.Service.Read(ctx, key)
	if err != nil {
		return "", w.failure(err)
	}
	return plain.RestoreBOM(withEndingsOf(old.Text, content), old.HasBOM), nil
}

// staleError and refuseUnread are for what only the session knows. They put it to the guard, so that `dshfs why` has it.
func (w *Workspace) staleError(key string, seen guard.Mark, report *guard.Refusal) error {
	// The check passes only if the file has just changed back, and the model must still hear of the change.
	return cmp.Or[error](w.Service.Check(key, guard.ReplaceIfUnchanged(seen)),
		&guard.Error{Code: report.Code, Path: report.Path, Message: report.Summary, Refusal: report})
}

func (w *Workspace) refuseUnread(key, format string, args ...any) error {
	_ = w.Service.Check(key, guard.Intent{Unread: true}) // always a refusal, which the model gets in the tools' own words
	return sessionlog.Fail(string(guard.NotObserved), format, args...)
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
		return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "the old text must not be empty, or the same as the new")
	}
	var loose bool
	result, err := w.alter(ctx, call, args.Path, func(key string, intent guard.Intent) (text.Result, error) {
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

// alter changes part of a file. That keeps whatever it does not name, so any sight of the current version will do.
func (w *Workspace) alter(ctx context.Context, call *tool.Call, path string, apply func(string, guard.Intent) (text.Result, error)) (tool.Result, error) {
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
		return tool.Result{}, w.refuseUnread(target.Key, "%s: read the file before you edit it", w.display(target.Display))
	case !known.latest.Exists():
		return tool.Result{}, sessionlog.Fail(string(guard.NotFound), "%s did not exist when you last looked", w.display(target.Display))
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

// merged shows the change that an edit landed beside. Like a refusal's, it counts as seen from the next reply on.
func (w *Workspace) merged(call *tool.Call, r text.Result, since *guard.Mark) tool.Result {
	_, shown := w.explain(r.Merged, r.Target.Key, since, "")
	result := w.changed(call, r, observation{By: ByMerge, Since: shown.Since})
	change := "Read the file to see it."
	if shown.Since != nil {
		change = "It is kept:\n" + r.Merged.Diff
	}
	result.Text += fmt.Sprintf(" Your edit was merged with a change by %s. %s", strings.Join(r.Merged.Authors, " and "), change)
	result.Tell = result.Text
	return result
}

func (w *Workspace) changed(call *tool.Call, r text.Result, seen observation) tool.Result {
	seen.CallID, seen.Key, seen.Mark = call.ID, r.Target.Key, r.Mark
	path, operation := w.display(r.Target.Display), "update"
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

// Hunk is one changed region with its context, for front ends to draw.
type Hunk struct {
	Path string `json:"path"`
	Old  string `json:"oldText"`
	New  string `json:"newText"`
}

// maxHunkBytes keeps a change to a generated file from putting all of it into the log, and onto the screen.
const maxHunkBytes = 1 << 20

func hunks(path, before, after string) (all []Hunk, fit bool) {
	const contextLines = 3
	if !merge.IsText(before) || !merge.IsText(after) {
		return nil, false
	}
	all, size := []Hunk{}, 0
	oldLines, newLines := merge.Lines(before), merge.Lines(after)
	for _, h := range merge.Diff(oldLines, newLines) {
		above := strings.Join(oldLines[max(0, h.OldStart-contextLines):h.OldStart], "")
		below := strings.Join(oldLines[h.OldEnd:min(len(oldLines), h.OldEnd+contextLines)], "")
		around := func(lines []string) string { return strings.TrimSuffix(above+strings.Join(lines, "")+below, "\n") }
		hunk := Hunk{path, around(oldLines[h.OldStart:h.OldEnd]), around(newLines[h.NewStart:h.NewEnd])}
		size += len(hunk.Old) + len(hunk.New)
		if size > maxHunkBytes {
			return nil, false
		}
		all = append(all, hunk)
	}
	return all, true
}
