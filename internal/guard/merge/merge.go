package merge

import (
	"iter"
	"slices"
	"strings"
)

// Options adjusts Merge.
type Options struct {
	// Adjacent accepts changes that touch without sharing a line, which git
	// calls a conflict.
	Adjacent bool
	// OursLabel and TheirsLabel follow the conflict markers.
	OursLabel, TheirsLabel string
}

// Merge applies to base both the changes that made ours and those that made
// theirs. Where they conflict, the result has git's markers and clean is false.
// Binary content merges only if one side left it alone.
func Merge(base, ours, theirs string, options Options) (result string, clean bool) {
	switch {
	case theirs == base || theirs == ours:
		return ours, true
	case ours == base:
		return theirs, true
	case !IsText(base) || !IsText(ours) || !IsText(theirs):
		return ours, false
	}
	lines := Lines(base)
	out := output{options: options, clean: true}
	done := 0
	for r := range Regions(lines, Lines(ours), Lines(theirs), options.Adjacent) {
		out.add(lines[done:r.Start])
		switch {
		case len(r.TheirHunks) == 0 || slices.Equal(r.Ours, r.Theirs):
			out.add(r.Ours)
		case len(r.OurHunks) == 0:
			out.add(r.Theirs)
		default:
			out.conflict(r.Ours, r.Theirs)
		}
		done = r.End
	}
	out.add(lines[done:])
	return out.text.String(), out.clean
}

// Region is a span of a base that one or both of its copies have changed.
type Region struct {
	Start, End int
	// Ours and Theirs are what each copy has in its place.
	Ours, Theirs []string
	// The hunks lead from the base to each copy.
	OurHunks, TheirHunks []Hunk
}

// Regions lines up the changes that made two copies of base. Changes that touch
// without sharing a line are in one region, unless adjacent is set.
func Regions(base, ours, theirs []string, adjacent bool) iter.Seq[Region] {
	return func(yield func(Region) bool) {
		left, right := &side{lines: ours, hunks: Diff(base, ours)}, &side{lines: theirs, hunks: Diff(base, theirs)}
		for len(left.hunks)+len(right.hunks) > 0 {
			start, end, fromLeft, fromRight := nextRegion(left, right, adjacent)
			r := Region{Start: start, End: end, OurHunks: left.hunks[:fromLeft], TheirHunks: right.hunks[:fromRight]}
			r.Ours, r.Theirs = left.take(fromLeft, start, end), right.take(fromRight, start, end)
			if !yield(r) {
				return
			}
		}
	}
}

// side is one changed copy of the base, consumed from the top.
type side struct {
	lines []string
	hunks []Hunk
	shift int // below the hunks taken so far, a line's number here minus its number in the base
}

// take consumes n hunks, and returns what the side has for base[start:end].
func (s *side) take(n, start, end int) []string {
	start += s.shift
	if n > 0 {
		s.shift = s.hunks[n-1].NewEnd - s.hunks[n-1].OldEnd
		s.hunks = s.hunks[n:]
	}
	return s.lines[start : end+s.shift]
}

// nextRegion returns the first span of the base that either side changed, grown
// over all hunks that collide in it, and how many hunks of each side it has.
func nextRegion(left, right *side, adjacent bool) (start, end, fromLeft, fromRight int) {
	if len(right.hunks) == 0 || len(left.hunks) > 0 && startsFirst(left.hunks[0], right.hunks[0]) {
		start, end = left.hunks[0].OldStart, left.hunks[0].OldEnd
		fromLeft = 1
	} else {
		start, end = right.hunks[0].OldStart, right.hunks[0].OldEnd
		fromRight = 1
	}
	collides := func(h Hunk) bool {
		twoInsertions := start == end && h.OldEnd == end
		return h.OldStart < end || h.OldStart == end && (!adjacent || twoInsertions)
	}
	for {
		switch {
		case fromLeft < len(left.hunks) && collides(left.hunks[fromLeft]):
			end = max(end, left.hunks[fromLeft].OldEnd)
			fromLeft++
		case fromRight < len(right.hunks) && collides(right.hunks[fromRight]):
			end = max(end, right.hunks[fromRight].OldEnd)
			fromRight++
		default:
			return start, end, fromLeft, fromRight
		}
	}
}

func startsFirst(a, b Hunk) bool {
	return a.OldStart < b.OldStart || a.OldStart == b.OldStart && a.OldEnd <= b.OldEnd
}

type output struct {
	options Options
	text    strings.Builder
	clean   bool
}

func (o *output) add(lines []string) {
	for _, line := range lines {
		if o.unterminated() {
			o.clean = false // one side dropped the last newline, and the other wrote below it
			o.text.WriteString("\n")
		}
		o.text.WriteString(line)
	}
}

func (o *output) unterminated() bool {
	return o.text.Len() > 0 && !strings.HasSuffix(o.text.String(), "\n")
}

// conflict adds both sides between markers. Lines that both start or end with go outside the markers.
func (o *output) conflict(ours, theirs []string) {
	o.clean = false
	ending := "\n"
	if all := slices.Concat(ours, theirs); strings.HasSuffix(all[0], "\r\n") {
		ending = "\r\n"
	}
	head, tail := 0, 0
	for head < min(len(ours), len(theirs)) && ours[head] == theirs[head] {
		head++
	}
	for head+tail < min(len(ours), len(theirs)) && ours[len(ours)-1-tail] == theirs[len(theirs)-1-tail] {
		tail++
	}
	o.add(ours[:head])
	o.add([]string{strings.TrimSpace("<<<<<<< "+o.options.OursLabel) + ending})
	o.add(ours[head : len(ours)-tail])
	o.add([]string{"=======" + ending})
	o.add(theirs[head : len(theirs)-tail])
	o.add([]string{strings.TrimSpace(">>>>>>> "+o.options.TheirsLabel) + ending})
	o.add(ours[len(ours)-tail:])
}
