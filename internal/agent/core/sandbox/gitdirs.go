package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var worktreeSetting = regexp.MustCompile(`(?m)^\s*worktree = (.+)$`)

// GitDirs returns a checkout's own git folder, and the one with its objects and branches. They differ in a linked
// worktree. A .git file counts only if the folder that it names points back: an unpacked archive could name any of the
// user's repositories.
func GitDirs(checkout string) (own, common string) {
	dotGit := filepath.Join(checkout, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil {
		return "", ""
	}
	if info.IsDir() {
		return dotGit, dotGit
	}
	target, isPointer := strings.CutPrefix(ReadPointer(dotGit), "gitdir: ")
	own = realFrom(checkout, target)
	common = filepath.Dir(filepath.Dir(own))
	switch {
	case !isPointer || own == "":
	case filepath.Base(filepath.Dir(own)) == "worktrees":
		pointsBack := realFrom(own, ReadPointer(filepath.Join(own, "gitdir"))) == dotGit
		if pointsBack && ReadPointer(filepath.Join(common, "HEAD")) != "" {
			return own, common
		}
	default: // a submodule
		m := worktreeSetting.FindStringSubmatch(ReadPointer(filepath.Join(own, "config")))
		if m != nil && realFrom(own, m[1]) == checkout {
			return own, own
		}
	}
	return "", ""
}

// ReadPointer returns the start of one of git's small files, or nothing.
func ReadPointer(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 8<<10)) // after an error, what was read names no folder that points back
	return strings.TrimSpace(string(text))
}

func realFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	real, _ := filepath.EvalSymlinks(path) // nothing, if it does not exist
	return real
}
