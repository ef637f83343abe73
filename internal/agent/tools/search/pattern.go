package search

import (
	"bytes"
	"regexp/syntax"
	"strings"
)

// pattern is a regular expression for lines. Only those that a probe hits, if there are probes, need the automaton.
type pattern struct {
	prog   *syntax.Prog
	probes []probe
}

func compile(expr string) (*pattern, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(tree.Simplify())
	return &pattern{prog, required(tree)}, err
}

// finder is one goroutine's means of searching for a pattern.
type finder struct {
	*automaton
	probes []probe
	hits   []int // where each probe next hits, as far as is known
	block  []byte
}

func (p *pattern) newFinder() *finder {
	return &finder{newAutomaton(p.prog), p.probes, make([]int, len(p.probes)), make([]byte, blockBytes)}
}

// findLines appends the matching lines of text, whose first line has the given number.
func (f *finder) findLines(matches []Match, text []byte, number int) []Match {
	for i := range f.hits {
		f.hits[i] = -1
	}
	counted := 0 // number is that of the line that starts here
	for start := f.candidate(text, 0); start < len(text); {
		line, rest, _ := bytes.Cut(text[start:], []byte("\n"))
		line = bytes.TrimSuffix(line, []byte("\r"))
		if f.matches(line) {
			number, counted = number+bytes.Count(text[counted:start], []byte("\n")), start
			matches = append(matches, Match{Line: number, Text: shown(line)})
		}
		start = f.candidate(text, len(text)-len(rest))
	}
	return matches
}

// candidate returns the start of the next line that may match, or the length of text.
func (f *finder) candidate(text []byte, from int) int {
	if f.probes == nil {
		return from
	}
	first := len(text)
	for i := range f.probes {
		if f.hits[i] < from {
			f.hits[i] = from + f.probes[i].index(text[from:])
		}
		first = min(first, f.hits[i])
	}
	if first == len(text) {
		return first
	}
	return from + bytes.LastIndexByte(text[from:first], '\n') + 1
}

func shown(line []byte) string {
	text := strings.ToValidUTF8(string(line[:min(len(line), maxLineBytes)]), "\ufffd")
	if len(line) > maxLineBytes {
		text += " [line cut]"
	}
	return text
}
