package text

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/plain"
)

const goSource = "func f() {\n\tif a {\n\t\tb(1,  2) // two\n\t}\n\treturn\n}\n"

func TestWhiteSpaceIsForgiven(t *testing.T) {
	inGo := func(old, replacement string) string { return strings.Replace(goSource, old, replacement, 1) }
	const python = "def f():\n    if a:\n        b()\n    c()\n"
	for name, c := range map[string]struct{ file, old, new, want string }{
		"spaces for tabs": {goSource, "    if a {\n        b(1, 2) // two\n    }", "    if z {\n        b(1, 2) // two\n    }",
			inGo("if a", "if z")},
		"a deeper line":   {goSource, "    return", "    for {\n        c()\n    }", inGo("\treturn", "\tfor {\n\t\tc()\n\t}")},
		"a shallower one": {goSource, "    return\n", "    return\n}\nfunc g() {\n", inGo("return\n", "return\n}\nfunc g() {\n")},
		"from the first word": {
			goSource, "if a {\n        b(1, 2) // two\n    }", "if a {\n        c()\n    }\n    d()",
			inGo("b(1,  2) // two\n\t}", "c()\n\t}\n\td()"),
		},
		"trailing space":  {goSource, "\treturn ", "\tpanic(1) ", inGo("return", "panic(1)")},
		"inside a line":   {goSource, "b(1, 2)", "c(3)", inGo("b(1,  2)", "c(3)")},
		"a line removed":  {goSource, "    return\n", "", inGo("\treturn\n", "")},
		"from a line end": {goSource, "\n    return", "", inGo("\n\treturn", "")},
		"the file's own":  {"a \nb\t\nc\n", "a\nb\nc", "a\nb\nd", "a \nb\t\nd\n"},
		"CRLF and BOM":    {plain.BOM + "\ta\r\n\tb\r\n", "  a\n  b\n", "  a\n  x\n  b\n", plain.BOM + "\ta\r\n\tx\r\n\tb\r\n"},
		"dedented": {python, "if a:\n    b()\nc()", "if a:\n    b()\n    x()\ny()",
			"def f():\n    if a:\n        b()\n        x()\n    y()\n"},
		"two for four": {python, "  if a:\n    b()", "  if a:\n    if b:\n      b()",
			"def f():\n    if a:\n        if b:\n            b()\n    c()\n"},
		"tabs for spaces": {python, "\tc()", "\tif c:\n\t\tc()", "def f():\n    if a:\n        b()\n    if c:\n        c()\n"},
	} {
		if got, err := (Edit{Old: c.old, New: c.new, Loose: true}).apply(c.file); got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
		if _, err := (Edit{Old: c.old, New: c.new}).apply(c.file); !errors.Is(err, guard.EditNotFound) {
			t.Errorf("%s: an exact edit gave %v", name, err)
		}
	}
}

func TestNothingElseIsGuessed(t *testing.T) {
	for name, c := range map[string]struct{ file, old, want string }{
		"one wrong character": {goSource, "\tif e {\n\t\tb(1,  2) // two", "are:\n2: \tif a {\n3: \t\tb(1,  2) // two"},
		"pasted number":       {goSource, "5: \treturn\n", "leave out the line numbers\nThe nearest lines are:\n5: \treturn"},
		"nothing like it":     {goSource, "import os", "was not found"},
		"part of a word":      {"integer\n", "int ", "was not found"},
		"other nesting":       {"if a:\n\tb()\nc()\n", "  if a:\n    b()\n    c()", "1: if a:\n2: \tb()\n3: c()"},
		"twice":               {"a\nx\nb\n\n\nc\nx\n", "x", "1: a\n2: x\n3: b\n...\n6: c\n7: x"},
		"twice, loosely": {"\tx\n\t\tx\n", "  x",
			"but for white space\nInclude more of the lines around one of them:\n1: \tx\n2: \t\tx"},
	} {
		_, err := Edit{Old: c.old, New: "new", Loose: true}.apply(c.file)
		if e, ok := errors.AsType[*guard.Error](err); !ok || !strings.HasSuffix(e.Message, c.want) {
			t.Errorf("%s: got %q", name, err)
		}
	}
}

func TestLooseEditChangesOnlyWhatItNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(most int) (s string) {
		for range random.IntN(most) {
			s += []string{"a", "b", "c", " ", "  ", "\t", "\n", "\r\n"}[random.IntN(8)]
		}
		return s
	}
	ink := func(s string) string { return strings.Join(strings.FieldsFunc(fold(s), isBlank), "") }
	for range 50_000 {
		file, edit := text(16), Edit{Old: text(7), New: text(7), Loose: true}
		got, err := edit.apply(file)
		if err != nil || strings.Count(ink(file), ink(edit.Old)) != 1 {
			continue
		}
		before, after := strings.Index(ink(file), ink(edit.Old)), strings.LastIndex(ink(file), ink(edit.Old))
		if want := strings.Replace(ink(file), ink(edit.Old), ink(edit.New), 1); before == after && ink(got) != want {
			t.Fatalf("%#v turned %q into %q", edit, file, got)
		}
	}
}
