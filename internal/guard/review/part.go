package review

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Complete guesses the whole of a text from its start, in its writer's favour:
// below the last line that surely came from reference, nothing changes.
//
// It returns false until start has come as far as the end of reference, since a
// writer that is stopped sooner would leave a conflict with no end. It also does
// if lines have moved below that last one: the guess would leave them out.
func Complete(start, reference string) (string, bool) {
	lines, original := merge.Lines(start), merge.Lines(reference)
	const ambiguous = -1
	places := map[string]int{}
	for i, line := range original {
		if _, repeated := places[line]; repeated || !HasWord(line) {
			i = ambiguous
		}
		places[line] = i
	}
	last, lastOriginal, moved := -1, -1, false
	for i, line := range lines {
		at, found := places[line]
		if !found || at == ambiguous {
			continue
		}
		moved = at < lastOriginal
		if !moved {
			last, lastOriginal = i, at
		}
		delete(places, line)
	}
	whole := strings.Join(lines[:last+1], "") + strings.Join(original[lastOriginal+1:], "")
	return whole, !moved && len(lines)-last >= len(original)-lastOriginal
}
