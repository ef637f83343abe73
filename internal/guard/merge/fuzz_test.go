package merge

import (
	"slices"
	"strings"
	"testing"
)

// spread gives each byte a line of its own, so that small inputs make long texts with repeats.
func spread(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		out.WriteByte(b | 1)
		if b != '.' {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

func FuzzDiff(f *testing.F) {
	f.Add("aceg", "aaikg.")
	f.Add(strings.Repeat("acacegi", 30), strings.Repeat("kcaAeCg", 30)+"uniq")
	f.Fuzz(func(t *testing.T, a, b string) {
		before, after := Lines(spread(a)), Lines(spread(b))
		var patched []string
		done := 0
		for _, h := range Diff(before, after) {
			patched = append(patched, before[done:h.OldStart]...)
			if len(patched) != h.NewStart || h.OldStart == h.OldEnd && h.NewStart == h.NewEnd {
				t.Fatalf("hunk %v is empty or misplaced", h)
			}
			patched, done = append(patched, after[h.NewStart:h.NewEnd]...), h.OldEnd
		}
		patched = append(patched, before[done:]...)
		if !slices.Equal(patched, after) {
			t.Fatalf("the hunks give %q, want %q", patched, after)
		}
		if diff := Unified("a", "b", a, b); (diff == "") != (a == b) {
			t.Fatalf("diff %q", diff)
		}
	})
}

func FuzzMerge(f *testing.F) {
	f.Add("acegik", "Acegik", "acegiK.", false)
	f.Add("aaaa", "aaa", "aaaaa", true)
	f.Add("", "a", "c", true)
	f.Fuzz(func(t *testing.T, base, ours, theirs string, adjacent bool) {
		base, ours, theirs = spread(base), spread(ours), spread(theirs)
		merged, clean := Merge(base, ours, theirs, Options{Adjacent: adjacent})
		mirrored, alsoClean := Merge(base, theirs, ours, Options{Adjacent: adjacent})
		if clean != alsoClean || clean && merged != mirrored {
			t.Fatalf("the order of the sides matters: %q (%t), %q (%t)", merged, clean, mirrored, alsoClean)
		}
		has := func(text, line string) bool {
			return slices.Contains(Lines(text), line) || !clean && slices.Contains(Lines(text), line+"\n")
		}
		for _, line := range slices.Concat(Lines(ours), Lines(theirs)) {
			if !has(base, line) && !has(merged, line) {
				t.Fatalf("the new line %q is lost from %q", line, merged)
			}
		}
		for _, line := range Lines(merged) {
			if clean && !has(ours, line) && !has(theirs, line) {
				t.Fatalf("neither side has %q, from %q", line, merged)
			}
		}
	})
}
