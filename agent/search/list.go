package search

import (
	"context"
	"io/fs"
)

// Walk visits the files that glob would find under a real path, by their names from there.
func Walk(ctx context.Context, dir string, visit func(path string) error) error {
	return (&Tools{}).walk(ctx, dir, "**", func(path string, _ fs.DirEntry) error { return visit(below(dir, path)) })
}
