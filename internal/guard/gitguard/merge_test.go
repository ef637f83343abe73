package gitguard

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/authorship"
)

// text makes a file with a line for each word. "-" is no file.
func text(words string) authorship.Text {
	if words == "-" {
		return authorship.Text{}
	}
	return authorship.Text{Content: strings.ReplaceAll(words+" ", " ", "\n"), Exists: true}
}

func TestMissingWorkIsPutBack(t *testing.T) {
	const conflict = ""
	for name, c := range map[string]struct{ base, with, now, head, want string }{
		"after a reset":                  {"a b c", "a theirs c", "a b c", "a b c", "a theirs c"},
		"onto another commit":            {"a b c d", "a theirs c d", "a b c new", "a b c new", "a theirs c new"},
		"beside a hook's fix":            {"a b c", "a theirs c", "fixed b c", "a b c", "fixed theirs c"},
		"not twice":                      {"a b c", "a b theirs c", "own a b theirs c", "a b c", "own a b theirs c"},
		"not if a hook has laid it out":  {"a b c", "a b x=1 c", "a b x\t=\t1 c", "a b c", "a b x\t=\t1 c"},
		"not if it is committed":         {"a b c", "a theirs c", "a later c", "a theirs c", "a later c"},
		"the part that was not staged":   {"a c", "a one two c", "a one c", "a c", "a one two c"},
		"a new file":                     {"-", "theirs", "-", "-", "theirs"},
		"a removal":                      {"a", "-", "a", "a", "-"},
		"a file that the commit lacks":   {"a b", "a theirs", "-", "-", "a theirs"},
		"over a commit to the same line": {"a b c", "a theirs c", "a new c", "a new c", conflict},
		"a removal of what has changed":  {"a", "-", "new", "new", conflict},
		"binary over a new commit":       {"\x00a", "\x00theirs", "\x00new", "\x00new", conflict},
	} {
		got, clean := missingPutBack(text(c.base), text(c.with), text(c.now), text(c.head))
		if clean != (c.want != conflict) || clean && got != text(c.want) {
			t.Errorf("%s: got %+v, clean %t", name, got, clean)
		}
	}
}
