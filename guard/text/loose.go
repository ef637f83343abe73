package text

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// This file finds an edit's old text where it differs from the file only in spaces and tabs.

const blanks = " \t"

func isBlank(r rune) bool { return r == ' ' || r == '\t' }

// squeezed returns the lines with no blanks at their ends, and one space for each run of blanks inside.
func squeezed(lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = strings.Join(strings.FieldsFunc(line, isBlank), " ")
	}
	return out
}

// place is where a loose match starts: a line, counting from 0, and a column of that line when squeezed.
type place struct{ line, column int }

// looseMatches finds old among lines, both without their line endings. A blank at either end of old must match the edge
// of a line, so that "int " does not match "integer".
func looseMatches(lines, old []string) (places []place) {
	content, wanted := strings.Join(squeezed(lines), "\n"), strings.Join(squeezed(old), "\n")
	if strings.TrimSpace(wanted) == "" {
		return nil
	}
	last := old[len(old)-1]
	fromEdge := indentOf(old[0]) != "" && wanted[0] != '\n'
	toEdge := strings.TrimRight(last, blanks) != last && !strings.HasSuffix(wanted, "\n")
	line, lineStart := 0, 0
	for from := 0; len(places) <= maxShownMatches; {
		found := strings.Index(content[from:], wanted)
		if found < 0 {
			break
		}
		at := from + found
		if passed := content[max(from-1, 0):at]; strings.Contains(passed, "\n") {
			line += strings.Count(passed, "\n")
			lineStart = at - len(passed) + strings.LastIndexByte(passed, '\n') + 1
		}
		end := at + len(wanted)
		atLineEnd := end == len(content) || content[end] == '\n'
		if (!fromEdge || at == lineStart) && (!toEdge || atLineEnd) {
			places = append(places, place{line, at - lineStart})
		}
		from = at + 1
	}
	return places
}

// rawColumn turns a column of a squeezed line into one of the line itself.
func rawColumn(line string, column int) int {
	at := len(indentOf(line))
	for ; column > 0; column-- {
		at += max(1, len(indentOf(line[at:])))
	}
	return at
}

// fitted returns the exact edit that a loose match stands for. It fails if the match does not show how to indent the
// new text.
func fitted(lines, old, replacement []string, at place) (_ Edit, ok bool) {
	matched := lines[at.line : at.line+len(old)]
	whole := strings.Join(matched, "\n")
	// own becomes the part of those lines that old covers. head and tail are what stays before and after it.
	own := slices.Clone(matched)
	var head, tail string
	last := len(old) - 1
	end := len(squeezed(old[last:])[0])
	if last == 0 {
		end += at.column
	}
	if old[last] == "" {
		own[last], tail = "", own[last]
	} else if cut := rawColumn(own[last], end); strings.Trim(own[last][cut:], blanks) != "" {
		own[last], tail = own[last][:cut], own[last][cut:]
	}
	// A first line with no indentation is taken to start at its first word, and so says nothing of the indentation.
	skip := 0
	if indentOf(old[0]) == "" || strings.Trim(old[0], blanks) == "" {
		cut := rawColumn(own[0], at.column)
		head, own[0] = own[0][:cut], own[0][cut:]
		skip = 1
	}
	indent, ok := learnIndentation(old[skip:], own[skip:], replacement[skip:], lines)
	if !ok {
		return Edit{}, false
	}
	// If old has blanks at a line's end that the file lacks, those in the new text are taken for a mistake too.
	trimEnds := false
	for i := range old {
		trimEnds = trimEnds || endsBlank(old[i]) && !endsBlank(own[i])
	}
	var out []string
	done := 0
	for _, h := range merge.Diff(old, replacement) {
		out = append(out, own[done:h.OldStart]...)
		done = h.OldEnd
		for i := h.NewStart; i < h.NewEnd; i++ {
			line := replacement[i]
			if i >= skip {
				line, ok = indent.apply(line)
				if !ok {
					return Edit{}, false
				}
			}
			if trimEnds && (tail == "" || i < len(replacement)-1) {
				line = strings.TrimRight(line, blanks)
			}
			out = append(out, line)
		}
	}
	edit := Edit{Old: whole, New: head + strings.Join(append(out, own[done:]...), "\n") + tail}
	return edit, edit.New != edit.Old
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, blanks))] }

func endsBlank(line string) bool { return strings.TrimRight(line, blanks) != line }

// indentation turns the edit's indentation into the file's.
type indentation struct {
	known              map[string]string // nil if the two agree
	editStep, fileStep string            // one level
}

// learnIndentation works out how the indentation of old maps to that of own, the same lines in the file. It fails if
// the two nest the lines differently: in Python, that is different code.
func learnIndentation(old, own, replacement, file []string) (_ indentation, ok bool) {
	known := map[string]string{}
	agree := true
	for i, line := range old {
		if strings.Trim(line, blanks) == "" {
			continue
		}
		from, to := indentOf(line), indentOf(own[i])
		if earlier, seen := known[from]; seen && earlier != to {
			return indentation{}, false
		}
		known[from] = to
		agree = agree && from == to
	}
	if agree {
		return indentation{}, true
	}
	depths := slices.SortedFunc(maps.Keys(known), func(a, b string) int { return len(a) - len(b) })
	for i := 1; i < len(depths); i++ {
		if len(known[depths[i]]) <= len(known[depths[i-1]]) {
			return indentation{}, false
		}
	}
	return indentation{known, cmp.Or(stepOf(old), stepOf(replacement)), cmp.Or(stepOf(own), stepOf(file))}, true
}

// stepOf returns the commonest difference in indentation between one line and the next.
func stepOf(lines []string) (step string) {
	counts := map[string]int{}
	previous, begun := "", false
	for _, line := range lines {
		if strings.Trim(line, blanks) == "" {
			continue
		}
		indent := indentOf(line)
		for _, pair := range [][2]string{{indent, previous}, {previous, indent}} {
			if more, nested := strings.CutPrefix(pair[0], pair[1]); begun && nested && more != "" {
				counts[more]++
				if cmp.Or(counts[more]-counts[step], len(step)-len(more)) > 0 {
					step = more
				}
			}
		}
		previous, begun = indent, true
	}
	return step
}

// apply indents a line by its distance from the nearest depth that the old text has.
func (in indentation) apply(line string) (_ string, ok bool) {
	indent := indentOf(line)
	if in.known == nil {
		return line, true
	}
	if indent == line {
		return "", true
	}
	var above, below []string
	for depth := range in.known {
		if strings.HasPrefix(indent, depth) {
			above = append(above, depth)
		} else if strings.HasPrefix(depth, indent) {
			below = append(below, depth)
		}
	}
	var own string
	switch {
	case above != nil:
		base := slices.Max(above)
		own, ok = in.known[base]+in.converted(indent[len(base):]), true
	case below != nil:
		base := slices.Min(below)
		own, ok = strings.CutSuffix(in.known[base], in.converted(base[len(indent):]))
	}
	return own + line[len(indent):], ok
}

func (in indentation) converted(levels string) string {
	if in.editStep == "" || in.fileStep == "" {
		return levels
	}
	return strings.ReplaceAll(levels, in.editStep, in.fileStep)
}
