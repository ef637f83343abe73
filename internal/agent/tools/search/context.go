package search

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/dshfs/dshfs/internal/plain"
)

// maxContext is the most lines shown on each side of a match.
const maxContext = 20

// withContext renders the first count of a file's matches among the lines around them. It reads the file again, since
// only the few matches that are shown need this, and the search itself skips most lines.
func withContext(path string, matches []Match, count, around int) string {
	// The context stops before the first match that is left out, which would otherwise look like a line with no match.
	end := math.MaxInt
	if count < len(matches) {
		end = matches[count].Line
	}
	matches = matches[:count]
	var text strings.Builder
	file, err := os.Open(path)
	if err != nil {
		return withoutContext(matches)
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxBlock)
	lastShown := 0
	lastMatch := -around
	for number := 1; number < end && lines.Scan(); number++ {
		followsMatch := number <= lastMatch+around
		if !followsMatch && len(matches) == 0 {
			break
		}
		if !followsMatch && number < matches[0].Line-around {
			continue
		}
		if lastShown > 0 && number > lastShown+1 {
			text.WriteString("\n--")
		}
		lastShown = number
		if len(matches) > 0 && number == matches[0].Line {
			text.WriteString(withoutContext(matches[:1]))
			lastMatch = number
			matches = matches[1:]
		} else {
			fmt.Fprintf(&text, "\nLine %d- %s", number, clipLine(plain.TrimBOM(lines.Bytes())))
		}
	}
	return text.String() + withoutContext(matches) // any that are left were in a file that has since shrunk
}

func withoutContext(matches []Match) string {
	var text strings.Builder
	for _, m := range matches {
		fmt.Fprintf(&text, "\nLine %d: %s", m.Line, m.Text)
	}
	return text.String()
}
