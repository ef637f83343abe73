// Package review tells what has become of a change in a later text. An old copy
// of a file carries the old lines, so this shows what its writer had not seen.
// It is pure: texts in, an answer out.
package review

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Fate is what has become of one hunk of a change. A greater one has less of it left.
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
	// back counts its old lines that the later text has again, and standing is what that has of it or in its place.
	back     int
	standing []string
}

// Worsens reports whether a text takes back more of a hunk than an earlier text had. h is
// the hunk's fate in that text, next, and earlier is its fate in the earlier one.
func (h Hunk) Worsens(earlier Hunk, next string) bool {
	if earlier.Fate == Kept || h.back > earlier.back {
		return true
	}
	// Else an edit of the line next to it may just happen to have some of its words.
	text := newText(next)
	return slices.ContainsFunc(earlier.standing, func(line string) bool { return text.count(line) == 0 }) &&
		(earlier.Fate == Edited || len(h.standing) == 0)
}

// ShowsKnowledge reports whether the later text has kept a hunk with a line that an older text
// lacks. Its writer cannot have had that from an old copy, and is unlikely to have made it up.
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
		return slices.ContainsFunc(lines[h.NewStart:h.NewEnd], func(line string) bool { return HasWord(line) && old.count(line) == 0 })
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
				hunk.back, hunk.standing = c.remains(h, region.Theirs)
			}
			hunks = append(hunks, hunk)
		}
	}
	return hunks
}

type comparison struct{ before, after, later *text }

// regionChange is what the later text has more or less of, in one region.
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

func (c comparison) fate(h merge.Hunk, region *regionChange) Fate {
	removed, added := c.before.lines[h.OldStart:h.OldEnd], c.after.lines[h.NewStart:h.NewEnd]
	if region == nil {
		return Kept
	}
	if !slices.ContainsFunc(removed, c.isBack) && !slices.ContainsFunc(added, c.isMissing) {
		// All its lines are there, if not where the diff has put them. Unless one is new to the file, that proves
		// little: two writers may well add `defer f.Close()`, each to another function.
		if slices.ContainsFunc(added, c.isNew) || c.standsInPlace(h) {
			return Kept
		}
	}
	lines := difference(added, removed)
	if region.untouched || len(removed) > 0 && region.lines.cancels(lines) {
		return Reverted
	}
	if change := difference(squeeze(added), squeeze(removed)); len(change.lost()) > 0 && region.squeezed.cancels(change) {
		return Lost // the old lines are back, laid out anew
	}
	// The hunk may have changed the line that the later text edits, and the one next to it.
	if slices.ContainsFunc(removed, func(line string) bool { return region.lines[line] > 0 && c.isBack(line) && c.after.count(line) == 0 }) {
		return Lost
	}
	return c.fateOfWords(removed, added, region)
}

// remains returns how many of a hunk's old lines are back, and which lines of its region have come from its new ones.
func (c comparison) remains(h merge.Hunk, region []string) (back int, standing []string) {
	for _, line := range c.before.lines[h.OldStart:h.OldEnd] {
		if c.isBack(line) {
			back++
		}
	}
	added := difference(tokens(c.after.lines[h.NewStart:h.NewEnd]), nil)
	for _, line := range region {
		words := Words(line)
		if c.isNew(line) && (added[words[0]] > 0 || 2*difference(words, nil).within(added).size() > len(words)) {
			standing = append(standing, line)
		}
	}
	return back, standing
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

// fateOfWords judges a hunk whose lines the later text has changed again.
func (c comparison) fateOfWords(removed, added []string, region *regionChange) Fate {
	change := difference(tokens(added), tokens(removed))
	newWords, oldWords := telling(change.gained(), c.before), telling(change.lost(), c.after)
	come := region.words.gained()
	gone, back := newWords.within(region.words.lost()), oldWords.within(come)
	switch {
	case isMost(back, oldWords) && 2*gone.weight() >= newWords.weight():
		return Lost
	case len(gone) == 0, 2*worded(added, region.lines.lost()) < worded(added, nil):
		return Edited
	case len(come) > 0 && len(added) <= len(removed):
		// Something third stands where the hunk replaced lines.
		whole := difference(tokens(added), nil)
		if len(newWords) > 1 && 2*whole.within(region.words.lost()).size() > whole.size() {
			return Lost
		}
		return Replaced
	case c.isRecount(gone, come, newWords):
		return Replaced
	case isMost(gone, newWords):
		return Lost
	case worded(removed, nil) == 0 && worded(added, nil) == 1:
		// "added by A" in place of "added by B" may be an edit, but is what two writers leave who add to one list.
		return Lost
	}
	return Edited
}

func isMost(part, all tally) bool { return 2*part.weight() > all.weight() }

// worded counts the lines that have a word and, unless among is nil, are among those.
func worded(lines []string, among tally) (count int) {
	for _, line := range lines {
		if HasWord(line) && (among == nil || among[line] > 0) {
			count++
		}
	}
	return count
}

// telling returns the words of a hunk that the other text has nowhere, or all if there are none.
// Of `import os`, in a file with other imports, only `os` shows whether the line is still there.
func telling(words tally, other *text) tally {
	rare := words.filter(func(word string) bool { return HasWord(word) && other.wordCounts()[word] == 0 })
	if len(rare) > 0 {
		return rare
	}
	return words
}

// isRecount reports whether inserted lines have only had numbers changed to other numbers. Other words must
// show that they are the same lines, as "step 4" and "step 9" need not be; or the file is a bare counter.
func (c comparison) isRecount(gone, come, inserted tally) bool {
	if len(gone.filter(isNumber)) < len(gone) || len(come.filter(isNumber)) == 0 {
		return false
	}
	hasOwnName := len(inserted.filter(func(word string) bool { return HasWord(word) && !isNumber(word) && c.before.wordCounts()[word] == 0 })) > 0
	return hasOwnName || isNumber(strings.TrimSpace(c.after.content))
}
