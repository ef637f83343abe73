package search

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dshfs/dshfs/agent/tool"
)

const shownPaths = 100

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"Such as src/**/*.go. With no slash it matches names at any depth"`
	Path    string `json:"path,omitempty" jsonschema:"The folder to search"`
}

func (a globArgs) Subject() tool.Subject { return tool.Subject{Path: a.Path} }

func (t *Tools) glob(ctx context.Context, _ *tool.Call, args globArgs) (tool.Result, error) {
	if filepath.IsAbs(args.Pattern) {
		args.Path, args.Pattern = doublestar.SplitPattern(filepath.ToSlash(args.Pattern))
	}
	type file struct {
		path    string
		changed time.Time
	}
	var files []file
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	err := t.walk(ctx, args.Path, args.Pattern, func(path string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil { // else it has just been removed
			files = append(files, file{path, info.ModTime()})
		}
		return nil
	})
	if err != nil {
		return tool.Result{}, explain(err)
	}
	slices.SortStableFunc(files, func(a, b file) int { return b.changed.Compare(a.changed) })
	workspace, paths := t.Dir(), make([]string, len(files))
	for i, f := range files {
		paths[i] = tool.Display(workspace, f.path)
	}
	text := "No files match."
	if len(paths) > 0 {
		text = strings.Join(paths[:min(len(paths), shownPaths)], "\n") + overflow(shownPaths, len(paths))
	}
	return tool.Result{Text: text, Value: map[string]any{"paths": paths}}, nil
}
