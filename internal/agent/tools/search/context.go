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

// withContext renders the first count of a file's matches among the lines around them. The file is read again, since only
// the few matches that are shown need this, and the search itself never looks at most lines.
func withContext(path string, matches []Match, count, around int) string {
	end := math.MaxInt // a match that is not shown must not pass for a line of context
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
	last, lastMatch := 0, -around // the lines that were last shown, and last matched
	for number := 1; (len(matches) > 0 || number <= lastMatch+around) && number < end && lines.Scan(); number++ {
		if number > lastMatch+around && number < matches[0].Line-around {
			continue
		}
		if last > 0 && number > last+1 {
			text.WriteString("\n--")
		}
		last = number
		if len(matches) > 0 && number == matches[0].Line {
			text.WriteString(withoutContext(matches[:1]))
			lastMatch, matches = number, matches[1:]
		} else {
			fmt.Fprintf(&text, "\nLine %d- %s", number, shown(plain.TrimBOM(lines.Bytes())))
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
