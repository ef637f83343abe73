package review

import (
	"maps"
	"slices"
	"testing"
)

func TestFates(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, later string
		want                 Fate
	}{
		"kept":                       {"a\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n", Kept},
		"kept, with CRLF and a BOM":  {"a\nb\n", "a\nnew\nb\n", "\ufeffa\r\nnew\r\nb", Kept},
		"kept, and indented anew":    {"a\n", "a\n\tnew()\n", "a\n  new()\n", Kept},
		"moved":                      {"a\nb\n", "a\nb\nnew\n", "new\na\nb\n", Kept},
		"wrapped":                    {"a\n", "a\ncall('x', y)\n", "a\ncall(\n  \"x\",\n  y,\n);\n", Edited},
		"extended":                   {"a\n", "a\nf(x)\n", "a\nf(x) // why\n", Edited},
		"a line of a block edited":   {"a\n", "a\none()\ntwo()\nthree()\n", "a\none()\nother()\nthree()\n", Edited},
		"its number changed":         {"a\n", "a\nlimit = 1\n", "a\nlimit = 2\n", Replaced},
		"a counter goes on":          {"5\n", "6\n", "7\n", Replaced},
		"a new counter goes on":      {"", "1\n", "2\n", Replaced},
		"a third value":              {"a\nv = one\n", "a\nv = two\n", "a\nv = three\n", Replaced},
		"another entry in its place": {"a\n", "a\nadded by B\n", "a\nadded by A\n", Lost},
		"another numbered line":      {"line 1\n", "line 1\nline 4\n", "line 1\nline 9\n", Lost},
		"dropped beside an edit":     {"a\nb\n", "a\nnew line\nb\n", "A\nb\n", Lost},
		"old word back, reindented":  {"a\nx < 1\n", "a\nx <= 1\n", "A\n  x<1\n", Lost},
		"an insertion dropped":       {"a\nb\nc\n", "a\nb\nc\nnew\n", "A\nb\nc\n", Reverted},
		"a deletion back":            {"a\nold\nb\nc\n", "a\nb\nc\n", "a\nold\nb\nC\n", Reverted},
		"only indentation back":      {"if a:\n  b\nc\nd\n", "if a:\n  b\n  c\nd\n", "if a:\n  b\nc\nd\n", Reverted},
		"the same line added elsewhere": {
			"close()\n1\n2\n3\n4\n5\n6\n", "close()\n1\nclose()\n2\n3\n4\n5\n6\n", "close()\n1\n2\n3\n4\n5\n6\nclose()\n", Reverted,
		},
	} {
		if got := Fates(c.before, c.after, c.later); len(got) != 1 || got[0].Fate != c.want {
			t.Errorf("%s: got %+v, want fate %d", name, got, c.want)
		}
	}
}

func TestDropped(t *testing.T) {
	numbers, instead := Dropped("moved\na\ngone\nb\n\tindented\nc\n", "a\ncome\nb\n  indented\nc\nmoved\n")
	if !maps.Equal(numbers, map[int]bool{2: true}) || !instead["come"] || instead["moved"] {
		t.Errorf("got %v, %v", numbers, instead)
	}
}

func TestTraceFindsTheChangesThatASaveTouches(t *testing.T) {
	const rest = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	versions := []string{rest, rest + "first\n", "a\nb\nc\nd\ne\n" + rest + "first\n", "a\nb\nc\nd\ne\n" + rest + "second\n"}
	trace := NewTrace(versions[3], "a\nb\nc\nd\ne\n"+rest)
	var touched []bool
	for i := 3; i > 0; i-- {
		touched = append(touched, trace.Back(Diff(versions[i-1], versions[i])))
	}
	if !slices.Equal(touched, []bool{true, false, true}) {
		t.Errorf("got %v", touched)
	}
}

func TestComplete(t *testing.T) {
	const reference = "a\nb\nc\n"
	for start, want := range map[string]string{"header\n": "", "a\nb\n": "", "A\nc\n": "A\nc\n", "a\nB\nC\n": reference, "c\na\nb\n": ""} {
		if got, ok := Complete(start, reference); ok != (want != "") || ok && got != want {
			t.Errorf("%q: got %q, %t", start, got, ok)
		}
	}
}
