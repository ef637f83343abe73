package text

import (
	"fmt"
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
	out.Grow(len(content) + len(e.New))
	// ending is that of the line where content starts. One long line can hold
	// every match, so it is looked for only when a line has been passed.
	ending := endingAt(content, "\n")
	pass := func(n int) (passed string) {
		passed, content = cutFolded(content, n)
		folded = folded[n:]
		if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
			ending = endingAt(content, endingAt(passed[max(last-1, 0):], ending))
		}
		return passed
	}
	for range matches {
		out.WriteString(pass(strings.Index(folded, old)))
		atMatch := ending
		out.WriteString(replaceLines(merge.Lines(pass(len(old))), newLines, hunks, atMatch))
	}
	out.WriteString(content)
	return out.String(), nil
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
		out = append(out, matched[done:h.OldStart]...)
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
