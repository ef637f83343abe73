package review

import (
	"slices"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Diff returns the hunks that turn before into after, line endings aside.
func Diff(before, after string) []merge.Hunk {
	return merge.Diff(newText(before).lines, newText(after).lines)
}

// Trace follows the places that a save changes back through the file's earlier changes, as `git log -L`
// does. A save can take back only the changes that it touches, so the others' texts need not be loaded.
type Trace struct{ places []place }

// place is a range of lines. It is empty where lines are inserted.
type place struct{ start, end int }

// slack covers diffs that put one change in different places, among repeated lines.
const slack = 3

// NewTrace starts at the lines of current that next changes.
func NewTrace(current, next string) *Trace {
	t := &Trace{}
	for _, h := range Diff(current, next) {
		t.places = append(t.places, place{h.OldStart, h.OldEnd})
	}
	return t
}

// Back takes the trace to the text before a change, and reports whether that change touched it.
func (t *Trace) Back(change []merge.Hunk) (touched bool) {
	for i, p := range t.places {
		first, _ := slices.BinarySearchFunc(change, p.start-slack, func(h merge.Hunk, line int) int { return h.NewEnd - line })
		touched = touched || first < len(change) && change[first].NewStart <= p.end+slack
		start, _ := lineBefore(change, p.start)
		_, end := lineBefore(change, p.end)
		t.places[i] = place{start, end}
	}
	return touched
}

// lineBefore returns where a line was before a change: a range, if the change made it.
func lineBefore(change []merge.Hunk, line int) (start, end int) {
	i, _ := slices.BinarySearchFunc(change, line, func(h merge.Hunk, line int) int { return h.NewEnd - line })
	if i < len(change) && change[i].NewStart <= line {
		return change[i].OldStart, change[i].OldEnd
	}
	if i > 0 {
		line += change[i-1].OldEnd - change[i-1].NewEnd
	}
	return line, line
}
