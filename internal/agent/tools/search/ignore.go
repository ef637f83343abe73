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

// rules are the patterns of one ignore file, which take precedence over those of the folders above it.
// They never change, so goroutines share them.
type rules struct {
	dir            string
	files, folders gitignore.Matcher
	above          *rules
}

var closingSlash = regexp.MustCompile(`(?m)/ *\r?$`)

// with returns r, which may be nil, plus patterns for the files under dir.
//
// Given a/b/c, a Matcher tries every pattern on a and on a/b too, though the walk has already judged those. A last
// pattern that keeps all folders ends those tries at once. It would also keep a folder that is itself being judged,
// so folders go to a second Matcher as if they were files, and its patterns have no closing slash.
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

// withFile adds the patterns of an ignore file. Like git, it follows no link.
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
