package view

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// status is how the checkout differs from HEAD.
type status struct {
	dirty []string
	// ignored names a folder, not its files, if git ignores all of it.
	ignored []string
}

func readStatus(repo *remedy.Repository) (s status, err error) {
	records, err := repo.Records("status", "--porcelain", "-z", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
	for _, record := range records {
		path, isFolder := strings.CutSuffix(record[len("XY "):], "/")
		switch {
		case strings.HasPrefix(record, "!!"):
			s.ignored = append(s.ignored, path)
		case !isFolder: // a folder is another repository
			s.dirty = append(s.dirty, path)
		}
	}
	return s, err
}

// inWorkspace returns those of git's paths that are in the workspace, by their names there.
func inWorkspace(repo *remedy.Repository, paths []string) (found []string) {
	for _, path := range paths {
		if rest, ok := repo.InWorkspace(path); ok {
			found = append(found, rest)
		}
	}
	return found
}
