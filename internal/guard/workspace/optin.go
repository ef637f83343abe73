package workspace

import (
	"os"
	"path/filepath"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// initFile, in the workspace's .dshfs, is left by `dshfs init`.
const initFile = "guarded"

// OptedIn reports whether agents' hooks guard the workspace: it is mounted, has been, or has had Init.
func (p Place) OptedIn() bool {
	state := filepath.Join(p.Root, history.Dir)
	return p.Mounted() || !p.Loose && (exists(state, initFile) || exists(state, DaemonFile))
}

// Init has agents' hooks guard the workspace while it is not mounted.
func (ws *Workspace) Init() error {
	if ws.Mounted() {
		return nil
	}
	if _, err := ws.localCall(); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(ws.Root, history.Dir, initFile), nil, 0o600)
}
