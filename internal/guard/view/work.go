package view

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// What a view's scratch entry holds.
const (
	workName  = "work"
	upperName = "upper"
)

// makeWork fills the work layer, which lies above the base.
//
// The view includes the checkout's build outputs, and make and cargo compare those with the sources by mtime. So a file
// that is the same as in the checkout gets the checkout's mtime, and any other gets the present time. Otherwise cargo
// would take a library that was built from another agent's broken edit to be up to date.
func (v *View) makeWork(work map[string]File, dirty []string, newTimes map[string]time.Time) error {
	baseDir, workDir := v.base.path(treeName), v.scratch.path(workName)
	if err := os.Mkdir(workDir, 0o700); err != nil {
		return err
	}
	v.listFiles(work)
	layer, err := os.OpenRoot(workDir)
	if err != nil {
		return err
	}
	defer layer.Close()
	for file, content := range work {
		if !content.Exists {
			continue
		}
		if err := content.writeTo(layer, file); err != nil {
			return err
		}
	}
	for _, file := range dirty {
		newTimes[file] = time.Now()
	}
	for file, mtime := range newTimes {
		if v.files[file] != baseDir {
			continue
		}
		if err := copyFile(filepath.Join(baseDir, file), filepath.Join(workDir, file), mtime); err != nil {
			return err
		}
		v.files[file] = workDir
	}
	return nil
}

func (f File) writeTo(layer *os.Root, file string) error {
	if err := layer.MkdirAll(parent(file), 0o777); err != nil {
		return err
	}
	if f.Mode&fs.ModeSymlink != 0 {
		return layer.Symlink(string(f.Content), file)
	}
	return layer.WriteFile(file, f.Content, f.Mode.Perm()|0o600)
}

// listFiles sets v.files, v.folders and v.removed, from the base's files and the work.
func (v *View) listFiles(work map[string]File) {
	baseDir, workDir := v.base.path(treeName), v.scratch.path(workName)
	v.files, v.folders = make(map[string]string, len(v.base.Files)), map[string]bool{}
	add := func(file, layer string) {
		v.files[file] = layer
		addParents(v.folders, file)
	}
	for file, content := range work {
		if content.Exists {
			add(file, workDir)
		}
	}
	var lacking []string
	for _, file := range v.base.Files {
		_, inWork := work[file]
		switch {
		case v.folders[file] || !v.folders[parent(file)] && v.covers(file):
			// The work has a folder in its place, or a file in its folder's.
		case !inWork:
			add(file, baseDir)
		case v.files[file] == "":
			lacking = append(lacking, file)
		}
	}
	for _, submodule := range v.base.Submodules {
		addParents(v.folders, submodule)
	}
	// A folder goes with its last file, as it does in a checkout of a commit.
	for _, file := range lacking {
		for dir := parent(file); dir != "." && !v.folders[dir]; dir = parent(dir) {
			file = dir
		}
		if !v.covers(file) {
			v.removed = append(v.removed, file)
		}
	}
	slices.Sort(v.removed)
	v.removed = slices.Compact(v.removed)
}

func addParents(folders map[string]bool, file string) {
	for dir := parent(file); !folders[dir]; dir = parent(dir) {
		folders[dir] = true
	}
}
