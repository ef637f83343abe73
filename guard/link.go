package guard

import (
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// CreateLink gives the verdict on a file that appears at path with all its content, as a hard link or a symlink does,
// and calls create to make it.
func (g *Guard) CreateLink(w *Writer, path string, create func() error) error {
	if g.classify(w, path) != scope.Guarded {
		return create()
	}
	a, err := g.beginAttempt(w, path, policy.Overwrite, false)
	if err != nil {
		return err
	}
	defer a.unlock()
	if a.current.Exists() {
		return create() // which fails, with the disk's own error
	}
	a.continueRemoval()
	if a.absence != policy.TakenAway {
		if err := a.refuse(a.judge(), nil); err != nil {
			return err
		}
	}
	if err := create(); err != nil {
		return err
	}
	// A hard link shares its times with the file's other names, so publish.EnsureNewVersion must not change them.
	a.file.lastVersion = identity.Version{}
	a.recordWrite(history.Create, nil, &policy.Content{})
	return nil
}

// PutSymlink is Put for a symlink at a path that is not in use. It calls create to make the symlink.
func (g *Guard) PutSymlink(w *Writer, path string, intent Intent, create func() error) error {
	return g.CreateLink(w.withIntent(intent), path, create)
}
