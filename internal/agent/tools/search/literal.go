package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxProbes is about where passing over the text once for each costs as much as the automaton.
const maxProbes = 12

// probe finds a literal by way of its rarest byte, which the processor looks for many times faster.
type probe struct {
	text   []byte
	fold   bool // text is ASCII, and matches in either case
	offset int  // of rare in text
	rare   byte
}

// index returns where the literal first is in text, or the length of text.
func (p *probe) index(text []byte) int {
	for at := 0; at+len(p.text) <= len(text); at++ {
		skipped := bytes.IndexByte(text[at+p.offset:], p.rare)
		at += skipped
		if skipped < 0 || at+len(p.text) > len(text) {
			break
		}
		if found := text[at : at+len(p.text)]; bytes.Equal(found, p.text) || p.fold && bytes.EqualFold(found, p.text) {
			return at
		}
	}
	return len(text)
}

// commonBytes are roughly in the order of their share of source code and prose. Any other counts as rare.
const commonBytes = " e\tt\nrnaiso0,lcdu.p/()fm_\"gh1=xbv2:yAS{}-TERCwIk*ONPLDMF"

func rarity(b byte) int {
	if i := strings.IndexByte(commonBytes, b); i >= 0 {
		return i
	}
	return len(commonBytes)
}

// required returns probes of which every match holds at least one, or nil if it finds none.
func required(re *syntax.Regexp) (probes []probe) {
	switch re.Op {
	case syntax.OpLiteral:
		return probesFor(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpRepeat:
		if re.Min > 0 {
			return required(re.Sub[0])
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if other := required(sub); worth(other) > worth(probes) {
				probes = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := required(sub)
			probes = append(probes, more...)
			if more == nil || len(probes) > maxProbes {
				return nil
			}
		}
	}
	return probes
}

// worth guesses how seldom the probes hit, by the one that hits most.
func worth(probes []probe) (least int) {
	for i, p := range probes {
		if value := 10*min(len(p.text), 6) + rarity(p.rare); i == 0 || value < least {
			least = value
		}
	}
	return least
}

func probesFor(literal []rune, fold bool) []probe {
	// U+FFFD also matches any byte that is not UTF-8, and outside ASCII the cases differ in length.
	unusable := func(r rune) bool {
		return r == utf8.RuneError || fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
	}
	runs := strings.FieldsFunc(string(literal), unusable)
	if len(runs) == 0 {
		return nil
	}
	p := probe{text: []byte(slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) })), fold: fold}
	if fold {
		p.text = bytes.ToLower(p.text)
	}
	for i, b := range p.text {
		if i == 0 || rarity(b) > rarity(p.rare) {
			p.offset, p.rare = i, b
		}
	}
	probes := []probe{p}
	if !fold {
		return probes
	}
	if 'a' <= p.rare && p.rare <= 'z' {
		p.rare -= 'a' - 'A'
		probes = append(probes, p)
	}
	// Two ASCII letters have a third case.
	for letter, third := range map[byte]string{'k': "\u212a", 's': "\u017f"} {
		if bytes.IndexByte(p.text, letter) >= 0 {
			probes = append(probes, probesFor([]rune(third), false)...)
		}
	}
	return probes
}
