package remedy

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// folderPlanner works out which folders a plan must make and remove.
type folderPlanner struct {
	root string
	// removed has each file of the plan, with whether the plan removes it.
	removed map[string]bool
	// modes has the modes that history knows for folders which are to come back.
	modes map[string]fs.FileMode
	// checked has the result of need for each folder so far.
	checked map[string]error
	// isNew has the folders that the plan makes, which therefore hold nothing yet.
	isNew       map[string]bool
	make, clear []history.Folder
}

// planFolders completes p.Make and p.Clear from the disk, and adds an obstacle for each file that cannot be written.
func (s Service) planFolders(p *Plan) {
	f := &folderPlanner{
		root: s.Root, removed: map[string]bool{}, modes: map[string]fs.FileMode{},
		checked: map[string]error{".": nil}, isNew: map[string]bool{},
	}
	files := p.netRepairs()
	for _, r := range files {
		f.removed[r.Path] = !r.Want.Exists()
	}
	for _, folder := range p.Make {
		f.modes[string(folder.Path)] = folder.Mode
	}
	for _, r := range files {
		if !r.Want.Exists() {
			continue
		}
		err := f.need(path.Dir(r.Path))
		if err == nil && !f.isNew[path.Dir(r.Path)] {
			err = f.clearPath(r.Path)
		}
		if err != nil {
			p.Obstacles = append(p.Obstacles, report.Problem{Path: r.Path, Why: err.Error()})
		}
	}
	for _, folder := range p.Make {
		_ = f.need(string(folder.Path)) // an empty folder is not worth stopping for
	}
	isGone := func(folder history.Folder) bool {
		info, err := os.Lstat(filepath.Join(s.Root, string(folder.Path)))
		return err != nil || !info.IsDir()
	}
	p.Make = f.make
	p.Clear = append(slices.DeleteFunc(p.Clear, isGone), f.clear...)
}

// need plans to make a folder and its parents, unless they exist. It fails if something else has their place.
func (f *folderPlanner) need(dir string) (err error) {
	if err, known := f.checked[dir]; known {
		return err
	}
	defer func() { f.checked[dir] = err }()
	if !filepath.IsLocal(dir) {
		return errors.New("it is not in the workspace")
	}
	if err := f.need(path.Dir(dir)); err != nil {
		return err
	}
	goes, planned := f.removed[dir]
	info, _ := os.Lstat(filepath.Join(f.root, dir))
	switch {
	case planned && !goes:
		return errors.New(identity.Quote(dir) + " is not a directory")
	case info == nil, goes, f.isNew[path.Dir(dir)]:
		f.isNew[dir] = true
		f.make = append(f.make, history.Folder{Path: []byte(dir), Mode: f.modes[dir]})
	case info.Mode()&fs.ModeSymlink != 0:
		return errors.New("a link has taken the place of the folder " + identity.Quote(dir) + ", and is not followed")
	case !info.IsDir():
		return errors.New(identity.Quote(dir) + " is not a directory")
	}
	return nil
}

// clearPath plans to remove a folder that has the name of a file to write. It fails unless the plan also removes all
// the files in that folder.
func (f *folderPlanner) clearPath(file string) (err error) {
	name := filepath.Join(f.root, file)
	info, _ := os.Lstat(name)
	if info == nil || !info.IsDir() {
		return nil
	}
	f.clear = append(f.clear, history.Folder{Path: []byte(file), Mode: info.Mode()})
	entries, err := os.ReadDir(name)
	for _, entry := range entries {
		inner := path.Join(file, entry.Name())
		if !entry.IsDir() && !f.removed[inner] {
			return errors.New("not a regular file: a folder has its name, and holds " + identity.Quote(inner))
		}
		err = cmp.Or(err, f.clearPath(inner))
	}
	return err
}

// behindLink reports whether a symlink has taken the place of one of name's parent folders.
func behindLink(name string) bool {
	dir := filepath.Dir(name)
	folder, err := identity.Resolve(dir, dir)
	return err == nil && folder.Key != dir
}
