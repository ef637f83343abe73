package files

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Hunk is one changed region with its context, for front ends to draw.
type Hunk struct {
	Path string `json:"path"`
	Old  string `json:"oldText"`
	New  string `json:"newText"`
}

// maxHunkBytes keeps a change to a generated file from putting all of it into the log, and onto the screen.
const maxHunkBytes = 1 << 20

// hunks returns the changed regions. fit is false if the file is not text, or if they are too large.
func hunks(path, before, after string) (all []Hunk, fit bool) {
	const contextLines = 3
	if !merge.IsText(before) || !merge.IsText(after) {
		return nil, false
	}
	all = []Hunk{}
	size := 0
	oldLines, newLines := merge.Lines(before), merge.Lines(after)
	for _, h := range merge.Diff(oldLines, newLines) {
		above := strings.Join(oldLines[max(0, h.OldStart-contextLines):h.OldStart], "")
		below := strings.Join(oldLines[h.OldEnd:min(len(oldLines), h.OldEnd+contextLines)], "")
		around := func(lines []string) string { return strings.TrimSuffix(above+strings.Join(lines, "")+below, "\n") }
		hunk := Hunk{path, around(oldLines[h.OldStart:h.OldEnd]), around(newLines[h.NewStart:h.NewEnd])}
		size += len(hunk.Old) + len(hunk.New)
		if size > maxHunkBytes {
			return nil, false
		}
		all = append(all, hunk)
	}
	return all, true
}
