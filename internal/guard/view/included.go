package view

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// inclusion is an untracked file or folder that the view takes from the checkout unchanged. from is its full name
// there, and path its name in the view.
type inclusion struct{ from, path string }

// ownInGitDir are the folders of .git that are not included. The view has its own, reaches them through git's
// alternates, or does without them.
var ownInGitDir = []string{"objects", "refs", "reftable", "logs", "worktrees", "lfs", "rr-cache",
	"rebase-merge", "rebase-apply", "sequencer"}

// listIncluded lists the ignored files, the submodules, and what .git holds for hooks and
// filters, such as git-crypt's keys.
func (v *View) listIncluded(ignored []string) (list []inclusion) {
	for _, file := range slices.Concat(ignored, v.base.Submodules) {
		isTracked := v.covers(file) || v.folders[file] // as when another has run `git rm --cached`
		// Python takes a cached module for current if the source's size and mtime in whole seconds match. So with the
		// checkout's __pycache__, the view could run another agent's edit.
		if !isTracked && !v.isState(file) && path.Base(file) != "__pycache__" {
			list = append(list, inclusion{filepath.Join(v.repo.Dir, file), file})
		}
	}
	listing, _ := os.ReadDir(v.repo.CommonDir)
	for _, item := range listing {
		from, err := filepath.EvalSymlinks(filepath.Join(v.repo.CommonDir, item.Name())) // .git/hooks is often a link
		if err != nil || slices.Contains(ownInGitDir, item.Name()) {
			continue
		}
		info, err := os.Stat(from)
		if err == nil && (info.IsDir() || item.Name() == "shallow") {
			list = append(list, inclusion{from, ".git/" + item.Name()})
		}
	}
	return list
}

// Include adds a file of the checkout, by its full name, if the view lacks it. Call it before the first command.
func (v *View) Include(name string) {
	file, inside := identity.Within(v.repo.Dir, name)
	alreadyIncluded := slices.ContainsFunc(v.included, func(b inclusion) bool {
		return strings.HasPrefix(file+"/", b.path+"/")
	})
	if inside && !alreadyIncluded && !v.covers(file) && !v.folders[file] {
		v.included = append(v.included, inclusion{name, file})
	}
}

// covers reports whether the view has a tracked file at this path, or in the place of one of its folders.
func (v *View) covers(file string) bool {
	for ; file != "."; file = parent(file) {
		if v.files[file] != "" {
			return true
		}
	}
	return false
}
