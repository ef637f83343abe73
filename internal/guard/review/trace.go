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

// slack is how many lines apart a change may be and still touch a place. Among repeated lines, two diffs can put the
// same change in different places.
const slack = 3

// NewTrace starts at the lines of current that next changes.
func NewTrace(current, next string) *Trace {
	t := &Trace{}
	for _, h := range Diff(current, next) {
		t.places = append(t.places, place{h.OldStart, h.OldEnd})
	}
	return t
}

// Back moves the trace to the text before a change, and reports whether that change touched any of its places.
func (t *Trace) Back(change []merge.Hunk) (touched bool) {
	for i, p := range t.places {
		first := firstEndingAtOrAfter(change, p.start-slack)
		touched = touched || first < len(change) && change[first].NewStart <= p.end+slack
		start, _ := lineBefore(change, p.start)
		_, end := lineBefore(change, p.end)
		t.places[i] = place{start, end}
	}
	return touched
}

func firstEndingAtOrAfter(change []merge.Hunk, line int) int {
	i, _ := slices.BinarySearchFunc(change, line, func(h merge.Hunk, line int) int { return h.NewEnd - line })
	return i
}

// lineBefore returns where a line was before a change. If the change made the line, that is the range which it
// replaced.
func lineBefore(change []merge.Hunk, line int) (start, end int) {
	i := firstEndingAtOrAfter(change, line)
	if i < len(change) && change[i].NewStart <= line {
		return change[i].OldStart, change[i].OldEnd
	}
	if i > 0 {
		line += change[i-1].OldEnd - change[i-1].NewEnd
	}
	return line, line
}
