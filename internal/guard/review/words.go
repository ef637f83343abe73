package review

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/plain"
)

// edge marks the start and the end of a text, so that a passage can be matched only there.
const edge = "\x00"

// text is a file's content, with counts of its lines and words that are made when first needed.
type text struct {
	content        string
	lines          []string
	withEdges      string
	byLine, byWord tally
}

// newText leaves out what an editor may change unasked: the byte order mark and the line endings.
func newText(content string) *text {
	content = strings.ReplaceAll(plain.TrimBOM(content), "\r\n", "\n")
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	return &text{content: content, lines: merge.Lines(content)}
}

// bounded returns the content between two edges.
func (t *text) bounded() string {
	if t.withEdges == "" {
		t.withEdges = edge + t.content + edge
	}
	return t.withEdges
}

// count returns how often the text has a line, however indented.
func (t *text) count(line string) int {
	if t.byLine == nil {
		t.byLine = make(tally, len(t.lines))
		for _, line := range t.lines {
			t.byLine[strings.TrimSpace(line)]++
		}
	}
	return t.byLine[strings.TrimSpace(line)]
}

func (t *text) wordCounts() tally {
	if t.byWord == nil {
		t.byWord = difference(tokens(t.lines), nil)
	}
	return t.byWord
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }

// HasWord reports whether text is more than space and punctuation.
func HasWord(text string) bool { return strings.ContainsFunc(text, inWord) }

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

// Words returns the runs of letters and digits in a text: what a formatter leaves alone.
func Words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !inWord(r) })
}

// tokens returns the words and punctuation marks of some lines.
func tokens(lines []string) (all []string) {
	for _, line := range lines {
		for line = strings.TrimSpace(line); line != ""; {
			size := strings.IndexFunc(line, func(r rune) bool { return !inWord(r) })
			if size < 0 {
				size = len(line)
			} else if size == 0 {
				_, size = utf8.DecodeRuneInString(line)
			}
			all = append(all, line[:size])
			line = strings.TrimLeftFunc(line[size:], unicode.IsSpace)
		}
	}
	return all
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func squeeze(lines []string) []string {
	squeezed := make([]string, len(lines))
	for i, line := range lines {
		squeezed[i] = withoutSpace(line)
	}
	return squeezed
}

// SameButForLayout reports whether two texts differ in white space alone.
func SameButForLayout(a, b string) bool { return withoutSpace(a) == withoutSpace(b) }

// Related reports whether two texts are versions of one file: half the lines of the shorter are in the other.
func Related(a, b string) bool {
	shorter, longer := newText(a), newText(b)
	if len(shorter.lines) > len(longer.lines) {
		shorter, longer = longer, shorter
	}
	shared := 0
	for _, line := range shorter.lines {
		if HasWord(line) && longer.count(line) > 0 {
			shared++
		}
	}
	return shared > 0 && 2*shared >= countWorded(shorter.lines, nil)
}

// tally counts lines or words. In a difference, those that have gone count below zero.
type tally map[string]int

// difference counts what now has more of than before, and below zero what it has less of.
func difference(now, before []string) tally {
	t := tally{}
	for _, item := range now {
		t[item]++
	}
	for _, item := range before {
		t[item]--
	}
	return t
}

func (t tally) gained() tally { return t.side(1) }
func (t tally) lost() tally   { return t.side(-1) }

func (t tally) side(sign int) tally {
	side := tally{}
	for item, n := range t {
		if n*sign > 0 {
			side[item] = n * sign
		}
	}
	return side
}

func (t tally) filter(keep func(string) bool) tally {
	kept := tally{}
	for item, n := range t {
		if keep(item) {
			kept[item] = n
		}
	}
	return kept
}

// within returns what t has in common with other.
func (t tally) within(other tally) tally {
	common := tally{}
	for item, n := range t {
		if other[item] > 0 {
			common[item] = min(n, other[item])
		}
	}
	return common
}

// cancels reports whether the difference t undoes all of another.
func (t tally) cancels(other tally) bool {
	for item, n := range other {
		if n > 0 && t[item] > -n || n < 0 && t[item] < -n {
			return false
		}
	}
	return true
}

func (t tally) size() (total int) {
	for _, n := range t {
		total += n
	}
	return total
}

// weight counts bytes, since a long name says more than a comma.
func (t tally) weight() (total int) {
	for item, n := range t {
		total += n * len(item)
	}
	return total
}
