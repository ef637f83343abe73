package commit

import (
	"io/fs"
	"os"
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
	v.OnFallback = func(path string, cause error) {
		if c.OnFallback != nil {
			c.OnFallback(path, cause)
		}
		c.OnFallback = nil // the hooks and the check each have a view, but the user is told once
	}
	if err := stage(c.withIndex(filepath.Join(v.GitDir(), "index")), changes); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// readFiles returns the changed files as a checkout of the commit would have them. One git checks them all out
// into a scratch folder: `git cat-file --filters` would take a process for each.
func (c *committer) readFiles(changes []change) (map[string]view.File, error) {
	dir, err := os.MkdirTemp(c.scratch, "checkout-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	files := map[string]view.File{}
	var present []change
	for _, change := range changes {
		mode, exists := fileModes[change.new.mode]
		files[change.path] = view.File{Exists: exists, Mode: mode}
		if exists {
			present = append(present, change)
		}
	}
	// Without symlinks, git writes each link's target as the content of a plain file.
	git := c.withIndex(filepath.Join(dir, "index")).Configured("core.symlinks=false", "core.sparseCheckout=false")
	if err := stage(git, present); err != nil {
		return nil, err
	}
	tree := filepath.Join(dir, "tree")
	if _, err := git.Run("", "checkout-index", "--all", "--force", "--prefix="+tree+"/"); err != nil {
		return nil, err
	}
	for _, change := range present {
		file := files[change.path]
		if file.Content, err = os.ReadFile(filepath.Join(tree, change.path)); err != nil {
			return nil, err
		}
		files[change.path] = file
	}
	return files, nil
}

// fileModes has the modes of the entries that are checked out as a file or a symlink.
var fileModes = map[string]fs.FileMode{fileMode: 0o644, executableMode: 0o755, symlinkMode: fs.ModeSymlink}
