package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// The ways out of history for content that may not fit in memory.

type partRequest struct {
	State  history.State
	Number int
}

// keptPart's result is empty if the content is not kept.
var keptPart = define("kept-part", nil, func(c *Call, r partRequest) ([]byte, error) {
	part, _ := c.Guard.History.Part(r.State, r.Number)
	return part, nil
})

// CopyKept streams the content of a state. It fails with history.ErrNotKept if that is gone.
func (ws *Workspace) CopyKept(to io.Writer, kept history.State) error {
	return history.CopyParts(to, kept, func(n int) ([]byte, error) { return keptPart.Do(ws, partRequest{kept, n}) })
}

// ApplyKept is Apply with the content of a state in history, in place of w.Content.
func (ws *Workspace) ApplyKept(ctx context.Context, w Write, kept history.State) (mark guard.Mark, err error) {
	if ws.Mounted() {
		mark, err = ws.applyKeptThroughMount(w, kept)
	} else {
		mark, err = ws.applyKeptDirectly(ctx, w, kept)
	}
	return mark, guard.Classify(w.Path, err)
}

func (ws *Workspace) applyKeptDirectly(ctx context.Context, w Write, kept history.State) (guard.Mark, error) {
	call, err := ws.localCall()
	if err != nil {
		return guard.Mark{}, err
	}
	stat, _ := identity.Lstat(filepath.Join(ws.Root, w.Path))
	lock, err := ws.lock(ctx, w.Path, stat)
	if err != nil {
		return guard.Mark{}, err
	}
	defer lock.Close()
	return call.Guard.PutKept(call.Writer, w.Path, kept, w.Mode, w.Intent)
}

// applyKeptThroughMount announces the size, so that a copy which stops early is not published.
func (ws *Workspace) applyKeptThroughMount(w Write, kept history.State) (guard.Mark, error) {
	c, err := ws.connect()
	if err != nil {
		return guard.Mark{}, err
	}
	defer ws.release(c)
	exists, err := announce.over(c, announceRequest{w.Path, w.Intent, kept.Version.Size})
	if err != nil {
		return guard.Mark{}, cmp.Or(ws.Check(w.Path, w.Intent), err) // only the check explains a refusal
	}
	writeErr := ws.streamFile(w, kept, exists)
	mark, err := conclude.over(c, None{})
	return mark, cmp.Or(err, writeErr)
}

func (ws *Workspace) streamFile(w Write, kept history.State, exists bool) error {
	name, flags := filepath.Join(ws.Root, w.Path), os.O_WRONLY|os.O_TRUNC|noFollow
	if !exists {
		flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, flags, cmp.Or(w.Mode.Perm(), 0o666)|0o600)
	if err != nil {
		return err
	}
	if err = ws.CopyKept(file, kept); err == nil && w.Mode != 0 {
		err = file.Chmod(w.Mode)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
