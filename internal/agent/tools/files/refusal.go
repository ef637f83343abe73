package files

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/sessionlog"
)

// maxDiffBytes keeps a refusal well below the size at which results are spilled.
const maxDiffBytes = 16_000

// refused shows the model what changed since the version that it expected, which then counts as seen.
func (w *Workspace) refused(call *tool.Call, key string, expected guard.Mark, err error) (tool.Result, error) {
	e, ok := errors.AsType[*guard.Error](err)
	if !ok || e.Refusal == nil {
		return tool.Result{}, w.failure(err)
	}
	text, seen := w.explain(e.Refusal, key, &expected, diffIsEnough)
	seen.CallID = call.ID
	return tool.Result{
		Text:     "Nothing was written. " + text,
		MustTell: "A change to " + w.display(key) + " was refused. " + text,
		Notes:    []sessionlog.Draft{seen.note()},
		Meta:     map[string]any{"refusal": map[string]any{"path": key, "authors": e.Refusal.Authors}},
	}, w.failure(err)
}

// What to do about a change whose diff is shown.
const (
	diffIsEnough = "Keep it, and make yours again; there is no need to read the file first."
	// An MCP server outlives the call, and the mount judges its writes by what that process itself last read.
	serverMustRead = "Keep it: read the file again through the same server, and then make yours again."
)

// explain returns the text that tells the model of a refusal, and what the model has observed once it has read that.
// since is the state from which the refusal's diff starts, or nil if that is not known.
func (w *Workspace) explain(r *guard.Refusal, key string, since *guard.Mark, advice string) (string, observation) {
	seen := observation{By: ByRefusal, Key: key, Mark: r.Current}
	switch {
	case !r.Current.Exists():
		seen.Whole = true
		return "Write the file again only if it should come back.", seen
	case r.Current.Version.Size == 0:
		seen.Whole = true
		return "The file is now empty.", seen
	case !strings.Contains(r.Diff, "\n@@ ") || !w.Readable(key):
		return "The change cannot be shown here, so read the file.", seen
	case len(r.Diff) > maxDiffBytes:
		cut := strings.LastIndexByte(r.Diff[:maxDiffBytes], '\n') + 1
		return "The change is long, so read the file. It starts:\n" + r.Diff[:cut], seen
	}
	seen.Since = since
	seen.Whole = strings.HasPrefix(r.Diff, "--- /dev/null") // a diff from nothing shows every line
	if r.Reason == policy.Exists {
		return "The file exists, and this is its content. " + advice + "\n" + r.Diff, seen
	}
	return fmt.Sprintf("This is the change by %s. %s\n%s", strings.Join(r.Authors, " and "), advice, r.Diff), seen
}

// staleError is the error for a change that the session has found by itself, before any write was tried.
// It has the guard check the file too, so that the guard records the refusal and `dshfs why` can show it.
func (w *Workspace) staleError(key string, seen guard.Mark, report *guard.Refusal) error {
	// The check passes only if the file has just changed back, and the model must still hear of the change.
	return cmp.Or[error](w.Service.Check(key, guard.ReplaceIfUnchanged(seen)),
		&guard.Error{Code: report.Code, Path: report.Path, Message: report.Summary, Refusal: report})
}

// refuseUnread is the error for a file of which the model has read too little. Like staleError, it has the guard
// record the refusal.
func (w *Workspace) refuseUnread(key, format string, args ...any) error {
	_ = w.Service.Check(key, guard.Intent{Unread: true}) // always a refusal; the model gets the message below instead
	return sessionlog.Fail(string(guard.NotObserved), format, args...)
}
