package merge

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

type generator struct {
	*rand.Rand
	ending  string
	repeats bool
}

func (g generator) line() string {
	if g.repeats && g.IntN(3) == 0 {
		return []string{"", "}", "\treturn nil"}[g.IntN(3)] + g.ending
	}
	return fmt.Sprint("line ", g.Uint32(), g.ending)
}

func (g generator) lines(n int) (lines []string) {
	for range n {
		lines = append(lines, g.line())
	}
	return lines
}

func (g generator) change(lines []string, edits int) []string {
	lines = slices.Clone(lines)
	for range edits {
		at := g.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(at+g.IntN(3), len(lines)), g.lines(g.IntN(3))...)
	}
	return lines
}

func (g generator) texts() (base, ours, theirs string) {
	lines := g.lines(g.IntN(60))
	shared := g.change(lines, g.IntN(4)/3) // a change that both sides make
	texts := []string{strings.Join(lines, ""), strings.Join(g.change(shared, 1+g.IntN(3)), ""), strings.Join(g.change(shared, 1+g.IntN(3)), "")}
	for i := range texts {
		if g.IntN(10) == 0 {
			texts[i] = strings.TrimSuffix(texts[i], g.ending)
		}
	}
	return texts[0], texts[1], texts[2]
}

func gitMerge(t *testing.T, dir, base, ours, theirs string) (string, bool) {
	for name, text := range map[string]string{"base": base, "ours": ours, "theirs": theirs} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("git", "merge-file", "-p", "ours", "base", "theirs")
	cmd.Dir = dir
	output, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output), err == nil
}

func TestAgreesWithGitMergeFile(t *testing.T) {
	cases := 600
	if testing.Short() {
		cases = 50 // each runs git
	}
	dir := t.TempDir()
	for _, repeats := range []bool{false, true} {
		clean, disputed := 0, 0
		for seed := range uint64(cases) {
			g := generator{rand.New(rand.NewPCG(seed, 1)), []string{"\n", "\r\n"}[seed%2], repeats}
			base, ours, theirs := g.texts()
			got, gotClean := Merge(base, ours, theirs, Options{})
			want, wantClean := gitMerge(t, dir, base, ours, theirs)
			if gotClean && wantClean && got == want {
				clean++
			} else if gotClean || wantClean {
				// With repeated lines there are several shortest diffs, and they may collide differently.
				disputed++
				if !repeats || gotClean && wantClean {
					t.Fatalf("seed %d:\nbase %q\nours %q\ntheirs %q\ngot %v %q\nwant %v %q", seed, base, ours, theirs, gotClean, got, wantClean, want)
				}
			}
		}
		t.Logf("repeated lines %v: %d clean, %d disputed", repeats, clean, disputed)
		if clean < cases/4 || disputed > cases/50 {
			t.Fail()
		}
	}
}

func TestLongDiffsStaySmall(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2)), "\n", true}
	before := g.lines(20_000)
	after := g.change(before, 1000)
	var rebuilt []string
	done, changed := 0, 0
	for _, h := range Diff(before, after) {
		rebuilt = append(append(rebuilt, before[done:h.OldStart]...), after[h.NewStart:h.NewEnd]...)
		done, changed = h.OldEnd, changed+h.OldEnd-h.OldStart+h.NewEnd-h.NewStart
	}
	if !slices.Equal(append(rebuilt, before[done:]...), after) || changed > 2200 {
		t.Fatalf("%d lines changed", changed)
	}
}

func TestMerge(t *testing.T) {
	adjacent := Options{Adjacent: true}
	for name, c := range map[string]struct {
		base, ours, theirs string
		options            Options
		want               string
		clean              bool
	}{
		"odd bytes stay":  {"\ufeffa\r\nb\nc\xff\rd", "\ufeffA\r\nb\nc\xff\rd", "\ufeffa\r\nb\nC\xff\rd", Options{}, "\ufeffA\r\nb\nC\xff\rd", true},
		"touching":        {"a\nb\n", "A\nb\n", "a\nB\n", adjacent, "A\nB\n", true},
		"insert above":    {"a\nb\n", "a\nB\n", "a\nx\nb\n", adjacent, "a\nx\nB\n", true},
		"two insertions":  {"a\r\n", "a\r\nx\r\n", "a\r\ny\r\n", adjacent, "a\r\n<<<<<<<\r\nx\r\n=======\r\ny\r\n>>>>>>>\r\n", false},
		"below a cut end": {"a\n", "a", "a\nb\n", adjacent, "a\nb\n", false},
		"binary":          {"\x00a\nb\nc", "\x00A\nb\nc", "\x00a\nb\nC", Options{}, "\x00A\nb\nc", false},
	} {
		if got, clean := Merge(c.base, c.ours, c.theirs, c.options); got != c.want || clean != c.clean {
			t.Errorf("%s: got %q, %v", name, got, clean)
		}
	}
}
