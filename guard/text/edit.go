package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/merge"
)

// Edit replaces Old with New. In matching, CRLF and LF are the same.
type Edit struct {
	Old, New string
	// All replaces every match. Without it there must be exactly one.
	All bool
}

func (e Edit) apply(content string) (string, error) {
	old, folded := fold(e.Old), fold(content)
	matches := strings.Count(folded, old)
	switch {
	case old == "" || matches == 0:
		return "", &guard.Error{Code: guard.EditNotFound, Message: "the text to replace was not found"}
	case matches > 1 && !e.All:
		return "", &guard.Error{Code: guard.AmbiguousEdit, Message: fmt.Sprintf("the text to replace occurs %d times", matches)}
	}
	newLines := merge.Lines(fold(e.New))
	hunks := merge.Diff(merge.Lines(old), newLines)
	var out strings.Builder
	ending := endingAt(content, "\n")
	for range matches {
		at := strings.Index(folded, old)
		var before, matched string
		before, content = cutFolded(content, at)
		matched, content = cutFolded(content, len(old))
		folded = folded[at+len(old):]
		if last := strings.LastIndexByte(before, '\n'); last >= 0 {
			ending = endingAt(before[max(last-1, 0):], ending)
		}
		if strings.Contains(e.New, "\n") {
			ending = endingAt(matched, endingAt(content, ending))
		}
		out.WriteString(before)
		out.WriteString(replaceLines(merge.Lines(matched), newLines, hunks, ending))
	}
	return out.String() + content, nil
}

// cutFolded cuts content where its folded form would be cut at n.
func cutFolded(content string, n int) (before, after string) {
	at := 0
	for ; n > 0; n-- {
		if strings.HasPrefix(content[at:], "\r\n") {
			at++
		}
		at++
	}
	return content[:at], content[at:]
}

// endingAt returns the first line ending in text, or otherwise.
func endingAt(text, otherwise string) string {
	switch at := strings.IndexByte(text, '\n'); {
	case at < 0:
		return otherwise
	case at > 0 && text[at-1] == '\r':
		return "\r\n"
	}
	return "\n"
}

// replaceLines applies hunks to the matched lines. Lines that stay keep their
// endings, and a new line takes that of the line that it replaces.
func replaceLines(matched, newLines []string, hunks []merge.Hunk, ending string) string {
	var out []string
	done := 0
	for _, h := range hunks {
		out = slices.Concat(out, matched[done:h.OldStart])
		for i, line := range newLines[h.NewStart:h.NewEnd] {
			if h.OldStart+i < h.OldEnd {
				ending = endingAt(matched[h.OldStart+i], ending)
			}
			out = append(out, strings.Replace(line, "\n", ending, 1))
		}
		done = h.OldEnd
	}
	return strings.Join(append(out, matched[done:]...), "")
}
