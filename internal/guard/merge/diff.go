// Package merge compares texts line by line (Diff), and merges two edits of one text as git does (Merge). A line
// includes its ending, so every byte that a merge does not change is kept.
package merge

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	// exactEdits is the number of changed lines up to which lcs finds a shortest diff.
	exactEdits = 90
	// maxLines bounds the memory that comparing takes. Each line costs far more than its own bytes.
	maxLines = 500_000
)

// Hunk says that old[OldStart:OldEnd] became new[NewStart:NewEnd].
type Hunk struct{ OldStart, OldEnd, NewStart, NewEnd int }

// Lines splits text after each newline.
func Lines(text string) []string {
	lines := strings.SplitAfter(text, "\n")
	if lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

// IsText reports whether content can be compared by lines: it does not look binary, and has not too many.
func IsText[T string | []byte](content T) bool {
	return !strings.Contains(string(content[:min(len(content), 8192)]), "\x00") &&
		(len(content) <= maxLines || strings.Count(string(content), "\n") <= maxLines)
}

// Diff returns the hunks that turn before into after, in order.
func Diff(before, after []string) []Hunk {
	return slideDown(diffRange(nil, before, after, Hunk{0, len(before), 0, len(after)}), before, after)
}

// diffRange appends the hunks within the range r of the two texts.
func diffRange(hunks []Hunk, before, after []string, r Hunk) []Hunk {
	for r.OldStart < r.OldEnd && r.NewStart < r.NewEnd && before[r.OldStart] == after[r.NewStart] {
		r.OldStart, r.NewStart = r.OldStart+1, r.NewStart+1
	}
	for r.OldStart < r.OldEnd && r.NewStart < r.NewEnd && before[r.OldEnd-1] == after[r.NewEnd-1] {
		r.OldEnd, r.NewEnd = r.OldEnd-1, r.NewEnd-1
	}
	if r.OldStart == r.OldEnd && r.NewStart == r.NewEnd {
		return hunks
	}
	if r.OldStart == r.OldEnd || r.NewStart == r.NewEnd {
		return append(hunks, r)
	}
	diffs := lcs.DiffLines(before[r.OldStart:r.OldEnd], after[r.NewStart:r.NewEnd])
	edits := 0
	for _, d := range diffs {
		edits += d.End - d.Start + d.ReplEnd - d.ReplStart
	}
	// lcs gives up on long diffs, so those are split at lines that occur once on each side.
	if edits > exactEdits {
		if anchors := uniqueMatches(before, after, r); len(anchors) > 0 {
			for _, anchor := range anchors {
				hunks = diffRange(hunks, before, after, Hunk{r.OldStart, anchor.old, r.NewStart, anchor.new})
				r.OldStart, r.NewStart = anchor.old+1, anchor.new+1
			}
			return diffRange(hunks, before, after, r)
		}
	}
	for _, d := range diffs {
		hunks = append(hunks, Hunk{
			OldStart: r.OldStart + d.Start, OldEnd: r.OldStart + d.End,
			NewStart: r.NewStart + d.ReplStart, NewEnd: r.NewStart + d.ReplEnd,
		})
	}
	return hunks
}

type match struct{ old, new int }

// uniqueMatches returns the longest in-order run of lines that are unique on both sides of r.
func uniqueMatches(before, after []string, r Hunk) []match {
	const repeated = -1
	index := func(lines []string, start, end int) map[string]int {
		at := make(map[string]int, end-start)
		for i := start; i < end; i++ {
			if _, seen := at[lines[i]]; seen {
				at[lines[i]] = repeated
			} else {
				at[lines[i]] = i
			}
		}
		return at
	}
	inOld, inNew := index(before, r.OldStart, r.OldEnd), index(after, r.NewStart, r.NewEnd)
	type run struct {
		match
		previous *run
	}
	var ends []*run // ends[n] is the run of n+1 matches that ends earliest
	for i := r.OldStart; i < r.OldEnd; i++ {
		j, found := inNew[before[i]]
		if !found || j == repeated || inOld[before[i]] == repeated {
			continue
		}
		n := sort.Search(len(ends), func(n int) bool { return ends[n].new > j })
		next := &run{match: match{i, j}}
		if n > 0 {
			next.previous = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = next
	}
	if len(ends) == 0 {
		return nil
	}
	var matches []match
	for last := ends[len(ends)-1]; last != nil; last = last.previous {
		matches = append(matches, last.match)
	}
	slices.Reverse(matches)
	return matches
}

// slideDown moves each insertion and deletion as far down as repeated lines
// allow, as git does, so that equal changes are found at equal places.
func slideDown(hunks []Hunk, before, after []string) []Hunk {
	var slid []Hunk
	for i, h := range hunks {
		if last := len(slid) - 1; last >= 0 && slid[last].OldEnd == h.OldStart {
			h.OldStart, h.NewStart = slid[last].OldStart, slid[last].NewStart
			slid = slid[:last]
		}
		limit := len(before)
		if i+1 < len(hunks) {
			limit = hunks[i+1].OldStart
		}
		for h.OldEnd < limit &&
			(h.OldStart == h.OldEnd && after[h.NewStart] == after[h.NewEnd] ||
				h.NewStart == h.NewEnd && before[h.OldStart] == before[h.OldEnd]) {
			h = Hunk{h.OldStart + 1, h.OldEnd + 1, h.NewStart + 1, h.NewEnd + 1}
		}
		slid = append(slid, h)
	}
	return slid
}

// Unified returns a unified diff, which is empty if the texts are equal.
func Unified(oldLabel, newLabel, before, after string) string {
	if before == after {
		return ""
	}
	if !IsText(before) || !IsText(after) {
		return "Binary files " + oldLabel + " and " + newLabel + " differ\n"
	}
	oldLines, newLines := Lines(before), Lines(after)
	offsets := make([]int, len(oldLines)+1)
	for i, line := range oldLines {
		offsets[i+1] = offsets[i] + len(line)
	}
	var edits []udiff.Edit
	for _, h := range Diff(oldLines, newLines) {
		replacement := strings.Join(newLines[h.NewStart:h.NewEnd], "")
		edits = append(edits, udiff.Edit{Start: offsets[h.OldStart], End: offsets[h.OldEnd], New: replacement})
	}
	text, _ := udiff.ToUnified(oldLabel, newLabel, before, edits, udiff.DefaultContextLines) // hunks never overlap
	return text
}
