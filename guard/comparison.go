package guard

import (
	"slices"
	"strings"
	"unicode"

	"github.com/dshfs/dshfs/guard/merge"
)

const (
	// printLines is how many lines of each side stand for a hunk.
	printLines = 16
	// maxSearches bounds the passes over a text that look for re-wrapped lines.
	maxSearches = 256
)

// hunkPrint is enough of a hunk to tell, later and wherever it has moved,
// whether a text still has it.
type hunkPrint struct {
	added, removed []string // without white space at the ends; blank lines left out
	removedCount   int
	above          string // the line before it, squeezed
	// cosmetic hunks change only punctuation and layout.
	cosmetic bool
}

// squeeze removes white space.
func squeeze(line string) string { return strings.Join(strings.Fields(line), "") }

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// words reduces text to what a formatter leaves alone.
func words(text string) string { return strings.Join(splitWords(text), " ") }

func printHunks(before, after string) (prints []hunkPrint) {
	oldLines, newLines := contentLines(before), contentLines(after)
	oldKeys, newKeys := squeezeAll(oldLines), squeezeAll(newLines)
	for _, h := range merge.Diff(oldKeys, newKeys) {
		removed, added := oldLines[h.OldStart:h.OldEnd], newLines[h.NewStart:h.NewEnd]
		if strings.Join(oldKeys[h.OldStart:h.OldEnd], "") == strings.Join(newKeys[h.NewStart:h.NewEnd], "") {
			continue // only re-wrapped
		}
		p := hunkPrint{
			added: sample(added), removed: sample(removed), removedCount: len(removed),
			cosmetic: words(strings.Join(added, " ")) == words(strings.Join(removed, " ")),
		}
		if h.OldStart > 0 {
			p.above = oldKeys[h.OldStart-1]
		}
		prints = append(prints, p)
	}
	return prints
}

func contentLines(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func squeezeAll(lines []string) []string {
	keys := make([]string, len(lines))
	for i, line := range lines {
		keys[i] = squeeze(line)
	}
	return keys
}

// sample picks lines from all over a hunk, and lone brackets only if there is nothing else.
func sample(lines []string) (picked []string) {
	if worded := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return words(line) == "" }); len(worded) > 0 {
		lines = worded
	}
	for i := range min(len(lines), printLines) {
		picked = append(picked, strings.Clone(lines[i*len(lines)/min(len(lines), printLines)]))
	}
	return picked
}

// comparison relates a file's content to the content that is to replace it.
type comparison struct {
	old, new           string
	oldKeys, newKeys   []string
	inOld, inNew       map[string]int
	oldWords, newWords string // set at the first search
	searches           int
}

func compare(before, after string) *comparison {
	c := &comparison{old: before, new: after, oldKeys: squeezeAll(contentLines(before)), newKeys: squeezeAll(contentLines(after))}
	c.inOld, c.inNew = count(c.oldKeys), count(c.newKeys)
	return c
}

func count(keys []string) map[string]int {
	counts := make(map[string]int, len(keys))
	for _, key := range keys {
		counts[key]++
	}
	return counts
}

func (c *comparison) losesLines() bool {
	return slices.ContainsFunc(c.oldKeys, func(key string) bool { return c.inNew[key] < c.inOld[key] })
}

// vanishes reports whether a line is gone, and not just moved, re-wrapped or extended.
func (c *comparison) vanishes(line string) bool {
	if key := squeeze(line); c.inNew[key] >= c.inOld[key] {
		return false
	}
	phrase := words(line)
	if c.searches++; phrase == "" || c.searches > maxSearches {
		return true
	}
	if c.oldWords == "" {
		c.oldWords, c.newWords = spaced(c.old), spaced(c.new)
	}
	return strings.Count(c.newWords, spaced(phrase)) < strings.Count(c.oldWords, spaced(phrase))
}

// spaced gives each word its own spaces, so that matches cannot overlap or start mid-word.
func spaced(text string) string { return " " + strings.Join(splitWords(text), "  ") + " " }

type hunkFate uint8

const (
	hunkMoot      hunkFate = iota // later changes have replaced it anyway
	hunkKept                      // the new content has it
	hunkRewritten                 // the new content has something third in its place
	hunkUndone                    // the new content is as if it had never been made
)

func (c *comparison) fate(h hunkPrint) hunkFate {
	back := 0
	for _, line := range h.removed {
		if key := squeeze(line); c.inNew[key] > c.inOld[key] {
			back++
		}
	}
	oldIsBack := 2*back > len(h.removed)
	if len(h.added) == 0 {
		if oldIsBack && c.follows(h.above, h.removed) {
			return hunkUndone
		}
		return hunkKept
	}
	present := slices.DeleteFunc(slices.Clone(h.added), func(line string) bool { return c.inOld[squeeze(line)] == 0 })
	if len(present) == 0 {
		return hunkMoot
	}
	lost, leadLost := 0, false
	for i, line := range present {
		key := squeeze(line)
		if oldIsBack && c.inNew[key] < c.inOld[key] || c.vanishes(line) {
			lost, leadLost = lost+1, leadLost || i == 0
		}
	}
	switch {
	// Two new functions often share their last lines, but not their first.
	case 2*lost < len(present) || 2*lost == len(present) && !leadLost:
		return hunkKept
	case oldIsBack || lost > h.removedCount:
		return hunkUndone
	}
	return hunkRewritten
}

// follows reports whether the new content has one of lines shortly below the
// line above, so that a common line added elsewhere is not taken for a deleted one.
func (c *comparison) follows(above string, lines []string) bool {
	const reach = 4
	keys := squeezeAll(lines)
	near := func(from int) bool {
		return slices.ContainsFunc(c.newKeys[from:min(from+reach, len(c.newKeys))], func(key string) bool { return slices.Contains(keys, key) })
	}
	for i, key := range c.newKeys {
		if key == above && near(i+1) {
			return true
		}
	}
	return c.inNew[above] == 0
}

// boilerplate starts lines that two unrelated files have in common.
var boilerplate = []string{"package ", "import ", "#include", "#!", "<?php", "using ", "from "}

// wipes reports whether next to nothing is left of lines. A line whose numbers
// alone change, as in a counter, has been edited and not lost.
func (c *comparison) wipes(lines []string) bool {
	shapes := map[string]bool{}
	for _, line := range contentLines(c.new) {
		if key := squeeze(line); c.inNew[key] > c.inOld[key] {
			shapes[shape(line)] = true
		}
	}
	total, left := 0, 0
	for _, line := range lines {
		kept := c.inNew[squeeze(line)] > 0
		common := kept && slices.ContainsFunc(boilerplate, func(start string) bool { return strings.HasPrefix(line, start) })
		if words(line) == "" || common {
			continue
		}
		if total++; shapes[shape(line)] || !c.vanishes(line) {
			left++
		}
	}
	return total > 0 && 10*left <= total-1
}

func shape(line string) string {
	parts := splitWords(line)
	for i, part := range parts {
		if strings.Trim(part, "0123456789") == "" {
			parts[i] = "0"
		}
	}
	return strings.Join(parts, " ")
}
