// Package files is the model's file tools, and the policy that ties each write to what the model has seen.
//
// The guard compares and writes in one step. This package says what to compare with:
// an edit needs some of the current version to have been seen, and a whole write all of it.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/sessionlog"
)

// Service is the guard, acting for one session. *text.Service is the standard one.
type Service interface {
	Mounted() bool
	Dir() string
	Env() []string
	Resolve(path string) (identity.Target, error)
	List(path string) ([]text.Entry, error)
	Read(ctx context.Context, path string) (text.File, error)
	ReadBytes(ctx context.Context, path string, limit int64) ([]byte, guard.Mark, error)
	Write(ctx context.Context, path, content string, intent guard.Intent) (text.Result, error)
	Edit(ctx context.Context, path string, edit text.Edit, intent guard.Intent) (text.Result, error)
	Changes(path string, seen guard.Mark) (*guard.Refusal, error)
	Observe(path string, seen guard.Mark) error
	ObservePart(path string, seen guard.Mark) error
	Seen(path string) (guard.Mark, bool)
	Refusals() []*guard.Refusal
	Losses() []guard.Loss
	Check(path string, intent guard.Intent) error
	BeginCommand(id, command string) (end func() error, err error)
}

// maxDiffBytes keeps a refusal well below the size at which results are spilled.
const maxDiffBytes = 16_000

// Workspace is one session's view of its files.
type Workspace struct {
	Options
	dir    string
	ledger *ledger
	// commanded is set once a command may have run. Until then the mount has no news of this actor.
	commanded      atomic.Bool
	advise         sync.Once
	warnUnrecorded sync.Once
	notText        sync.Map               // by key: why a read failed, so that an edit does not advise another
	checked        map[string]fs.FileInfo // by key: what Notices last found on disk; nil for no file
	toldUnsaved    map[string]time.Time   // by key: when the unsaved text began that Notices has told of
}

// Options connect a Workspace to its session.
type Options struct {
	Service Service
	Actor   string
	Log     *sessionlog.Log
	// Readable keeps refusals from showing what the user's rules close to the read tool.
	Readable func(path string) bool
	Warn     func(string)
}

// New rebuilds what the model has seen from the log's past. Its Record, Notices and hooks keep it current.
func New(o Options) *Workspace {
	w := &Workspace{Options: o, dir: o.Service.Dir(), ledger: newLedger(), checked: map[string]fs.FileInfo{}}
	w.commanded.Store(len(o.Log.Past) > 0)
	for _, e := range o.Log.Past {
		w.Record(e)
	}
	return w
}

// Record watches the log.
func (w *Workspace) Record(e sessionlog.Event) { w.ledger.record(e) }

func (w *Workspace) display(path string) string { return tool.Display(w.dir, path) }

// writable resolves a path, and applies the sandbox to where it really leads.
func (w *Workspace) writable(call *tool.Call, path string) (identity.Target, error) {
	target, err := w.Service.Resolve(path)
	if err != nil {
		return target, w.failure(err)
	}
	if !call.Policy.Allows(target.Key) {
		return target, sessionlog.Fail("FS_SANDBOX_DENIED", "the %s sandbox does not let you change %s", call.Policy.Mode, target.Key)
	}
	return target, nil
}

// failure gives the guard's error its code.
func (w *Workspace) failure(err error) error {
	if e, ok := errors.AsType[*guard.Error](err); ok {
		return sessionlog.Fail(string(e.Code), "%s: %s", w.display(e.Path), e.Message)
	}
	return err
}

// refused shows the model what changed since the version that it expected, which then counts as seen.
func (w *Workspace) refused(call *tool.Call, key string, expected guard.Mark, err error) (tool.Result, error) {
	e, ok := errors.AsType[*guard.Error](err)
	if !ok || e.Refusal == nil {
		return tool.Result{}, w.failure(err)
	}
	text, seen := w.explain(e.Refusal, key, &expected, diffIsEnough)
	seen.CallID = call.ID
	return tool.Result{
		Text: "Nothing was written. " + text, Tell: "A change to " + w.display(key) + " was refused. " + text, Notes: []sessionlog.Draft{seen.note()},
		Meta: map[string]any{"refusal": map[string]any{"path": key, "authors": e.Refusal.Authors}},
	}, w.failure(err)
}

// What to do about a change whose diff is shown.
const (
	diffIsEnough = "Keep it, and make yours again; there is no need to read the file first."
	// A server outlives the call, and the mount goes by what that process itself last read.
	serverMustRead = "Keep it: read the file again through the same server, and then make yours again."
)

// explain words a refusal whose diff starts from since, if that is known.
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
	seen.Since, seen.Whole = since, strings.HasPrefix(r.Diff, "--- /dev/null")
	if r.Reason == policy.Exists {
		return "The file exists, and this is its content. " + advice + "\n" + r.Diff, seen
	}
	return fmt.Sprintf("This is the change by %s. %s\n%s", strings.Join(r.Authors, " and "), advice, r.Diff), seen
}
