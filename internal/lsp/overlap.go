package lsp

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// This file merges a file's changes into a buffer, and handles the lines that both the person and another writer have
// changed.

// The markers are git's, in its diff3 style, so editors colour them and offer their own ways to resolve them.
const (
	mineMarker   = "<<<<<<< yours, unsaved\n"
	baseMarker   = "||||||| before\n"
	middleMarker = "=======\n"
	theirsMarker = ">>>>>>> theirs, on disk\n"
)

// choice is the person's answer. Its text is that of its button.
type choice string

const (
	mergeBoth  choice = "Merge"
	keepMine   choice = "Keep mine"
	takeTheirs choice = "Take theirs"
)

var choices = []choice{mergeBoth, keepMine, takeTheirs}

// overlap is what another has changed in lines that the person has changed too.
type overlap struct {
	// first and end are the person's lines in the buffer.
	first, end int
	// diff has their removed and added lines.
	diff string
}

// mergeLines returns the buffer with the changes from base to disk. Each overlap is between markers.
func mergeLines(base, buffer, disk string) (merged string, overlaps []overlap) {
	old, theirs := merge.Lines(base), merge.Lines(disk)
	var out []string
	done, shift := 0, 0
	for r := range merge.Regions(old, merge.Lines(buffer), theirs, true) {
		out = append(out, old[done:r.Start]...)
		switch {
		case len(r.TheirHunks) == 0 || slices.Equal(r.Ours, r.Theirs):
			out = append(out, r.Ours...)
		case len(r.OurHunks) == 0:
			out = append(out, r.Theirs...)
		default:
			out = append(out, markedUp(r.Ours, old[r.Start:r.End], r.Theirs))
			var diff strings.Builder
			for _, h := range r.TheirHunks {
				diff.WriteString(signed("-", old[h.OldStart:h.OldEnd]) + signed("+", theirs[h.NewStart:h.NewEnd]))
			}
			overlaps = append(overlaps, overlap{r.Start + shift, r.Start + shift + len(r.Ours), diff.String()})
		}
		done = r.End
		shift += len(r.Ours) - (r.End - r.Start)
	}
	return strings.Join(append(out, old[done:]...), ""), overlaps
}

func markedUp(mine, base, theirs []string) string {
	return mineMarker + strings.Join(mine, "") +
		baseMarker + strings.Join(base, "") +
		middleMarker + strings.Join(theirs, "") + theirsMarker
}

func signed(sign string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return sign + strings.Join(lines, sign)
}

// resolveMarkers replaces each block between our markers as the person has chosen. A block whose markers they have
// begun to edit stays as it is.
func resolveMarkers(text string, c choice) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, mineMarker)
		block, after, closed := strings.Cut(rest, theirsMarker)
		if !found || !closed {
			return out.String() + text
		}
		mine, others, hasBase := strings.Cut(block, baseMarker)
		base, theirs, hasMiddle := strings.Cut("\n"+others, "\n"+middleMarker)
		base = (base + "\n")[1:]
		result := mineMarker + block + theirsMarker
		extraMarkers := strings.Contains(block, mineMarker) || strings.Count("\n"+block, "\n"+middleMarker) > 1
		switch {
		case !hasBase || !hasMiddle || extraMarkers:
		case c == keepMine:
			result = mine
		case c == takeTheirs:
			result = theirs
		default:
			if merged, clean := mergeWords(base, mine, theirs); clean {
				result = merged
			}
		}
		out.WriteString(before + result)
		text = after
	}
}

var word = regexp.MustCompile(`(?s)[\pL\pN_]+|.`)

// mergeWords merges changes to different words of the same lines. Lines that both have added in one place all stay.
func mergeWords(base, mine, theirs string) (merged string, clean bool) {
	if base == "" {
		return mine + theirs, true
	}
	old := word.FindAllString(base, -1)
	var out []string
	done := 0
	for r := range merge.Regions(old, word.FindAllString(mine, -1), word.FindAllString(theirs, -1), false) {
		chosen := r.Ours
		if len(r.OurHunks) == 0 {
			chosen = r.Theirs
		} else if len(r.TheirHunks) > 0 && !slices.Equal(r.Ours, r.Theirs) {
			return "", false
		}
		out = slices.Concat(out, old[done:r.Start], chosen)
		done = r.End
	}
	merged = strings.Join(append(out, old[done:]...), "")
	return merged, merged == "" || strings.HasSuffix(merged, "\n")
}
