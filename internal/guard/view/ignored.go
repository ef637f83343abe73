package view

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// borrowed is a file or folder that the view takes as it is in the checkout.
type borrowed struct{ from, path string }

// ownInGitDir are the folders of .git that the view has its own of, or reaches by alternates, or does without.
var ownInGitDir = []string{"objects", "refs", "reftable", "logs", "worktrees", "lfs", "rr-cache",
	"rebase-merge", "rebase-apply", "sequencer"}

// listBorrowed lists the ignored files, the submodules, and what .git holds for hooks and
// filters, such as git-crypt's keys.
func (v *View) listBorrowed(ignored []string) (list []borrowed) {
	for _, file := range slices.Concat(ignored, v.base.Submodules) {
		isTracked := v.covers(file) || v.folders[file] // as when another has run `git rm --cached`
		// Python judges its cache by size and whole seconds, and so could run another agent's edit.
		if !isTracked && !v.isState(file) && path.Base(file) != "__pycache__" {
			list = append(list, borrowed{filepath.Join(v.repo.Dir, file), file})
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
			list = append(list, borrowed{from, ".git/" + item.Name()})
		}
	}
	return list
}

// Borrow adds a file of the checkout, by its full name, if the view lacks it. Call it before the first command.
func (v *View) Borrow(name string) {
	file, inside := identity.Within(v.repo.Dir, name)
	lent := slices.ContainsFunc(v.borrowed, func(b borrowed) bool { return strings.HasPrefix(file+"/", b.path+"/") })
	if inside && !lent && !v.covers(file) && !v.folders[file] {
		v.borrowed = append(v.borrowed, borrowed{name, file})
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
