package text

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Each side replaces, removes or adds to one line. Other lines must merge, with both changes, and the same line must not.
func TestRebaseKeepsBothChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		ending := []string{"\n", "\r\n"}[random.IntN(2)]
		lines := make([]string, 2+random.IntN(5))
		for i := range lines {
			lines[i] = fmt.Sprintf("line %d\n", i)
		}
		join := func(lines []string) string { return strings.ReplaceAll(strings.Join(lines, ""), "\n", ending) }
		ours, theirs := random.IntN(len(lines)), random.IntN(len(lines))
		edit := Edit{Old: lines[ours], New: []string{"", "ours\n", "same\n", lines[ours] + "more\n"}[random.IntN(4)]}
		now := slices.Clone(lines)
		now[theirs] = []string{"", "theirs\n", "same\n"}[random.IntN(3)]
		want := slices.Clone(now)
		want[ours] = edit.New

		got, clean := rebase(edit, join(lines), join(now))
		bothAtOnePoint := theirs == ours+1 && strings.HasSuffix(edit.New, "more\n")
		if clean && (ours == theirs || got != join(want)) || !clean && ours != theirs && !bothAtOnePoint {
			t.Fatalf("%+v on %q gave %q, clean %v", edit, join(now), got, clean)
		}
	}
}

func TestRebaseRefusesWhatOnlyLooksClean(t *testing.T) {
	for name, c := range map[string]struct {
		edit Edit
		now  string
	}{
		"the same insertion twice":      {Edit{Old: "a\n", New: "a\nnew\n"}, "a\nnew\nb\nc\n"},
		"a match that was not seen":     {Edit{Old: "a", New: "x", All: true}, "a\nb\nc\na\n"},
		"another part of the same line": {Edit{Old: "b", New: "x"}, "a\nb, changed\nc\n"},
	} {
		if got, clean := rebase(c.edit, "a\nb\nc\n", c.now); clean {
			t.Errorf("%s: merged as %q", name, got)
		}
	}
}
