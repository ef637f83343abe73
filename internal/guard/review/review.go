// Package review tells what has become of a change in a later text. A save that was made from an old copy of a file has
// the old lines, so this shows which changes its writer had not seen. Start at Fates. shown.go does the other half of
// the job: it finds which lines of a file a tool's output has shown to a model.
//
// The package is pure: texts go in, and an answer comes out.
package review

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Fate is what has become of one hunk of a change. The greater it is, the less of the hunk is left.
type Fate uint8

const (
	// Kept hunks are there as they were made, though they may have moved.
	Kept Fate = iota
	// Edited hunks have most of their words left.
	Edited
	// Replaced hunks changed a value, which is now something third: a counter went from 5 to 6, and is 7.
	Replaced
	// Lost hunks have most of their words gone, or most of the old words back.
	Lost
	// Reverted hunks have the old lines back, and none of the new.
	Reverted
)

// Hunk is one hunk of a change, with its fate.
type Hunk struct {
	merge.Hunk
	Fate Fate
	// back counts the hunk's old lines that the later text has again.
	back int
	// surviving are the lines of the later text that are the hunk's new lines, or edits of those.
	surviving []string
}

// Worsens reports whether the text next takes back more of a hunk than an earlier text had done. h has the hunk's fate
// in next, and earlier has its fate in the earlier text.
func (h Hunk) Worsens(earlier Hunk, next string) bool {
	if earlier.Fate == Kept || h.back > earlier.back {
		return true
	}
	// The hunk was damaged already. Losing a line that was left of it counts only if the hunk was merely edited, or
	// nothing is left of it now. Otherwise that line may be a neighbour which happens to have some of its words.
	text := newText(next)
	return slices.ContainsFunc(earlier.surviving, func(line string) bool { return text.count(line) == 0 }) &&
		(earlier.Fate == Edited || len(h.surviving) == 0)
}

// ShowsKnowledge reports whether the later text has kept a hunk with a line that the older texts lack. Its writer
// cannot have had that line from an old copy, and is unlikely to have made it up. older is called only if needed.
func ShowsKnowledge(hunks []Hunk, after string, older func() string) bool {
	var lines []string
	var old *text
	return slices.ContainsFunc(hunks, func(h Hunk) bool {
		if h.Fate != Kept || h.NewStart == h.NewEnd {
			return false
		}
		if old == nil {
			lines, old = newText(after).lines, newText(older())
		}
		isNew := func(line string) bool { return HasWord(line) && old.count(line) == 0 }
		return slices.ContainsFunc(lines[h.NewStart:h.NewEnd], isNew)
	})
}

// Fates returns the hunks that turned before into after, each with its fate in later.
func Fates(before, after, later string) (hunks []Hunk) {
	c := comparison{before: newText(before), after: newText(after), later: newText(later)}
	for region := range merge.Regions(c.before.lines, c.after.lines, c.later.lines, false) {
		var change *regionChange
		if len(region.OurHunks) > 0 && !slices.Equal(region.Ours, region.Theirs) {
			change = compareRegion(region)
		}
		for _, h := range region.OurHunks {
			hunk := Hunk{Hunk: h, Fate: c.fate(h, change)}
			if hunk.Fate != Kept {
				hunk.back, hunk.surviving = c.remains(h, region.Theirs)
			}
			hunks = append(hunks, hunk)
		}
	}
	return hunks
}

// comparison holds the three texts of one call of Fates.
type comparison struct{ before, after, later *text }

// regionChange is what the later text has more or less of in one region, compared with the text after the change. It is
// counted by lines, by lines without their white space, and by words.
type regionChange struct {
	lines, squeezed, words tally
	// untouched is set if the later text has the region as it was before the change.
	untouched bool
}

func compareRegion(r merge.Region) *regionChange {
	return &regionChange{
		lines:     difference(r.Theirs, r.Ours),
		squeezed:  difference(squeeze(r.Theirs), squeeze(r.Ours)),
		words:     difference(tokens(r.Theirs), tokens(r.Ours)),
		untouched: len(r.TheirHunks) == 0,
	}
}

// fate judges one hunk. region is nil if the later text has the hunk's region just as the change left it.
func (c comparison) fate(h merge.Hunk, region *regionChange) Fate {
	removed, added := c.before.lines[h.OldStart:h.OldEnd], c.after.lines[h.NewStart:h.NewEnd]
	if region == nil {
		return Kept
	}
	if !slices.ContainsFunc(removed, c.isBack) && !slices.ContainsFunc(added, c.isMissing) {
		// All its lines are there, though not where the diff has put them. That proves little unless one of them is new
		// to the file: two writers may well add `defer f.Close()`, each to another function.
		if slices.ContainsFunc(added, c.isNew) || c.standsInPlace(h) {
			return Kept
		}
	}
	lines := difference(added, removed)
	if region.untouched || len(removed) > 0 && region.lines.cancels(lines) {
		return Reverted
	}
	change := difference(squeeze(added), squeeze(removed))
	if len(change.lost()) > 0 && region.squeezed.cancels(change) {
		return Lost // the old lines are back, laid out anew
	}
	// One old line that is back is enough. A hunk can cover two lines, of which a stale writer edits the first
	// and has the second as it was.
	isRestored := func(line string) bool { return region.lines[line] > 0 && c.isBack(line) && c.after.count(line) == 0 }
	if slices.ContainsFunc(removed, isRestored) {
		return Lost
	}
	return c.fateOfWords(removed, added, region)
}

