package search

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLiteralShortcutMissesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(n int, from ...string) (text string) {
		for range n {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	for range 3000 {
		expr := pick(4, "a", "b", "ab", "(ab)", "(a|bb)", "*", "+", "?", "|", "^", "$", ".", "(?i)", "{2}", `\n`, "")
		p, err := compile(expr)
		if err != nil {
			continue
		}
		text := pick(30, "a", "b", "A", "\n", "\r\n") + "\n"
		var want []Match
		for i, line := range slices.Collect(strings.Lines(text)) {
			if line = strings.TrimRight(line, "\r\n"); regexp.MustCompile(expr).MatchString(line) {
				want = append(want, Match{Line: i + 1, Text: line})
			}
		}
		if got := p.findLines(nil, []byte(text), 1); !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %v, want %v", expr, text, got, want)
		}
	}
}
