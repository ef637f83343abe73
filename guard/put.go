package guard

import (
	"io/fs"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/save"
	"github.com/dshfs/dshfs/publish"
)

// Put writes a whole file durably, without a mount. A new file's folders are
// created. If mode is not zero, the file gets it. The caller must shut out
// other writers of this file, as package workspace does.
func (g *Guard) Put(w *Writer, path string, content []byte, mode fs.FileMode, intent Intent) (Mark, error) {
	return g.put(w, path, mode, intent, &content, func(s *Save) { s.Fill(content) })
}

// PutKept is Put for a content that is stored in history. It does not load the content into memory, so that may have
// any size.
func (g *Guard) PutKept(w *Writer, path string, kept Mark, mode fs.FileMode, intent Intent) (Mark, error) {
	return g.put(w, path, mode, intent, nil, func(s *Save) {
		s.Save.Changing()
		if err := g.History.WriteTo(s.Staged(), kept); err != nil {
			s.Fail(err)
		}
	})
}

// put makes a whole save in one call. fill writes the staging file. content, if not nil, is what is kept if the first
// verdict is a refusal.
func (g *Guard) put(
	w *Writer, path string, mode fs.FileMode, intent Intent, content *[]byte, fill func(*Save),
) (history.State, error) {
	a, err := g.beginWithIntent(w, path, intent)
	if err != nil {
		return history.State{}, err
	}
	defer a.unlock()
	if err := a.refuse(a.judge(), content); err != nil {
		return history.State{}, err
	}
	if err := a.keepOldContent(); err != nil {
		return history.State{}, err
	}
	var pending *publish.Pending
	if a.current.Exists() {
		pending, err = publish.Replacement(g.Root, path, g.stagingDir())
	} else {
		pending, err = publish.Creation(g.Root, path)
	}
	if err != nil {
		return history.State{}, err
	}
	s := &Save{Save: save.New(save.Replace), attempt: a, diskVersion: a.current.Version}
	s.Stage(pending)
	if mode != 0 {
		err = pending.File().Chmod(mode)
	}
	fill(s)
	if err != nil {
		s.Fail(err)
	}
	_, err = s.commit(true)
	return a.file.state(), err
}

// Delete removes a file without a mount, under the same rules as Put.
func (g *Guard) Delete(w *Writer, path string, intent Intent) error {
	if err := g.Check(w, path, intent, nil); err != nil {
		return err
	}
	return g.Remove(w.withIntent(intent), path, func() error { return g.Root.Remove(path) })
}