// remains returns the values of Hunk.back and Hunk.surviving. region is what the later text has in the hunk's region.
func (c comparison) remains(h merge.Hunk, region []string) (back int, surviving []string) {
	for _, line := range c.before.lines[h.OldStart:h.OldEnd] {
		if c.isBack(line) {
			back++
		}
	}
	added := difference(tokens(c.after.lines[h.NewStart:h.NewEnd]), nil)
	for _, line := range region {
		words := Words(line)
		if c.isNew(line) && (added[words[0]] > 0 || 2*difference(words, nil).within(added).size() > len(words)) {
			surviving = append(surviving, line)
		}
	}
	return back, surviving
}

func (c comparison) isNew(line string) bool { return HasWord(line) && c.before.count(line) == 0 }

func (c comparison) isMissing(line string) bool {
	return HasWord(line) && c.later.count(line) < c.after.count(line)
}

func (c comparison) isBack(line string) bool {
	return HasWord(line) && c.later.count(line) > c.after.count(line)
}

// standsInPlace reports whether the later text has a hunk with the lines around it. Among
// repeated lines, such as closing braces, two diffs can put one change in different places.
func (c comparison) standsInPlace(h merge.Hunk) bool {
	const context = 3
	start, end := max(0, h.NewStart-context), min(len(c.after.lines), h.NewEnd+context)
	passage := strings.Join(c.after.lines[start:end], "")
	if start == 0 {
		passage = edge + passage
	}
	if end == len(c.after.lines) {
		passage += edge
	}
	return strings.Count(c.later.bounded(), passage) >= strings.Count(c.after.bounded(), passage)
}

// fateOfWords judges a hunk whose lines the later text has changed again, by which of its words are gone or back.
func (c comparison) fateOfWords(removed, added []string, region *regionChange) Fate {
	change := difference(tokens(added), tokens(removed))
	newWords, oldWords := distinctive(change.gained(), c.before), distinctive(change.lost(), c.after)
	arrived := region.words.gained()
	gone, back := newWords.within(region.words.lost()), oldWords.within(arrived)
	switch {
	case isMost(back, oldWords) && 2*gone.weight() >= newWords.weight():
		return Lost
	case len(gone) == 0, 2*countWorded(added, region.lines.lost()) < countWorded(added, nil):
		return Edited
	case len(arrived) > 0 && len(added) <= len(removed):
		// Something third stands where the hunk replaced lines.
		whole := difference(tokens(added), nil)
		if len(newWords) > 1 && 2*whole.within(region.words.lost()).size() > whole.size() {
			return Lost
		}
		return Replaced
	case c.isRecount(gone, arrived, newWords):
		return Replaced
	case isMost(gone, newWords):
		return Lost
	case countWorded(removed, nil) == 0 && countWorded(added, nil) == 1:
		// "added by A" in place of the one added line "added by B" may be an edit. But it is also what two writers
		// leave who each add a line to the end of one list, and then B's line is lost.
		return Lost
	}
	return Edited
}

// isMost reports whether part is more than half of all, by weight.
func isMost(part, all tally) bool { return 2*part.weight() > all.weight() }

// countWorded counts the lines that have a word. If among is not nil, it counts only those that are in it.
func countWorded(lines []string, among tally) (count int) {
	for _, line := range lines {
		if HasWord(line) && (among == nil || among[line] > 0) {
			count++
		}
	}
	return count
}

// distinctive returns those of a hunk's words that the other text has nowhere, or all of them if there is no such word.
// Of `import os`, in a file with other imports, only `os` shows whether the line is still there.
func distinctive(words tally, other *text) tally {
	rare := words.filter(func(word string) bool { return HasWord(word) && other.wordCounts()[word] == 0 })
	if len(rare) > 0 {
		return rare
	}
	return words
}

// isRecount reports whether inserted lines have only had numbers changed to other numbers, as when `retries = 1`
// becomes `retries = 2`. A word that is new to the file must show that they are the same lines, since "step 4" and
// "step 9" need not be. No such word is needed if the whole file is one number.
func (c comparison) isRecount(gone, arrived, inserted tally) bool {
	if len(gone.filter(isNumber)) < len(gone) || len(arrived.filter(isNumber)) == 0 {
		return false
	}
	isNewName := func(word string) bool { return HasWord(word) && !isNumber(word) && c.before.wordCounts()[word] == 0 }
	return len(inserted.filter(isNewName)) > 0 || isNumber(strings.TrimSpace(c.after.content))
}
