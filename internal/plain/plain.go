// Package plain handles plain text: it makes text from models and files safe to print in a terminal,
// and takes off and puts back byte order marks.
package plain

import (
	"fmt"
	"strings"
	"unicode"
)

// Text spells out control characters as \uXXXX, all but newline and tab. That is
// also their JSON spelling, so a line of JSON keeps its meaning.
func Text(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		control := unicode.IsControl(r) && r != '\n' && r != '\t'
		// The bidirectional overrides and isolates make a terminal show text in another order.
		reorders := (r >= 0x202a && r <= 0x202e) || (r >= 0x2066 && r <= 0x2069)
		if control || reorders {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Line is Text on one line of at most limit characters.
func Line(text string, limit int) string {
	chars := []rune(Text(strings.Join(strings.Fields(text), " ")))
	if len(chars) > limit {
		chars = append(chars[:limit-1], '…')
	}
	return string(chars)
}
