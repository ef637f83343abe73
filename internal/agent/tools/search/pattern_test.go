package search

import (
	"errors"
	"fmt"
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
	if errors.Is(err, errTooLarge) {
		return 0
	} else if (err == nil) != (theirErr == nil) {
		t.Fatalf("%q: got %v, want %v", expr, err, theirErr)
	} else if err != nil {
		return 0
	}
	var want []Match
	for i, line := range slices.Collect(strings.Lines(text)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if re.MatchString(line) {
			want = append(want, Match{Line: i + 1, Text: clipLine([]byte(string([]rune(line))))})
		}
	}
	if got := p.findLines(nil, []byte(text), 1); !slices.Equal(got, want) {
		t.Fatalf("%q in %.300q: got %.300s, want %.300s", expr, text, fmt.Sprint(got), fmt.Sprint(want))
	}
	return len(want)
}

func TestFindsWhatRegexpFinds(t *testing.T) {
	random, found := picker{rand.New(rand.NewPCG(1, 1))}, 0
	rounds := 20_000
	if testing.Short() {
		rounds = 500
	}
	for range rounds {
		expr := random.pick(4, "a", "b", "ab", "k", "S", "é", " ", "(ab)", "(a|bb)", "[^a]", "*", "+", "?", "|", "^", "$", ".",
			"(?i)", "(?i)", "(?m)", "(?s)",
			"{2}", "{0,2}", `\A`, `\z`, `\s`, `\n`, `\r`, `\b`, `\B`, `\w`, `\pL`, `\x{fffd}`, "")
		text := random.pick(40, "a", "b", "A", "B", "K", "\u212a", "s", "\u017f", "é", "É", " ", "\xff", "\xc3", "\n", "\n", "\r\n")
		found += agreesWithRegexp(t, expr, text)
	}
	if found < rounds/2 {
		t.Errorf("only %d lines matched", found)
	}
}

func TestHugeExpressionIsRefused(t *testing.T) {
	if _, err := compile(`\pL{1000}`); !errors.Is(err, errTooLarge) {
		t.Error(err)
	}
	if found := agreesWithRegexp(t, "^.{1000}$", strings.Repeat("é", 1000)); found != 1 {
		t.Errorf("%d lines matched", found)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?i)\bkiss(es|ed)? é{2,}$|^[^a-z]+\d`, "KIſSED ÉÉ\r\n__7\n\xff")
	f.Fuzz(func(t *testing.T, expr, text string) { agreesWithRegexp(t, expr, text) })
}
