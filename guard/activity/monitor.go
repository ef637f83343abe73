// Package activity is what live views of a workspace share: who has changed
// what, each change in full, and the remedies that a person can choose.
package activity

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/mend"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/identity"
)

// ErrNoHistory means that nothing has been recorded for the folder.
var ErrNoHistory = errors.New("this folder has no history yet: it needs to be a git repository, or mounted with `dshfs mount`")

// Monitor follows the workspace of one folder, also across a mount or an unmount. It is safe for concurrent use.
type Monitor struct {
	// Dir is a real path.
	Dir string
	// Label is who is credited with remedies; by default, whoever this process counts as.
	Label identity.Label

	mu      sync.Mutex
	ws      *workspace.Workspace
	pulse   workspace.Pulse
	picture Picture
}

// Close releases the workspace.
func (m *Monitor) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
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
	m.mu.Lock()
	defer m.mu.Unlock()
	place, _ := workspace.Locate(m.Dir)
	if _, err := os.Lstat(filepath.Join(place.Root, history.Dir)); place.Loose || !place.Mounted() && err != nil {
		return ErrNoHistory
	}
	if m.ws == nil || m.ws.Place != place {
		m.drop()
		m.ws = workspace.Open(place, m.Label)
	}
	return do(m.ws)
}

// Look returns the present picture, which is empty while there is no history. It is cheap when nothing has changed.
func (m *Monitor) Look() (Picture, error) {
	picture := Picture{Root: m.Dir}
	err := m.with(func(ws *workspace.Workspace) error {
		pulse, err := workspace.TakePulse.Do(ws, workspace.None{})
		if picture = m.picture; err != nil || pulse == m.pulse && picture.Root == ws.Root && picture.Mounted == ws.Mounted() {
			return err
		}
		records, err := workspace.Recent.Do(ws, report.RecentQuery{Limit: maxChanges})
		if err != nil {
			return err
		}
		conflicts, err := workspace.Conflicts.Do(ws, ".")
		if err != nil {
			return err
		}
		picture = Picture{Version: picture.Version + 1, Root: ws.Root, Mounted: ws.Mounted()}
		picture.draw(records, conflicts)
		m.pulse, m.picture = pulse, picture
		return nil
	})
	if errors.Is(err, ErrNoHistory) {
		err = nil
	}
	return picture, err
}

// Recent returns the end of the journal, oldest first.
func (m *Monitor) Recent(q report.RecentQuery) ([]history.Change, error) {
	return ask(m, workspace.Recent, q)
}

// Inspect returns one change in full.
func (m *Monitor) Inspect(ref report.ChangeRef) (report.Detail, error) {
	return ask(m, workspace.Inspect, ref)
}

func ask[In, Out any](m *Monitor, op workspace.Op[In, Out], in In) (out Out, err error) {
	err = m.with(func(ws *workspace.Workspace) error {
		out, err = op.Do(ws, in)
		return err
	})
	return out, err
}

// Action is a kind of remedy.
type Action string

// The first two concern any change. The others settle a conflict, as `dshfs resolve` and its flags do.
const (
	Restore Action = "restore" // make the file what it was before the change
	Undo    Action = "undo"    // take back all of the actor's uncommitted work
	Merge   Action = "merge"
	Markers Action = "markers"
	Take    Action = "take"
	Discard Action = "discard"
)

// Remedy applies an action to a change, and says what was done. For Undo, only the change's Actor counts.
func (m *Monitor) Remedy(ctx context.Context, action Action, c Change) (said []string, err error) {
	err = m.with(func(ws *workspace.Workspace) error {
		mender, request := mend.Mender{Workspace: ws, Name: identity.Quote}, mend.Request{Action: mend.Undo, Actor: c.Actor}
		if action == Restore {
			request = mend.Request{Action: mend.Revert, Title: "Restore " + identity.Quote(c.Path)}
		} else if action != Undo && c.Conflict != nil {
			request = mend.Request{Action: mend.Resolve, Conflict: c.Conflict.ID, Way: report.Way(action)}
		}
		plan, err := mender.Plan(request)
		if err != nil {
			return err
		}
		done, err := mender.Carry(ctx, plan)
		said = done.Lines
		return err
	})
	return said, err
}
