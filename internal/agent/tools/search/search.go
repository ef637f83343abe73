// Package search has the tools glob and grep. Both follow git's ignore rules and need no other program.
//
// Start with grep.go: it gets the files from walk.go, and their matching lines from pattern.go.
package search

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

const timeLimit = 30 * time.Second

// Failure codes.
const (
	invalidPattern = "SEARCH_INVALID_PATTERN"
	failed         = "SEARCH_FAILED"
)

// Tools are glob and grep for one workspace.
type Tools struct {
	Dir func() string
	// Readable keeps grep out of files that the user's rules close to the read tool.
	// It is called from several goroutines.
	Readable func(path string) bool

	// Git is asked for the global excludes only once, since that takes longer than a search of a small tree.
	askGit         sync.Once
	globalExcludes []byte
}

// All returns the tools.
func (t *Tools) All() []*tool.Tool {
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "glob", Parallel: true, ReadOnly: true, Returns: "{paths: string[]}",
			Description: "Find files by name, latest change first. Skips what git ignores, unless path points into it.",
		}, t.glob),
		tool.New(tool.Tool{
			Name: "grep", Parallel: true, ReadOnly: true,
			Returns: "{matches: {path: string; lineNumber: number; line: string}[]}",
			Description: "Find lines that match a regular expression (RE2). " +
				"Skips binary files and what git ignores, unless path points into it.",
		}, t.grep),
	}
}

func explain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return sessionlog.Fail("SEARCH_ABORTED", "the search took over %s: give a narrower path", timeLimit)
	}
	return err
}

func overflow(shown, found int) string {
	if found <= shown {
		return ""
	}
	return fmt.Sprintf("\n(%d more are not shown. Narrow the search.)", found-shown)
}
