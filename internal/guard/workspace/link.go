package workspace

import (
	"os"
	"path/filepath"

	"github.com/dshfs/dshfs/guard"
)

// Link makes a symlink at a free name, so that history records it with the intent, and returns its mark.
func (ws *Workspace) Link(path, target string, intent guard.Intent) (guard.Mark, error) {
	create := func() error { return os.Symlink(target, filepath.Join(ws.Root, path)) }
	if !ws.Mounted() {
		call, err := ws.localCall()
		if err != nil {
			return guard.Mark{}, err
		}
		if err := call.Guard.PutSymlink(call.Writer, path, intent, create); err != nil {
			return guard.Mark{}, err
		}
		trail, err := call.Guard.FileHistory(path)
		return trail.State, err
	}
	c, err := ws.connect()
	if err != nil {
		return guard.Mark{}, err
	}
	defer ws.release(c)
	return announced(c, announceRequest{Path: path, Intent: intent}, func(bool) error { return create() })
}
