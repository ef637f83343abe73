package search

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type picker struct{ *rand.Rand }

func (p picker) pick(n int, from ...string) (text string) {
	for range n {
		text += from[p.IntN(len(from))]
	}
	return text
}

// agreesWithRegexp returns the number of matching lines.
func agreesWithRegexp(t *testing.T, expr, text string) int {
	p, err := compile(expr)
	re, theirErr := regexp.Compile(expr)
	if (err == nil) != (theirErr == nil) {
		t.Fatalf("%q: got %v, want %v", expr, err, theirErr)
	} else if err != nil {
		return 0
	}
	var want []Match
	for i, line := range slices.Collect(strings.Lines(text)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if re.MatchString(line) {
			want = append(want, Match{Line: i + 1, Text: shown([]byte(line))})
		}
	}
	f := &finder{automaton: newAutomaton(p.prog), probes: p.probes, hits: make([]int, len(p.probes))}
	if got := f.findLines(nil, []byte(text), 1); !slices.Equal(got, want) {
		t.Fatalf("%q in %.300q: got %.300v, want %.300v", expr, text, got, want)
	}
	return len(want)
}

func TestFindsWhatRegexpFinds(t *testing.T) {
	random, found := picker{rand.New(rand.NewPCG(1, 1))}, 0
	for range 20_000 {
		expr := random.pick(4, "a", "b", "ab", "k", "S", "é", " ", "(ab)", "(a|bb)", "[^a]", "*", "+", "?", "|", "^", "$", ".", "(?i)", "(?i)", "(?m)", "(?s)",
			"{2}", "{0,2}", `\n`, `\r`, `\b`, `\B`, `\w`, `\pL`, `\x{fffd}`, "")
		found += agreesWithRegexp(t, expr, random.pick(40, "a", "b", "A", "B", "K", "\u212a", "s", "\u017f", "é", "É", " ", "\xff", "\xc3", "\n", "\n", "\r\n"))
	}
	if found < 10_000 {
		t.Errorf("only %d lines matched", found)
	}
}

func TestMoreStatesThanAreRemembered(t *testing.T) {
	random := picker{rand.New(rand.NewPCG(1, 1))}
	var text strings.Builder
	for range 500 {
		text.WriteString(random.pick(60, "a", "é") + "\n")
	}
	if found := agreesWithRegexp(t, "a.{14}$", text.String()); found < 100 || found > 400 {
		t.Errorf("%d of 500 lines matched", found)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?i)\bkiss(es|ed)? é{2,}$|^[^a-z]+\d`, "KIſSED ÉÉ\r\n__7\n\xff")
	f.Fuzz(func(t *testing.T, expr, text string) { agreesWithRegexp(t, expr, text) })
}
