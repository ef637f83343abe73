// Package search is glob and grep. Both follow git's ignore rules and need no other program.
package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/git-pkgs/gitignore"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

const timeLimit = 30 * time.Second

// Failure codes.
const (
	invalidPattern = "SEARCH_INVALID_PATTERN"
	failed         = "SEARCH_FAILED"
)

// stateDirs belong to version control and to dshfs.
var stateDirs = []string{".git", ".svn", ".hg", ".bzr", ".jj", ".sl", ".dshfs"}

// Tools are glob and grep for one workspace.
type Tools struct {
	Dir func() string
	// Readable keeps grep out of files that the user's rules close to the read tool.
	Readable func(path string) bool
}

// All returns the tools.
func (t *Tools) All() []*tool.Tool {
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "glob", Parallel: true, ReadOnly: true, Returns: "{paths: string[]}",
			Description: "Find files by name, latest change first. Skips what git ignores, unless path points into it.",
		}, t.glob),
		tool.New(tool.Tool{
			Name: "grep", Parallel: true, ReadOnly: true, Returns: "{matches: {path: string; lineNumber: number; line: string}[]}",
			Description: "Find lines that match a regular expression (RE2). Skips binary files and what git ignores, unless path points into it.",
		}, t.grep),
	}
}

// walk visits the files under start whose path from there matches the glob, in name order.
// Links are not followed, and a folder that cannot be read is passed over.
func (t *Tools) walk(ctx context.Context, start, glob string, visit func(path string, entry fs.DirEntry) error) error {
	if !doublestar.ValidatePattern(glob) {
		return sessionlog.Fail(invalidPattern, "%q is not a valid glob", glob)
	}
	if glob = strings.TrimPrefix(glob, "./"); !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	if !filepath.IsAbs(start) {
		start = filepath.Join(t.Dir(), start)
	}
	start, err := filepath.EvalSymlinks(start)
	if err != nil {
		return sessionlog.Fail(failed, "%v", err)
	}
	root, ignore := ignoreRules(start)
	return filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		if path == start && err != nil {
			return sessionlog.Fail(failed, "%v", err)
		}
		if err != nil || ctx.Err() != nil {
			return ctx.Err()
		}
		skip := path != start && (slices.Contains(stateDirs, entry.Name()) || ignore.MatchPath(below(root, path), entry.IsDir()))
		switch {
		case entry.IsDir() && skip:
			return fs.SkipDir
		case entry.IsDir():
			ignore.AddFromFile(filepath.Join(path, ".gitignore"), below(root, path))
		case path == start || !skip && doublestar.MatchUnvalidated(glob, below(start, path)):
			return visit(path, entry)
		}
		return nil
	})
}

func explain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return sessionlog.Fail("SEARCH_ABORTED", "the search took over %s: give a narrower path", timeLimit)
	}
	return err
}

// ignoreRules loads the rules that reach start from above. If they ignore start itself,
// the caller has asked for it by name, and only its own rules count.
func ignoreRules(start string) (root string, rules *gitignore.Matcher) {
	if info, err := os.Stat(start); err != nil || !info.IsDir() {
		return start, gitignore.New("")
	}
	dirs := config.ProjectPath(start)
	root, rules = dirs[0], gitignore.New(dirs[0])
	for _, dir := range dirs[:len(dirs)-1] {
		rules.AddFromFile(filepath.Join(dir, ".gitignore"), below(root, dir))
	}
	if start != root && rules.MatchPath(below(root, start), true) {
		return start, gitignore.New("")
	}
	return root, rules
}

// below returns path relative to dir, which contains it.
func below(dir, path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path[len(dir):]), "/")
}

func overflow(shown, found int) string {
	if found <= shown {
		return ""
	}
	return fmt.Sprintf("\n(%d more are not shown. Narrow the search.)", found-shown)
}
