package workspace

import (
	"context"
	"io"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Content in history may not fit in memory, so it is fetched in parts.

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
func (ws *Workspace) ApplyKept(ctx context.Context, w Write, kept history.State) (guard.Mark, error) {
	return ws.apply(ctx, w, content{
		size:   kept.Version.Size,
		copyTo: func(file io.Writer) error { return ws.CopyKept(file, kept) },
		put:    func(c *Call) (guard.Mark, error) { return c.Guard.PutKept(c.Writer, w.Path, kept, w.Mode, w.Intent) },
	})
}
