package search

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// pattern matches lines. Go's regexp is slow over long text, so it runs only on
// lines that hold a literal which every match must contain.
type pattern struct {
	re      *regexp.Regexp
	literal []byte // may be empty
}

func compile(expr string) (*pattern, error) {
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &pattern{re, []byte(required(tree))}, nil
}

// required returns the longest text that is sure to be in every match.
func required(re *syntax.Regexp) (literal string) {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any byte that is not UTF-8.
		if text := string(re.Rune); re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError) {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if text := required(sub); len(text) > len(literal) {
				literal = text
			}
		}
	}
	return literal
}

// findLines appends the matching lines of text, whose first line has the given number.
func (p *pattern) findLines(matches []Match, text []byte, number int) []Match {
	for len(text) > 0 {
		hit := bytes.Index(text, p.literal)
		if hit < 0 {
			break
		}
		start := bytes.LastIndexByte(text[:hit], '\n') + 1
		number += bytes.Count(text[:start], []byte("\n"))
		line, rest, _ := bytes.Cut(text[start:], []byte("\n"))
		if line = bytes.TrimSuffix(line, []byte("\r")); p.re.Match(line) {
			shown := strings.ToValidUTF8(string(line[:min(len(line), maxLineBytes)]), "\ufffd")
			if len(line) > maxLineBytes {
				shown += " [line cut]"
			}
			matches = append(matches, Match{Line: number, Text: shown})
		}
		text, number = rest, number+1
	}
	return matches
}
