// Package files has the model's file tools, and the policy that ties each write to what the model has seen.
//
// The guard compares and writes in one step. This package says what to compare with: an edit needs the model to have
// seen some of the file's current state, and a whole write needs it to have seen all of it.
//
// Start with observations.go, which tracks what the model has seen, and then read.go and change.go.
package files

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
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

// Workspace is one session's view of its files.
type Workspace struct {
	Options
	dir    string
	ledger *ledger
	// ranCommand is set once a command may have run. Until then the mount knows nothing more than the ledger does.
	ranCommand     atomic.Bool
	warnUnmounted  sync.Once
	warnUnrecorded sync.Once
	notText        sync.Map               // by key: why a read failed, so that an edit does not advise another
	checked        map[string]fs.FileInfo // by key: what Notices last found on disk; nil for no file
	toldUnsaved    map[string]time.Time   // by key: the start of the unsaved text that Notices last reported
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

// New rebuilds what the model has seen from the log's past events.
// The caller connects Record, Notices and the tool hooks, which keep that current.
func New(o Options) *Workspace {
	w := &Workspace{Options: o, dir: o.Service.Dir(), ledger: newLedger(), checked: map[string]fs.FileInfo{}}
	w.ranCommand.Store(len(o.Log.Past) > 0)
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
		return target, sessionlog.Fail("FS_SANDBOX_DENIED",
			"the %s sandbox does not let you change %s", call.Policy.Mode, target.Key)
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
