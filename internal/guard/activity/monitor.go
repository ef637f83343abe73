// Package activity has what the live views of a workspace share, which are `dshfs watch` and dsh's page: who has
// changed what, each change in full, and the remedies that a person can choose.
//
// Start at Monitor.Snapshot. A Monitor keeps a summary of the whole history in memory (cache.go), groups it into rows
// (group.go), and filters and pages those (snapshot.go).
package activity

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// ErrNoHistory means that nothing has been recorded for the folder.
var ErrNoHistory = errors.New("this folder has no history yet: " +
	"it needs to be a git repository, or mounted with `dshfs mount`")

// Monitor follows the workspace of one folder, also across a mount or an unmount. It is safe for concurrent use.
type Monitor struct {
	// Dir is a real path.
	Dir string
	// Label is who remedies are recorded as. By default that is whoever this process counts as.
	Label identity.Label

	// wsMu is held for reading while ws is in use, and for writing to replace or close it.
	wsMu   sync.RWMutex
	ws     *workspace.Workspace
	closed bool

	// mu guards cache.
	mu    sync.Mutex
	cache cache
}

// Close releases the workspace.
func (m *Monitor) Close() {
	m.wsMu.Lock()
	defer m.wsMu.Unlock()
	m.closed = true
	m.drop()
}

func (m *Monitor) drop() {
	if m.ws != nil {
		m.ws.Close()
		m.ws = nil
	}
}

// with runs do on the workspace as it is now, mounted or not. It never creates a history where there is none.
func (m *Monitor) with(do func(*workspace.Workspace) error) error {
	place, _ := workspace.Locate(m.Dir)
	_, err := os.Lstat(filepath.Join(place.Root, history.Dir))
	hasHistory := place.Mounted() || err == nil
	if place.Loose || !hasHistory {
		return ErrNoHistory
	}
	m.wsMu.RLock()
	if m.ws == nil || m.ws.Place != place {
		m.wsMu.RUnlock()
		m.moveTo(place)
		m.wsMu.RLock()
	}
	defer m.wsMu.RUnlock()
	if m.ws == nil {
		return os.ErrClosed
	}
	return do(m.ws)
}

func (m *Monitor) moveTo(place workspace.Place) {
	m.wsMu.Lock()
	defer m.wsMu.Unlock()
	if !m.closed && (m.ws == nil || m.ws.Place != place) {
		m.drop()
		m.ws = workspace.Open(place, m.Label)
	}
}

func ask[In, Out any](m *Monitor, op workspace.Op[In, Out], in In) (out Out, err error) {
	err = m.with(func(ws *workspace.Workspace) error {
		out, err = op.Do(ws, in)
		return err
	})
	return out, err
}

// Recent returns the end of the journal, oldest first.
func (m *Monitor) Recent(q report.RecentQuery) ([]history.Change, error) {
	return ask(m, workspace.Recent, q)
}

// Remedies lists those that have been applied, newest first.
func (m *Monitor) Remedies() ([]report.Remedy, error) {
	return ask(m, workspace.Remedies, workspace.None{})
}

// Preview shows what a remedy would do.
func (m *Monitor) Preview(r remedy.Request) (preview remedy.Preview, err error) {
	err = m.with(func(ws *workspace.Workspace) error {
		remedies := remedy.Service{Workspace: ws, Name: identity.Quote}
		plan, err := remedies.Plan(r)
		if err == nil {
			preview, err = remedies.Preview(plan)
		}
		return err
	})
	return preview, err
}

// Confirm carries out a remedy as its preview showed it, or fails with remedy.ErrOutdated.
func (m *Monitor) Confirm(ctx context.Context, r remedy.Request, digest string) (done remedy.Result, err error) {
	err = m.with(func(ws *workspace.Workspace) error {
		done, err = remedy.Service{Workspace: ws, Name: identity.Quote}.Confirm(ctx, r, digest)
		return err
	})
	return done, err
}
