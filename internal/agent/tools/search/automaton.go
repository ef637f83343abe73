package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// automaton tells whether a line matches, at one lookup a byte. Package regexp follows every
// thread at every character; this remembers each set of threads as a state, when it first meets it.
// It is for one goroutine.
type automaton struct {
	prog   *syntax.Prog
	states []state
	known  map[string]int32  // by state.key
	next   []int32           // a row of columns for each state. A state is named by where its row starts
	beyond map[[2]rune]int32 // the same, by state and character, outside ASCII
}

// state is the instructions that wait for the next character, and the kind of the last one.
type state struct {
	threads []uint32
	last    rune
}

const (
	columns = 256
	// endColumn is for the end of the line, which holds no newline.
	endColumn = '\n'
	// maxRemembered bounds memory. Past it the automaton starts afresh, and is then no slower than regexp by much.
	maxRemembered = 4000

	unknown, matched = 0, -1 // in next; nothing leads back to the first state
	edge             = -1    // the character before and after a line
)

func newAutomaton(prog *syntax.Prog) *automaton {
	a := &automaton{prog: prog}
	a.forget()
	return a
}

func (a *automaton) forget() {
	a.states, a.next, a.known, a.beyond = nil, a.next[:0], map[string]int32{}, map[[2]rune]int32{}
	a.name(state{last: edge})
}

func (a *automaton) name(s state) int32 {
	key := binary.AppendVarint(nil, int64(s.last))
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	row, ok := a.known[string(key)]
	if !ok {
		row = int32(len(a.next))
		a.known[string(key)], a.states, a.next = row, append(a.states, s), append(a.next, make([]int32, columns)...)
	}
	return row
}

func (a *automaton) matches(line []byte) bool {
	at, next := int32(0), a.next
	for i := 0; i < len(line); i++ {
		to := next[int(at)+int(line[i])]
		if to <= unknown {
			if to == unknown {
				char, size := utf8.DecodeRune(line[i:])
				to = a.learn(at, char)
				i, next = i+size-1, a.next
			}
			if to == matched {
				return true
			}
		}
		at = to
	}
	if to := next[at+endColumn]; to != unknown {
		return to == matched
	}
	return a.learn(at, edge) == matched
}

// learn works out where a character leads, and remembers it.
func (a *automaton) learn(from int32, char rune) int32 {
	if to, ok := a.beyond[[2]rune{from, char}]; ok {
		return to
	}
	before := a.states[from/columns]
	if len(a.states) > maxRemembered || len(a.beyond) > columns*maxRemembered/4 {
		a.forget()
		from = a.name(before)
	}
	to := int32(matched)
	if after, done := a.step(before, char); !done {
		to = a.name(after)
	}
	switch {
	case char == edge:
		a.next[from+endColumn] = to
	case char < utf8.RuneSelf:
		a.next[from+char] = to
	default:
		a.beyond[[2]rune{from, char}] = to
	}
	return to
}

// step advances every thread, and a new one, over a character. It is done if one matches before that.
func (a *automaton) step(s state, char rune) (after state, done bool) {
	after.last = ' '
	if syntax.IsWordChar(char) {
		after.last = 'a'
	}
	seen := make([]bool, len(a.prog.Inst))
	for open := append(slices.Clone(s.threads), uint32(a.prog.Start)); len(open) > 0; {
		pc := open[len(open)-1]
		open = open[:len(open)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return after, true
		case syntax.InstAlt, syntax.InstAltMatch:
			open = append(open, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			open = append(open, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(s.last, char) {
				open = append(open, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(char) {
				after.threads = append(after.threads, inst.Out)
			}
		}
	}
	slices.Sort(after.threads)
	after.threads = slices.Compact(after.threads)
	return after, false
}
