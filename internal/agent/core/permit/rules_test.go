package permit

import (
	"strings"
	"testing"
)

func FuzzRules(f *testing.F) {
	f.Add("a=$(b 'c' \\\n\"d\") | { e <<X\n`f \\`g\\``\nX\n}", "{a,b}/**/[c]*")
	f.Fuzz(func(t *testing.T, script, pattern string) {
		rules := Rules{{Command: "rm *", Action: Deny}, {Command: pattern, Action: Deny}, {Tool: pattern, Path: pattern, Action: Deny}}
		if rules.Check() != nil || strings.Count(pattern, "{") > 8 {
			return
		}
		q := query{tools: []string{"bash"}, root: "/work", path: "/work/" + script}
		if rules.decideScript(q, "rm f\n"+script) == Allow {
			t.Error("a forbidden command was allowed")
		}
	})
}
