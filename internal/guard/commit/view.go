package commit

import (
	"io/fs"
	"path/filepath"

	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/view"
)

// openView returns a view with the changes made in its files and in its index.
func (c *committer) openView(head remedy.Head, changes []change) (*view.View, error) {
	files, err := c.readFiles(changes)
	if err != nil {
		return nil, err
	}
	v, err := view.OpenWith(c.repo, head, files)
	if err != nil {
		return nil, err
	}
	v.Elsewhere = func(path string, cause error) {
		if c.Elsewhere != nil {
			c.Elsewhere(path, cause)
		}
		c.Elsewhere = nil // once is enough
	}
	if err := stage(c.withIndex(filepath.Join(v.GitDir(), "index")), changes); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// readFiles returns the changed files as a checkout of the commit would have them.
func (c *committer) readFiles(changes []change) (map[string]view.File, error) {
	modes := map[string]fs.FileMode{fileMode: 0o644, executableMode: 0o755, symlinkMode: fs.ModeSymlink}
	files := map[string]view.File{}
	for _, change := range changes {
		mode, isFile := modes[change.new.mode]
		if !isFile {
			files[change.path] = view.File{}
			continue
		}
		args := []string{"cat-file", "--filters", "--path=" + change.path, change.new.object}
		if !mode.IsRegular() {
			args = []string{"cat-file", "blob", change.new.object}
		}
		content, err := c.repo.Run("", args...)
		if err != nil {
			return nil, err
		}
		files[change.path] = view.File{Exists: true, Content: []byte(content), Mode: mode}
	}
	return files, nil
}
