package authorship

import (
	"iter"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// This file keeps lines with their authors. A formatter lays out everybody's lines in one write, and `git stash pop` or
// a remedy brings back everybody's in one. Such a step is split into one step for each author, as if each had made
// their own part.

// authored returns the steps that have made the file, newest first, each under the author of its lines.
func (a *Account) authored() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		for step, earlier := range a.withoutDetours(a.until) {
			for _, part := range slices.Backward(a.partsOf(step, earlier)) {
				if !yield(part) {
					return
				}
			}
		}
	}
}

// Before returns the account of the file as a step found it.
func (a *Account) Before(step Step) *Account {
	earlier := *a
	earlier.Now = step.Old()
	earlier.until = step.ID
	earlier.Clean = earlier.Now == a.Base
	return &earlier
}

// partsOf splits a step by author, oldest part first. earlier are the steps before it, newest first.
func (a *Account) partsOf(step Step, earlier []Step) []Step {
	setsAside := func(s Step) bool { return s.SetsAside }
	bringsBack := step.Restores && step.Undoes == "" && slices.ContainsFunc(earlier, setsAside)
	remedies := step.Restores && step.Operation != ""
	if !step.Formats && !bringsBack && !remedies || step.Op == history.MoveIn || !step.After.Exists() {
		return []Step{step}
	}
	if parts, known := a.parts[step.ID]; known {
		return parts
	}
	parts := []Step{step}
	if s := newSplitting(step); s != nil {
		switch {
		case step.Formats:
			s.followLayout(a.Before(step))
		case remedies:
			s.followRemedy(a, earlier)
		default:
			for _, e := range earlier {
				if setsAside(e) {
					s.followReturn(a.Before(e))
				}
			}
		}
		parts = s.parts()
	}
	a.parts[step.ID] = parts
	return parts
}

// splitting finds an author for each line that a step has removed or added. A line for which it finds none stays with
// the step's own author.
type splitting struct {
	step               Step
	oldLines, newLines []string
	hunks              []merge.Hunk
	// gone and come have the authors that are found, by the index in oldLines and in newLines.
	gone, come map[int]identity.Actor
	// origins has, for a formatted line, the old line that it has come from.
	origins map[int]int
	authors []history.Change
}

func newSplitting(step Step) *splitting {
	before, after := step.Old(), step.New()
	if before.Lost || after.Lost || !merge.IsText(before.Content) || !merge.IsText(after.Content) {
		return nil
	}
	s := &splitting{step: step, oldLines: merge.Lines(before.Content), newLines: merge.Lines(after.Content)}
	s.hunks = merge.Diff(s.oldLines, s.newLines)
	s.gone, s.come, s.origins = map[int]identity.Actor{}, map[int]identity.Actor{}, map[int]int{}
	return s
}

// author notes that a change's actor has a part in the step, and returns that actor.
func (s *splitting) author(by history.Change) identity.Actor {
	if !slices.ContainsFunc(s.authors, func(known history.Change) bool { return known.Actor == by.Actor }) {
		s.authors = append(s.authors, by)
	}
	return by.Actor
}

// replaces reports whether the step removes a line of the file that it found.
func (s *splitting) replaces(line Line) bool {
	byOldEnd := func(h merge.Hunk, end int) int { return h.OldEnd - end }
	i, _ := slices.BinarySearchFunc(s.hunks, line.Number+1, byOldEnd)
	return !line.Removed && i < len(s.hunks) && s.hunks[i].OldStart <= line.Number
}

// followLayout gives each line that a formatter has laid out anew to whoever had written it.
func (s *splitting) followLayout(before *Account) {
	for line := range before.Select(s.replaces) {
		if !line.By.Formats {
			s.gone[line.Number] = s.author(line.By)
		}
	}
	if len(s.gone) == 0 {
		return
	}
	moved := map[string]identity.Actor{} // as when imports are sorted
	for at, actor := range s.gone {
		moved[strings.Join(review.Words(s.oldLines[at]), " ")] = actor
	}
	delete(moved, "")
	for _, h := range s.hunks {
		for i := h.NewStart; i < h.NewEnd; i++ {
			near := (i - h.NewStart) * (h.OldEnd - h.OldStart) / (h.NewEnd - h.NewStart)
			if at := origin(s.newLines[i], s.oldLines[h.OldStart:h.OldEnd], near); at >= 0 {
				s.come[i] = s.gone[h.OldStart+at]
				s.origins[i] = h.OldStart + at
			}
			if s.come[i] == "" {
				s.come[i] = moved[strings.Join(review.Words(s.newLines[i]), " ")]
			}
		}
	}
}

