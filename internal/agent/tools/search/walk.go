package search

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/sessionlog"
)

// Walk visits the files that glob would find under dir, whose path must have no links in it.
// It names each relative to dir, and goes in name order.
func Walk(ctx context.Context, dir string, visit func(path string) error) error {
	w := walker{start: dir, glob: "*"}
	w.visit = func(path string, _ fs.DirEntry) error { return visit(below(dir, path)) }
	return w.run(ctx, 1, rulesAbove(dir, gitrepo.GlobalExcludes(dir)))
}

// visitor is called for each file. It may end the walk with fs.SkipAll.
type visitor func(path string, entry fs.DirEntry) error

// walk visits, several at a time, the files under start whose path from there matches the glob.
func (t *Tools) walk(ctx context.Context, start, glob string, visit visitor) error {
	if !doublestar.ValidatePattern(glob) {
		return sessionlog.Fail(invalidPattern, "%q is not a valid glob", glob)
	}
	if !filepath.IsAbs(start) {
		start = filepath.Join(t.Dir(), start)
	}
	start, err := filepath.EvalSymlinks(start)
	if err != nil {
		return sessionlog.Fail(failed, "%v", err)
	}
	if info, err := os.Stat(start); err == nil && !info.IsDir() {
		return unlessStopped(visit(start, fs.FileInfoToDirEntry(info)))
	}
	t.askGit.Do(func() { t.globalExcludes = gitrepo.GlobalExcludes(t.Dir()) })
	w := walker{start: start, glob: strings.TrimPrefix(glob, "./"), visit: visit}
	return w.run(ctx, runtime.GOMAXPROCS(0), rulesAbove(start, t.globalExcludes))
}

// walker follows no link, and skips a folder that cannot be read.
type walker struct {
	start, glob string
	visit       visitor
	workers     *errgroup.Group
}

func (w *walker) run(ctx context.Context, workers int, above *rules) error {
	w.workers, ctx = errgroup.WithContext(ctx)
	w.workers.SetLimit(workers)
	w.workers.Go(func() error { return w.folder(ctx, w.start, above) })
	return unlessStopped(w.workers.Wait())
}

func unlessStopped(err error) error {
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

func (w *walker) folder(ctx context.Context, dir string, r *rules) error {
	entries, err := os.ReadDir(dir)
	if err != nil && dir == w.start {
		return sessionlog.Fail(failed, "%v", err)
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ignoreName }) {
		r = r.withFile(dir, ignoreName)
	}
	prefix := strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
	return w.entries(ctx, prefix, entries, r)
}

// entries gives half of what is left to any idle worker, so that neither is soon idle again.
func (w *walker) entries(ctx context.Context, prefix string, entries []fs.DirEntry, r *rules) error {
	for len(entries) > 0 {
		if half := entries[(len(entries)+1)/2:]; len(half) > 0 {
			handedOver := w.workers.TryGo(func() error { return w.entries(ctx, prefix, half, r) })
			if handedOver {
				entries = entries[:len(entries)-len(half)]
			}
		}
		if err := w.entry(ctx, prefix+entries[0].Name(), entries[0], r); err != nil {
			return err
		}
		entries = entries[1:]
	}
	return nil
}

func (w *walker) entry(ctx context.Context, path string, entry fs.DirEntry, r *rules) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !entry.IsDir() && !w.wants(path, entry.Name()):
		return nil
	case slices.Contains(stateDirs, entry.Name()) || r.ignore(path, entry.IsDir()):
		return nil
	case entry.IsDir():
		return w.folder(ctx, path, r)
	}
	return w.visit(path, entry)
}

func (w *walker) wants(path, name string) bool {
	if strings.Contains(w.glob, "/") {
		name = below(w.start, path)
	}
	return w.glob == "*" || doublestar.MatchUnvalidated(w.glob, name)
}

// below returns path relative to dir, which contains it.
func below(dir, path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path[len(dir):]), "/")
}
