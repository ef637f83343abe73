package team

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/authorship"
)

func TestCommitsFollowWhatTheyUse(t *testing.T) {
	adds := func(actor, file, line string) Status {
		before := authorship.Text{Exists: strings.HasPrefix(file, "old")}
		diff := authorship.Unified(file, before, authorship.Text{Exists: true, Content: line + "\n"})
		return Status{Name: actor, State: Completed, Changes: []Change{{actor, file, diff}}}
	}
	for name, c := range map[string]struct {
		statuses []Status
		want     string
	}{
		"unrelated": {[]Status{adds("a", "old.go", "x()"), adds("b", "old.go", "func y() {}")}, "ab"},
		"a method":  {[]Status{adds("a", "old.go", "s.Stop()"), adds("b", "old.go", "func (s *S) Stop() {}")}, "ba"},
		"an import": {[]Status{adds("a", "old.js", "import './date-utils'"), adds("b", "src/date-utils.js", "")}, "ba"},
		"a local":   {[]Status{adds("a", "old.js", "f(x)"), adds("b", "old.js", "  const x = 1")}, "ab"},
		"a chain": {[]Status{
			adds("a", "old.py", "two()"), adds("b", "old.py", "def two(): one()"), adds("c", "old.py", "def one(): pass"),
		}, "cba"},
		"a circle": {[]Status{adds("a", "old.rs", "fn one() { two() }"), adds("b", "old.rs", "fn two() { one() }")}, "ab"},
	} {
		got := ""
		for _, w := range inOrder(worksOf(c.statuses)) {
			got += w.actor
		}
		if got != c.want {
			t.Errorf("%s: the order is %s, want %s", name, got, c.want)
		}
	}
}
