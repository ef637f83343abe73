package text

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/plain"
)

// This file words an edit that cannot be made. The first line of each message quotes nothing of the file.

const (
	maxShownMatches = 4
	maxShownLines   = 40
	// maxShownChars is as for a read. A shorter cut could split a secret, whose start would then escape redaction.
	maxShownChars = 2000
	// minLikeness keeps lines that merely share a word or two from being offered as what was meant.
	minLikeness = 0.4
)

// pastedNumber is how read, cat -n and grep number a line.
var pastedNumber = regexp.MustCompile(`^ *(Line )?\d+(:|\t|  |→)`)

func notFound(lines, old []string) error {
	message := "the text to replace was not found"
	bare := make([]string, len(old))
	for i, line := range old {
		bare[i] = pastedNumber.ReplaceAllString(line, "")
	}
	if bare[0] != old[0] {
		message += "; leave out the line numbers"
	}
	for len(bare) > 1 && bare[len(bare)-1] == "" {
		bare = bare[:len(bare)-1]
	}
	if first, found := nearest(squeezed(lines), squeezed(bare)); found {
		message += "\nThe nearest lines are:" + numbered(lines, first, first+min(len(bare), maxShownLines))
	}
	return &guard.Error{Code: guard.EditNotFound, Message: message}
}

// ambiguous shows the lines around the start of each match, from which to pick what sets one apart.
func ambiguous(times string, lines []string, starts []int) error {
	message := "the text to replace occurs " + times + "\nInclude more of the lines around one of them:"
	shown := 0 // the lines before this one are in the message, or left out
	for _, start := range starts[:min(len(starts), maxShownMatches)] {
		if shown > 0 && start-1 > shown {
			message += "\n..."
		}
		message += numbered(lines, max(start-1, shown), start+2)
		shown = start + 2
	}
	return &guard.Error{Code: guard.AmbiguousEdit, Message: message}
}

// startsOf returns the lines, counting from 0, on which the first few matches start.
func startsOf(content, old string) (starts []int) {
	for line := 0; len(starts) < maxShownMatches; {
		before, after, found := strings.Cut(content, old)
		if !found {
			break
		}
		line += strings.Count(before, "\n")
		starts = append(starts, line)
		line += strings.Count(old, "\n")
		content = after
	}
	return starts
}

func numbered(lines []string, from, to int) string {
	var out strings.Builder
	for i := from; i < min(to, len(lines)); i++ {
		if i < len(lines)-1 || lines[i] != "" { // else it is what follows the last newline
			fmt.Fprintf(&out, "\n%d: %.*s", i+1, maxShownChars, plain.TrimBOM(lines[i]))
		}
	}
	return out.String()
}

// nearest returns where the run of lines starts that shares most of its three-byte pieces with old. It reads each line
// once.
func nearest(lines, old []string) (first int, found bool) {
	pieces := func(line string, visit func(piece string)) {
		line = "\n" + line + "\n"
		for i := 0; i+3 <= len(line); i++ {
			visit(line[i : i+3])
		}
	}
	wanted, size := map[string]int{}, 0
	for _, line := range old {
		pieces(line, func(piece string) {
			wanted[piece]++
			size++
		})
	}
	// A window of as many lines as old slides over the file. held counts its pieces that are wanted.
	held := map[string]int{}
	shared, total := 0, 0
	best := minLikeness
	count := func(line string, by int) {
		pieces(line, func(piece string) {
			total += by
			if wanted[piece] > 0 {
				shared += min(held[piece]+by, wanted[piece]) - min(held[piece], wanted[piece])
				held[piece] += by
			}
		})
	}
	for i, line := range lines {
		count(line, 1)
		if i >= len(old) {
			count(lines[i-len(old)], -1)
		}
		if likeness := 2 * float64(shared) / float64(size+total+1); likeness > best {
			first, found = max(0, i+1-len(old)), true
			best = likeness
		}
	}
	return first, found
}
