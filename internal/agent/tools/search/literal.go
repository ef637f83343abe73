package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file spares RE2 the lines that cannot match. Every match of `func \w+Reader\(` contains "Reader(", few lines
// do, and looking for that is several times as fast as running RE2.

const (
	// maxLiterals is about where a pass over the text for each literal costs as much as one pass of RE2.
	maxLiterals = 12
	// minSelectivity leaves out literals that most lines contain, such as a space, since they would spare RE2 nothing.
	minSelectivity = 30
)

// blankLinesWithout returns a copy of text in which the lines that contain none of the literals are empty, so that the
// others keep their numbers. It ends with the last line that contains one.
func blankLinesWithout(literals []literal, text []byte) (kept []byte) {
	next := slices.Repeat([]int{-1}, len(literals)) // where each literal next occurs
	for from := 0; ; {
		for i := range literals {
			if next[i] < from {
				next[i] = from + literals[i].index(text[from:])
			}
		}
		first := slices.Min(next)
		if first == len(text) {
			return kept
		}
		for range bytes.Count(text[from:first], []byte("\n")) {
			kept = append(kept, '\n')
		}
		start := bytes.LastIndexByte(text[:first], '\n') + 1
		_, rest, _ := bytes.Cut(text[first:], []byte("\n"))
		from = len(text) - len(rest)
		kept = append(kept, text[start:from]...)
	}
}

// literal is a text to look for. The search goes from one occurrence of its rarest byte to the next, since
// bytes.IndexByte examines many bytes with each instruction.
type literal struct {
	text   []byte
	fold   bool // letters match in either case
	rare   byte
	offset int // of rare in text
}

// index returns where the literal first is in text, or the length of text.
func (l *literal) index(text []byte) int {
	for at := 0; at+len(l.text) <= len(text); at++ {
		skipped := bytes.IndexByte(text[at+l.offset:], l.rare)
		at += skipped
		if skipped < 0 || at+len(l.text) > len(text) {
			break
		}
		found := text[at : at+len(l.text)]
		if bytes.Equal(found, l.text) || l.fold && bytes.EqualFold(found, l.text) {
			return at
		}
	}
	return len(text)
}

// commonBytes are roughly in the order of their share of source code and prose. Any other byte counts as rare.
const commonBytes = " e\tt\nrnaiso0,lcdu.p/()fm_\"gh1=xbv2:yAS{}-TERCwIk*ONPLDMF"

func rarity(b byte) int {
	if i := strings.IndexByte(commonBytes, b); i >= 0 {
		return i
	}
	return len(commonBytes)
}

// required returns literals of which every match contains at least one, or nil if it finds none.
func required(re *syntax.Regexp) (literals []literal) {
	switch re.Op {
	case syntax.OpLiteral:
		return literalsFor(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpRepeat:
		if re.Min > 0 {
			return required(re.Sub[0])
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if other := required(sub); selectivity(other) > selectivity(literals) {
				literals = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := required(sub)
			literals = append(literals, more...)
			if more == nil || len(literals) > maxLiterals {
				return nil
			}
		}
	}
	return literals
}

// selectivity guesses how seldom any of the literals occurs. Long ones with a rare byte score high, and the set
// scores as its worst member does.
func selectivity(literals []literal) (least int) {
	for i, l := range literals {
		if score := 10*min(len(l.text), 6) + rarity(l.rare); i == 0 || score < least {
			least = score
		}
	}
	return least
}

// literalsFor returns literals of which one is in any text that matches these characters.
func literalsFor(chars []rune, fold bool) []literal {
	// U+FFFD also matches any byte that is not UTF-8, and outside ASCII the cases of a letter can differ in length.
	// The longest run of other characters is used.
	unusable := func(r rune) bool {
		return r == utf8.RuneError || fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
	}
	runs := strings.FieldsFunc(string(chars), unusable)
	if len(runs) == 0 {
		return nil
	}
	l := literal{text: []byte(slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) })), fold: fold}
	if fold {
		l.text = bytes.ToLower(l.text)
	}
	for i, b := range l.text {
		if i == 0 || rarity(b) > rarity(l.rare) {
			l.offset, l.rare = i, b
		}
	}
	literals := []literal{l}
	if !fold {
		return literals
	}
	if 'a' <= l.rare && l.rare <= 'z' {
		l.rare -= 'a' - 'A'
		literals = append(literals, l)
	}
	// Two ASCII letters have a third case: the Kelvin sign, and the long s.
	for letter, third := range map[byte]string{'k': "\u212a", 's': "\u017f"} {
		if bytes.IndexByte(l.text, letter) >= 0 {
			literals = append(literals, literalsFor([]rune(third), false)...)
		}
	}
	return literals
}
