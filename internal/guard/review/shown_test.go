package review

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const source = "package a\n\nfunc f() {\n\tif x {\n\t\treturn 404\n\t}\n}\n}\nkey: value\n12:\n- item\n"

func TestAnOutputShowsAFileHoweverItIsNumbered(t *testing.T) {
	for _, format := range []string{"%[2]s", "%d\t%s", "%6d→%s", "%d: %s", "L%d: %s", "%05d| %s", "src/a-1.go:%d:%s", "a.go-%d-%s", "a.go:%[2]s", "+%[2]s"} {
		var output strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(source, "\n"), "\n") {
			fmt.Fprintf(&output, format+"\n", i+1, line)
		}
		for _, saved := range []string{source, "\ufeff" + strings.ReplaceAll(source, "\n", "\r\n"), strings.TrimSpace(source)} {
			if _, whole := ParseOutput("<file>\n" + output.String() + "(end of file)").Shows(saved); !whole {
				t.Errorf("%s does not show all of %q", format, saved)
			}
		}
	}
}

func TestAnOutputOfAnOlderCopyIsNotWhole(t *testing.T) {
	for name, now := range map[string]string{
		"a line added":    source + "var y\n",
		"a line removed":  strings.Replace(source, "\tif x {\n", "", 1),
		"a line extended": strings.Replace(source, "404", "404 + 1", 1),
		"lines swapped":   strings.Replace(source, "key: value\n12:\n- item", "- item\n12:\nkey: value", 1),
	} {
		if keys, whole := ParseOutput(source).Shows(now); whole || !slices.Contains(keys, LineKey("package a")) {
			t.Errorf("%s: whole is %v", name, whole)
		}
	}
}

func TestBracesAloneShowNothing(t *testing.T) {
	if keys, _ := ParseOutput("{\n  \"ok\": true\n}\n").Shows(source); keys != nil {
		t.Fatal(keys)
	}
}

func TestAGapIsShownOnlyWithBothSides(t *testing.T) {
	gap := GapKey([]string{"one\n", "\n", "three\n"}, 1)
	for output, want := range map[string]bool{"1: one\n2:\n3: three": true, "one\ntwo\nthree": false, "one": false} {
		if keys, _ := ParseOutput(output).Shows("one\n\nthree\n"); slices.Contains(keys, gap) != want {
			t.Errorf("%q: want %v", output, want)
		}
	}
}

func TestAnEditQuotesEveryLineThatItTouches(t *testing.T) {
	keys := Quoted("fetch(1)\r\nother\r\nx = fetch(2)\r\nlast", []string{"fetch", ""})
	if !slices.Equal(keys, []Key{LineKey("fetch(1)"), LineKey("x = fetch(2)")}) {
		t.Fatal(keys)
	}
}

func TestLatin1IsShownAsReplacementCharacters(t *testing.T) {
	if _, whole := ParseOutput("1: caf\ufffd\n2: th\ufffd\n").Shows("caf\xe9\nth\xe9\n"); !whole {
		t.Fatal("it is not whole")
	}
}
