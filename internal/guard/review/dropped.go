package review

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Dropped returns the numbers, from 0, of the lines of current that next does not have, and the trimmed lines that it
// has instead. A line that has moved, or is only wrapped or indented anew, is not dropped.
func Dropped(current, next string) (numbers map[int]bool, instead map[string]bool) {
	numbers, instead = map[int]bool{}, map[string]bool{}
	before, after := newText(current), newText(next)
	hunks := merge.Diff(before.lines, after.lines)
	arrived := tally{}
	for _, h := range hunks {
		for _, line := range after.lines[h.NewStart:h.NewEnd] {
			arrived[strings.TrimSpace(line)]++
		}
	}
	for _, h := range hunks {
		oldText := strings.Join(before.lines[h.OldStart:h.OldEnd], "")
		newText := strings.Join(after.lines[h.NewStart:h.NewEnd], "")
		if SameButForLayout(oldText, newText) {
			continue
		}
		for i := h.OldStart; i < h.OldEnd; i++ {
			line := strings.TrimSpace(before.lines[i])
			if arrived[line] > 0 {
				arrived[line]--
			} else if line != "" {
				numbers[i] = true
			}
		}
	}
	for line := range arrived.gained() {
		if HasWord(line) {
			instead[line] = true
		}
	}
	return numbers, instead
}

// DroppedTexts is Dropped as a function that takes a line's text. The texts are compared only once that is called.
func DroppedTexts(current, next string) func(line string) bool {
	var texts map[string]bool
	return func(line string) bool {
		if texts == nil {
			texts = map[string]bool{}
			numbers, _ := Dropped(current, next)
			lines := merge.Lines(current)
			for number := range numbers {
				texts[strings.TrimSpace(lines[number])] = true
			}
		}
		return texts[strings.TrimSpace(line)]
	}
}
