package search

import (
	"bytes"
	"errors"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wasilibs/go-re2"
)

// pattern finds the lines that match a regular expression. It is safe for concurrent use.
//
// It uses RE2, since package regexp has no DFA, and takes many times as long over a pattern such as [A-Z]{4}[0-9]{3}.
// A call of RE2 costs more than the search of one line does, so RE2 is given many lines at once.
type pattern struct {
	// toLineEnd matches from the first match in a line to the end of that line, so at most once in each.
	toLineEnd *re2.Regexp
	// Every match contains one of these literals. There are none for an expression such as \d+.
	literals []literal
}

func compile(expr string) (*pattern, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if size(tree.Simplify()) > maxSize {
		return nil, errTooLarge
	}
	keepWithinLine(tree)
	toLineEnd, err := re2.Compile("(?:" + tree.String() + ").*")
	if err != nil {
		return nil, err
	}
	p := &pattern{toLineEnd: toLineEnd}
	if literals := required(tree); selectivity(literals) >= minSelectivity {
		p.literals = literals
	}
	return p, nil
}

// maxSize refuses an expression such as \pL{1000}. RE2 would have no room for its DFA, and would say so on the user's
// terminal once for each file.
const maxSize = 100_000

var errTooLarge = errors.New("the expression is too large")

// size counts the characters and the ends of ranges in an expression.
func size(re *syntax.Regexp) int {
	total := 1 + len(re.Rune)
	for _, sub := range re.Sub {
		total += size(sub)
	}
	return total
}

// keepWithinLine rewrites an expression so that in a text of many lines it matches what it would match in each line
// alone: ^ and $ hold at the ends of every line, and nothing matches a newline, not even \s or [^a].
func keepWithinLine(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpBeginText:
		re.Op = syntax.OpBeginLine
	case syntax.OpEndText:
		re.Op = syntax.OpEndLine
	case syntax.OpAnyChar:
		re.Op = syntax.OpAnyCharNotNL
	case syntax.OpLiteral:
		if slices.Contains(re.Rune, '\n') {
			re.Op = syntax.OpNoMatch
		}
	case syntax.OpCharClass:
		var ranges []rune
		for pair := range slices.Chunk(re.Rune, 2) {
			low, high := pair[0], pair[1]
			if low < '\n' {
				ranges = append(ranges, low, min(high, '\n'-1))
			}
			if high > '\n' {
				ranges = append(ranges, max(low, '\n'+1), high)
			}
		}
		re.Rune = ranges
	}
	for _, sub := range re.Sub {
		keepWithinLine(sub)
	}
}

// findLines appends the matching lines of text, whose first line has the given number.
func (p *pattern) findLines(matches []Match, text []byte, number int) []Match {
	if p.literals != nil {
		text = blankLinesWithout(p.literals, text)
	}
	if len(text) == 0 {
		return matches
	}
	text = normalize(text)
	counted := 0 // where the line with that number starts
	for _, found := range p.toLineEnd.FindAllIndex(text, -1) {
		if found[0] < len(text) && !utf8.RuneStart(text[found[0]]) {
			continue // RE2's \B also holds between the bytes of one character
		}
		start := bytes.LastIndexByte(text[:found[0]], '\n') + 1
		number += bytes.Count(text[counted:start], []byte("\n"))
		counted = start
		matches = append(matches, Match{Line: number, Text: clipLine(text[start:found[1]])})
	}
	return matches
}

// normalize leaves LF between the lines and nothing after the last, since RE2's $ does not match before CRLF.
// It also replaces what is not UTF-8, such as the é of a Latin-1 file, which RE2's . would not match.
func normalize(text []byte) []byte {
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	if !utf8.Valid(text) {
		text = []byte(string(bytes.Runes(text)))
	}
	return text
}

// clipLine returns a line as the model is shown it.
func clipLine(line []byte) string {
	text := strings.ToValidUTF8(string(line[:min(len(line), maxLineBytes)]), "\ufffd")
	if len(line) > maxLineBytes {
		text += " [line cut]"
	}
	return text
}
