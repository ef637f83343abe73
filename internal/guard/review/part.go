package review

import (
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Complete guesses a whole text from its start, in its writer's favour. It finds the last line of start that surely
// came from reference, and assumes that nothing changes below that.
//
// It returns false until start is long enough to have come to the end of reference, because refusing a writer sooner
// would keep a conflict that lacks its end. It also returns false if lines have been moved below that last one, since
// the guess would leave them out.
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
