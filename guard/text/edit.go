package text

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

// Edit replaces Old with New. In matching, CRLF and LF are the same.
type Edit struct {
	Old, New string
	// All replaces every match. Without it there must be exactly one.
	All bool
	// Loose accepts, where nothing matches exactly, a single match that differs only in spaces and tabs. The new
	// text then gets the file's indentation. A failure's message quotes the nearest lines, after its own first line.
	Loose bool
}

// maxLoose is the size of the largest file that is searched for a loose match, which takes several copies of it.
const maxLoose = 8 << 20

func (e Edit) apply(content string) (string, error) {
	changed, err := e.applyExactly(content)
	if err == nil || !e.Loose || e.Old == "" || len(content) > maxLoose {
		return changed, err
	}
	folded := forDiff(content)
	lines, old := strings.Split(folded, "\n"), strings.Split(fold(e.Old), "\n")
	if errors.Is(err, guard.AmbiguousEdit) {
		times := fmt.Sprint(strings.Count(folded, fold(e.Old)), " times")
		return "", ambiguous(times, lines, startsOf(folded, fold(e.Old)))
	}
	places := looseMatches(lines, old)
	if len(places) > 1 {
		var starts []int
		for _, at := range places {
			starts = append(starts, at.line)
		}
		return "", ambiguous("more than once but for white space", lines, starts)
	}
	if len(places) == 1 {
		if exact, ok := fitted(lines, old, strings.Split(fold(e.New), "\n"), places[0]); ok {
			return exact.applyExactly(content)
		}
	}
	return "", notFound(lines, old)
}

func (e Edit) applyExactly(content string) (string, error) {
	old, folded := fold(e.Old), fold(content)
	matches := strings.Count(folded, old)
	switch {
	case old == "" || matches == 0:
		return "", &guard.Error{Code: guard.EditNotFound, Message: "the text to replace was not found"}
	case matches > 1 && !e.All:
		message := fmt.Sprintf("the text to replace occurs %d times", matches)
		return "", &guard.Error{Code: guard.AmbiguousEdit, Message: message}
	}
	newLines := merge.Lines(fold(e.New))
	hunks := merge.Diff(merge.Lines(old), newLines)
	var out strings.Builder
	out.Grow(len(content) + len(e.New))
	// ending is that of the line where content starts. One long line can hold
	// every match, so it is looked for only when a line has been passed.
	ending := endingAt(content, "\n")
	// pass consumes n bytes of the folded text, and returns them as the file has them.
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

// cutFolded cuts content after n bytes, counting each CRLF as one.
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
