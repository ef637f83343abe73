package gitguard

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// missingPutBack adds to now whatever it lacks of the work that turned base into with, except what head has committed.
// It returns false if that does not merge.
func missingPutBack(base, with, now, head authorship.Text) (authorship.Text, bool) {
	switch {
	case with == now || with == head || with == base:
		return now, true
	case with.Lost || base.Lost || now.Lost:
		return now, false
	case now == base:
		return with, true
	case !with.Exists:
		return now, !now.Exists // somebody had deleted it, and it has another content now
	case !merge.IsText(with.Content) || !merge.IsText(base.Content):
		return with, !now.Exists
	}
	missing := onlyMissing(base.Content, with.Content, now.Content, head.Content)
	switch {
	case missing == base.Content && (now.Exists || with.Content != ""):
		return now, true
	case !now.Exists:
		return with, true
	}
	options := merge.Options{Adjacent: true}
	merged, clean := merge.Merge(base.Content, now.Content, missing, options)
	if !clean {
		// Some lines of one hunk are still there, as when only they were staged.
		has := lineSet(now.Content)
		present := slices.DeleteFunc(merge.Lines(with.Content), func(line string) bool { return !has[line] })
		merged, clean = merge.Merge(strings.Join(present, ""), now.Content, with.Content, options)
		clean = clean && !undoesCommit(base.Content, head.Content, merged)
	}
	return authorship.Text{Content: merged, Exists: true}, clean
}

// undoesCommit reports whether text takes back any of what has been committed since base.
func undoesCommit(base, head, text string) bool {
	isChanged := func(h review.Hunk) bool { return h.Fate != review.Kept }
	return slices.ContainsFunc(review.Fates(base, head, text), isChanged)
}

// onlyMissing returns base with those hunks of with applied that none of the later texts has. A hunk is also looked for
// by its words alone, because a hook may have formatted it.
func onlyMissing(base, with string, later ...string) string {
	oldLines, newLines := merge.Lines(base), merge.Lines(with)
	hunks := merge.Diff(oldLines, newLines)
	baseWords := spaced(base)
	for _, text := range later {
		kept := map[merge.Hunk]bool{}
		words := spaced(text)
		for _, h := range review.Fates(base, with, text) {
			kept[h.Hunk] = h.Fate == review.Kept
		}
		hunks = slices.DeleteFunc(hunks, func(h merge.Hunk) bool {
			passage := spaced(strings.Join(newLines[h.NewStart:h.NewEnd], ""))
			if kept[h] {
				return true
			}
			return strings.TrimSpace(passage) != "" && strings.Count(words, passage) > strings.Count(baseWords, passage)
		})
	}
	var out []string
	done := 0
	for _, h := range hunks {
		out = append(append(out, oldLines[done:h.OldStart]...), newLines[h.NewStart:h.NewEnd]...)
		done = h.OldEnd
	}
	return strings.Join(append(out, oldLines[done:]...), "")
}

// spaced returns a text's words, each with a space of its own on either side, so that matches cannot overlap or start
// in the middle of a word.
func spaced(text string) string { return " " + strings.Join(review.Words(text), "  ") + " " }

func lineSet(text string) map[string]bool {
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		lines[line] = true
	}
	return lines
}