// followReturn gives each line that the step brings back to its author in setAside, which is the account from just
// before the line was taken out of the file.
func (s *splitting) followReturn(setAside *Account) {
	type key struct {
		text    string
		removed bool
	}
	wanted := map[key][]int{}
	for _, h := range s.hunks {
		for i := h.OldStart; i < h.OldEnd; i++ {
			if k := (key{s.oldLines[i], true}); s.gone[i] == "" {
				wanted[k] = append(wanted[k], i)
			}
		}
		for i := h.NewStart; i < h.NewEnd; i++ {
			if k := (key{s.newLines[i], false}); s.come[i] == "" {
				wanted[k] = append(wanted[k], i)
			}
		}
	}
	isWanted := func(line Line) bool { return wanted[key{line.Text, line.Removed}] != nil }
	lines := slices.Collect(setAside.Select(isWanted))
	// Punctuation alone is no sign of returning work: any merge brings a closing brace that somebody once stashed.
	matchesWord := slices.ContainsFunc(lines, func(line Line) bool { return review.HasWord(line.Text) })
	for k := range wanted {
		if review.HasWord(k.text) && !matchesWord {
			return
		}
	}
	slices.SortFunc(lines, func(a, b Line) int { return a.Number - b.Number })
	for _, line := range lines {
		k := key{line.Text, line.Removed}
		if places := wanted[k]; len(places) > 0 && !line.By.Formats {
			authors := s.come
			if line.Removed {
				authors = s.gone
			}
			authors[places[0]] = s.author(line.By)
			wanted[k] = places[1:]
		}
	}
}

// followRemedy gives each line that a remedy changes to the author of the work that it takes back, or brings back.
func (s *splitting) followRemedy(a *Account, earlier []Step) {
	come := map[string][]int{}
	for _, h := range s.hunks {
		for i := h.NewStart; i < h.NewEnd; i++ {
			come[s.newLines[i]] = append(come[s.newLines[i]], i)
		}
	}
	isTakenBack := func(line Line) bool { return line.Removed && come[line.Text] != nil || s.replaces(line) }
	for line := range a.Before(s.step).Select(isTakenBack) {
		if places := come[line.Text]; !line.Removed {
			s.gone[line.Number] = s.author(line.By)
		} else if len(places) > 0 {
			s.come[places[0]] = s.author(line.By)
			come[line.Text] = places[1:]
		}
	}
	looked := 0
	for _, e := range earlier {
		if s.step.Reverts != "" && e.Operation != s.step.Reverts {
			continue
		}
		gone, added := s.unassigned()
		looked++
		if looked > restoreLookBack || len(gone)+len(added) == 0 {
			return
		}
		removedThen, addedThen := changedLines(e)
		putsBack := slices.ContainsFunc(removedThen, func(line string) bool { return added[line] })
		takesOut := slices.ContainsFunc(addedThen, func(line string) bool { return gone[line] })
		if putsBack || takesOut {
			s.followReturn(a.Before(e))
		}
	}
}

// unassigned returns the lines that have no author yet.
func (s *splitting) unassigned() (gone, come map[string]bool) {
	gone, come = map[string]bool{}, map[string]bool{}
	for _, h := range s.hunks {
		for i := h.OldStart; i < h.OldEnd; i++ {
			if s.gone[i] == "" {
				gone[s.oldLines[i]] = true
			}
		}
		for i := h.NewStart; i < h.NewEnd; i++ {
			if s.come[i] == "" {
				come[s.newLines[i]] = true
			}
		}
	}
	return gone, come
}

// parts makes one step for each author. The part that is git's own comes first, since it leads to the commit on which
// the others build. A formatter's own part comes last, so that each author's part changes that author's lines alone.
func (s *splitting) parts() (parts []Step) {
	const own = identity.Actor("")
	if len(s.authors) == 0 {
		return []Step{s.step}
	}
	turns := append([]history.Change{{}}, s.authors...)
	if s.step.Formats {
		turns = append(turns[1:], history.Change{})
	}
	done := map[identity.Actor]bool{}
	text := s.step.Old()
	for _, by := range turns {
		done[by.Actor] = true
		next := Text{Content: s.textAfter(done), Exists: true}
		if next.Content == text.Content {
			continue
		}
		part := s.step
		if by.Actor != own {
			part.Author, part.Time, part.Tools = by.Author, by.Time, by.Tools
			part.Restores, part.Formats = false, false
		}
		if len(parts) > 0 {
			part.Op = history.Write
			part.Before = part.After
		}
		part.texts = &[2]Text{text, next}
		parts = append(parts, part)
		text = next
	}
	return parts
}

// textAfter returns the file with only these authors' parts of the step made.
func (s *splitting) textAfter(done map[identity.Actor]bool) string {
	var out strings.Builder
	at := 0
	copyUpTo := func(end int, inHunk bool) {
		for ; at < end; at++ {
			if !inHunk || !done[s.gone[at]] {
				out.WriteString(s.oldLines[at])
			}
		}
	}
	for _, h := range s.hunks {
		copyUpTo(h.OldStart, false)
		for i := h.NewStart; i < h.NewEnd; i++ {
			// A new line goes where the one that it replaces was.
			place, known := s.origins[i]
			for old := at; !known && old < h.OldEnd; old++ {
				place, known = old, s.gone[old] == s.come[i]
			}
			if known {
				copyUpTo(place, true)
			}
			if done[s.come[i]] {
				out.WriteString(s.newLines[i])
			}
		}
		copyUpTo(h.OldEnd, true)
	}
	copyUpTo(len(s.oldLines), false)
	return out.String()
}
