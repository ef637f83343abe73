package authorship

import (
	"github.com/dshfs/dshfs/internal/guard/review"
)

// maxOrigins bounds the search in one hunk, which is the whole file when a formatter changes every line.
const maxOrigins = 200

// origin returns the index of the replaced line that a formatted line has come from: the one around the index near that
// shares the most words with it. It is -1 for a line that the formatter has added.
func origin(line string, replaced []string, near int) int {
	words := map[string]bool{}
	for _, word := range review.Words(line) {
		words[word] = true
	}
	best, bestScore := -1, 0
	if len(words) == 0 && len(replaced) > 0 {
		return min(near, len(replaced)-1) // a bracket or a blank line goes with its neighbours
	}
	for i := max(0, near-maxOrigins/2); i < min(len(replaced), near+maxOrigins/2); i++ {
		shared, extra := 0, 0
		for _, word := range review.Words(replaced[i]) {
			if words[word] {
				shared += len(word)
			} else {
				extra++
			}
		}
		// Of two lines that have all its words, the one with fewer others is the likelier.
		if score := 100*shared - min(extra, 99); shared > 0 && score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}
