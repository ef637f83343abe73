package search

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/git-pkgs/gitignore"

	"github.com/dshfs/dshfs/agent/config"
)

const ignoreName = ".gitignore"

// stateDirs belong to version control and to dshfs.
var stateDirs = []string{".git", ".svn", ".hg", ".bzr", ".jj", ".sl", ".dshfs"}

// rules are one ignore file's, over those of the files above it. They never change, so walkers share them.
type rules struct {
	dir            string
	files, folders gitignore.Matcher
	above          *rules
}

var closingSlash = regexp.MustCompile(`(?m)/ *\r?$`)

// with puts patterns for the files under dir over r, which may be nil.
//
// A Matcher tries every pattern on each folder of a path, which a walk has already judged. A last
// pattern that keeps all folders cuts that short. So folders are put to a second Matcher, as files.
func (r *rules) with(dir string, patterns []byte) *rules {
	if len(patterns) == 0 {
		return r
	}
	const keepFolders = "\n!*/"
	over := &rules{dir: dir, above: r}
	over.files.AddPatterns(slices.Concat(patterns, []byte(keepFolders)), "")
	over.folders.AddPatterns(append(closingSlash.ReplaceAll(patterns, nil), keepFolders...), "")
	return over
}

// withFile, like git, follows no link.
func (r *rules) withFile(dir, name string) *rules {
	path := filepath.Join(dir, name)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return r
	}
	patterns, _ := config.ReadText(path) // git too goes on without a file that it cannot read
	return r.with(dir, patterns)
}

// ignore judges a path whose folders are not ignored.
func (r *rules) ignore(path string, isDir bool) bool {
	for ; r != nil; r = r.above {
		matcher := &r.files
		if isDir {
			matcher = &r.folders
		}
		if verdict := matcher.MatchDetail(below(r.dir, path)); verdict.Matched {
			return verdict.Ignored
		}
	}
	return false
}

// rulesAbove loads the rules that reach the folder start from above. If they ignore start
// itself, the caller has asked for it by name, and only its own rules count.
func rulesAbove(start string, global []byte) *rules {
	dirs := config.ProjectPath(start)
	r := (*rules)(nil).with(dirs[0], global).withFile(dirs[0], ".git/info/exclude")
	for i, dir := range dirs[:len(dirs)-1] {
		r = r.withFile(dir, ignoreName)
		if r.ignore(dirs[i+1], true) {
			return nil
		}
	}
	return r
}
