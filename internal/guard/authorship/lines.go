package authorship

import (
	"iter"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Line is an uncommitted line.
type Line struct {
	Text string
	// Number counts from 0: in the current content, or in Base if Removed.
	Number  int
	Removed bool
	// By is the change that added or removed it.
	By history.Change
}

// split returns a text's lines. A binary or lost text counts as a single line.
func split(text Text) []string {
	switch {
	case text.Lost:
		return []string{""}
	case !merge.IsText(text.Content):
		return []string{text.Content}
	}
	return merge.Lines(text.Content)
}

// Lines returns the uncommitted lines, the most recently changed first.
func (a *Account) Lines() iter.Seq[Line] { return a.Select(func(Line) bool { return true }) }

// Select is Lines for only the wanted lines, and walks back no further than those need. The line that wanted gets has
// no author yet.
func (a *Account) Select(wanted func(Line) bool) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		if a.Clean {
			return
		}
		open := a.openLines(wanted)
		if len(open.added)+len(open.removed) == 0 {
			return
		}
		rest := beforeHistory // the author of the lines that no step explains
		more := true
		after := a.Now
		reachedBase := a.walk(func(step Step, old Text) bool {
			if step.Op == history.MoveIn {
				rest = step.Change // the committed lines that came along
				return true
			}
			made := step.New()
			if old.Lost || a.Now.Lost || made.Lost {
				rest = step.Change
				return false
			}
			if made.Content != after.Content {
				more = open.explain(made, after, beforeHistory, yield) // history has a gap
			}
			if more {
				more = open.explain(old, made, step.Change, yield)
			}
			after = old
			return more && len(open.added)+len(open.removed) > 0
		})
		if !reachedBase && rest.Op == history.MoveIn {
			if source := a.entry(rest.Other); source.InRepo && !source.Exists {
				rest = beforeHistory
			}
		}
		if more {
			open.explainRest(rest, yield)
		}
	}
}

// unexplained is the lines that no step visited so far accounts for.
type unexplained struct {
	added   []placedLine // in order
	removed map[string][]*openLine
}

// openLine is an unexplained line. It is a Line without the author, which takes most of a Line's space.
type openLine struct {
	text    string
	number  int
	removed bool
}

// placedLine is a line with its position in the content that the walk has reached.
type placedLine struct {
	*openLine
	at int
}

func (a *Account) openLines(wanted func(Line) bool) *unexplained {
	base, now := split(a.Base), split(a.Now)
	u := &unexplained{removed: map[string][]*openLine{}}
	hunks := merge.Diff(base, now)
	if a.Now.Lost || a.Base.Lost {
		hunks = []merge.Hunk{{OldEnd: len(base), NewEnd: len(now)}}
	}
	for _, h := range hunks {
		for i := h.NewStart; i < h.NewEnd; i++ {
			if wanted(Line{Text: now[i], Number: i}) {
				u.added = append(u.added, placedLine{&openLine{now[i], i, false}, i})
			}
		}
		for i := h.OldStart; i < h.OldEnd; i++ {
			if wanted(Line{Text: base[i], Number: i, Removed: true}) {
				u.removed[base[i]] = append(u.removed[base[i]], &openLine{base[i], i, true})
			}
		}
	}
	return u
}

// changedPart returns the lines of two texts without those that both start and
// end with, and how many they start with. Most changes are a small part of their file.
func changedPart(before, after Text) (oldLines, newLines []string, skipped int) {
	a, b := before.Content, after.Content
	if !merge.IsText(a) || !merge.IsText(b) {
		return split(before), split(after), 0
	}
	const stride = 64
	head := 0
	for head+stride <= min(len(a), len(b)) && a[head:head+stride] == b[head:head+stride] {
		head += stride
	}
	head = strings.LastIndexByte(a[:head], '\n') + 1
	skipped = strings.Count(a[:head], "\n")
	a, b = a[head:], b[head:]
	tail := 0
	for tail+stride <= min(len(a), len(b)) && a[len(a)-tail-stride:len(a)-tail] == b[len(b)-tail-stride:len(b)-tail] {
		tail += stride
	}
	// Some of the common end is left in, because merge.Diff slides a hunk down over repeated lines, and has to put it
	// where it would in the whole text.
	tail = max(0, tail-4*stride)
	_, common, _ := strings.Cut(a[len(a)-tail:], "\n")
	return merge.Lines(a[:len(a)-len(common)]), merge.Lines(b[:len(b)-len(common)]), skipped
}

// explain yields the open lines that a change added or removed, with that change as their author. It moves the
// positions of the others to the text before the change. It returns false once yield has.
func (u *unexplained) explain(before, after Text, by history.Change, yield func(Line) bool) bool {
	var found []*openLine
	oldLines, newLines, skipped := changedPart(before, after)
	hunks := merge.Diff(oldLines, newLines)
	for _, h := range hunks {
		for _, text := range oldLines[h.OldStart:h.OldEnd] {
			if lines := u.removed[text]; len(lines) > 0 {
				found = append(found, lines[0])
				u.removed[text] = lines[1:]
				if len(lines) == 1 {
					delete(u.removed, text)
				}
			}
		}
	}
	carried, shift := u.added[:0], 0
	for _, line := range u.added {
		for len(hunks) > 0 && skipped+hunks[0].NewEnd <= line.at {
			shift = hunks[0].OldEnd - hunks[0].NewEnd
			hunks = hunks[1:]
		}
		if len(hunks) > 0 && skipped+hunks[0].NewStart <= line.at {
			found = append(found, line.openLine)
		} else {
			carried = append(carried, placedLine{line.openLine, line.at + shift})
		}
	}
	u.added = carried
	return yieldAll(found, by, yield)
}

func (u *unexplained) explainRest(by history.Change, yield func(Line) bool) {
	var lines []*openLine
	for _, line := range u.added {
		lines = append(lines, line.openLine)
	}
	for _, removed := range u.removed {
		lines = append(lines, removed...)
	}
	yieldAll(lines, by, yield)
}

func yieldAll(lines []*openLine, by history.Change, yield func(Line) bool) bool {
	for _, line := range lines {
		if !yield(Line{line.text, line.number, line.removed, by}) {
			return false
		}
	}
	return true
}
