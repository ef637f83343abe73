// Package activity is what live views of a workspace share: who has changed
// what, each change in full, and the remedies that a person can choose.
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
var ErrNoHistory = errors.New("this folder has no history yet: it needs to be a git repository, or mounted with `dshfs mount`")

// Monitor follows the workspace of one folder, also across a mount or an unmount. It is safe for concurrent use.
type Monitor struct {
	// Dir is a real path.
	Dir string
	// Label is who is credited with remedies; by default, whoever this process counts as.
	Label identity.Label

	// using is held for reading while ws is in use.
	using  sync.RWMutex
	ws     *workspace.Workspace
	closed bool

	mu     sync.Mutex
	ledger ledger
}

// Close releases the workspace.
func (m *Monitor) Close() {
	m.using.Lock()
	defer m.using.Unlock()
	m.closed = true
	m.drop()
}

func (m *Monitor) drop() {
	if m.ws != nil {
		m.ws.Close()
		m.ws = nil
	}
}

// with runs do on the workspace as it is now. Looking starts no history.
func (m *Monitor) with(do func(*workspace.Workspace) error) error {
	place, _ := workspace.Locate(m.Dir)
	if _, err := os.Lstat(filepath.Join(place.Root, history.Dir)); place.Loose || !place.Mounted() && err != nil {
		return ErrNoHistory
	}
	m.using.RLock()
	if m.ws == nil || m.ws.Place != place {
		m.using.RUnlock()
		m.moveTo(place)
		m.using.RLock()
	}
	defer m.using.RUnlock()
	if m.ws == nil {
		return os.ErrClosed
	}
	return do(m.ws)
}

func (m *Monitor) moveTo(place workspace.Place) {
	m.using.Lock()
	defer m.using.Unlock()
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

// Confirm carries out a remedy as its preview showed it, or fails with mend.ErrOutdated.
func (m *Monitor) Confirm(ctx context.Context, r remedy.Request, digest string) (done remedy.Done, err error) {
	err = m.with(func(ws *workspace.Workspace) error {
		done, err = remedy.Service{Workspace: ws, Name: identity.Quote}.Confirm(ctx, r, digest)
		return err
	})
	return done, err
}
