package search

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dshfs/dshfs/agent/tool"
)

const shownPaths = 100

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"Such as src/**/*.go. With no slash it matches names at any depth"`
	Path    string `json:"path,omitempty" jsonschema:"The folder to search"`
}

func (a globArgs) Subject() tool.Subject { return tool.Subject{Path: a.split().Path} }

// split moves the folder of an absolute pattern to Path, which is what permission rules judge.
func (a globArgs) split() globArgs {
	if pattern := tool.ExpandHome(a.Pattern); filepath.IsAbs(pattern) {
		a.Path, a.Pattern = doublestar.SplitPattern(filepath.ToSlash(pattern))
	}
	return a
}

func (t *Tools) glob(ctx context.Context, _ *tool.Call, args globArgs) (tool.Result, error) {
	args = args.split()
	type file struct {
		path    string
		changed time.Time
	}
	var files []file
	var mu sync.Mutex // guards files
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	err := t.walk(ctx, args.Path, args.Pattern, func(path string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil { // else it has just been removed
			mu.Lock()
			defer mu.Unlock()
			files = append(files, file{path, info.ModTime()})
		}
		return nil
	})
	if err != nil {
		return tool.Result{}, explain(err)
	}
	slices.SortFunc(files, func(a, b file) int {
		return cmp.Or(b.changed.Compare(a.changed), strings.Compare(a.path, b.path))
	})
	workspace := t.Dir()
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = tool.Display(workspace, f.path)
	}
	text := "No files match."
	if len(paths) > 0 {
		text = strings.Join(paths[:min(len(paths), shownPaths)], "\n") + overflow(shownPaths, len(paths))
	}
	return tool.Result{Text: text, Value: map[string]any{"paths": paths}}, nil
}
