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

// arrangement works out which folders a plan must make and remove.
type arrangement struct {
	root string
	// removed has each file of the plan, with whether it goes.
	removed map[string]bool
	modes   map[string]fs.FileMode
	// seen has the folders that are needed, with why one cannot be had.
	seen        map[string]error
	fresh       map[string]bool
	make, clear []history.Folder
}

// arrangeFolders completes Make and Clear from the disk, and finds what is in the way of a file.
func (s Service) arrangeFolders(p *Plan) {
	a := &arrangement{
		root: s.Root, removed: map[string]bool{}, modes: map[string]fs.FileMode{},
		seen: map[string]error{".": nil}, fresh: map[string]bool{},
	}
	files := p.net()
	for _, r := range files {
		a.removed[r.Path] = !r.Want.Exists()
	}
	for _, folder := range p.Make {
		a.modes[string(folder.Path)] = folder.Mode
	}
	for _, r := range files {
		if !r.Want.Exists() {
			continue
		}
		err := a.need(path.Dir(r.Path))
		if err == nil && !a.fresh[path.Dir(r.Path)] {
			err = a.vacate(r.Path)
		}
		if err != nil {
			p.Obstacles = append(p.Obstacles, report.Problem{Path: r.Path, Why: err.Error()})
		}
	}
	for _, folder := range p.Make {
		_ = a.need(string(folder.Path)) // an empty folder is not worth stopping for
	}
	isGone := func(folder history.Folder) bool {
		info, err := os.Lstat(filepath.Join(s.Root, string(folder.Path)))
		return err != nil || !info.IsDir()
	}
	p.Make, p.Clear = a.make, append(slices.DeleteFunc(p.Clear, isGone), a.clear...)
}

// need sees to it that a folder will be there.
func (a *arrangement) need(dir string) (err error) {
	if err, seen := a.seen[dir]; seen {
		return err
	}
	defer func() { a.seen[dir] = err }()
	if !filepath.IsLocal(dir) {
		return errors.New("it is not in the workspace")
	} else if err := a.need(path.Dir(dir)); err != nil {
		return err
	}
	goes, planned := a.removed[dir]
	info, _ := os.Lstat(filepath.Join(a.root, dir))
	switch {
	case planned && !goes:
		return errors.New(identity.Quote(dir) + " is not a directory")
	case info == nil, goes, a.fresh[path.Dir(dir)]:
		a.fresh[dir] = true
		a.make = append(a.make, history.Folder{Path: []byte(dir), Mode: a.modes[dir]})
	case info.Mode()&fs.ModeSymlink != 0:
		return errors.New("a link has taken the place of the folder " + identity.Quote(dir) + ", and is not followed")
	case !info.IsDir():
		return errors.New(identity.Quote(dir) + " is not a directory")
	}
	return nil
}

// vacate clears a file's place of folders, which must hold nothing that stays.
func (a *arrangement) vacate(file string) (err error) {
	name := filepath.Join(a.root, file)
	info, _ := os.Lstat(name)
	if info == nil || !info.IsDir() {
		return nil
	}
	a.clear = append(a.clear, history.Folder{Path: []byte(file), Mode: info.Mode()})
	entries, err := os.ReadDir(name)
	for _, entry := range entries {
		inner := path.Join(file, entry.Name())
		if !entry.IsDir() && !a.removed[inner] {
			return errors.New("not a regular file: a folder has its name, and holds " + identity.Quote(inner))
		}
		err = cmp.Or(err, a.vacate(inner))
	}
	return err
}

func behindLink(name string) bool {
	dir := filepath.Dir(name)
	folder, err := identity.Resolve(dir, dir)
	return err == nil && folder.Key != dir
}
