//go:build linux

package dsh_test

import (
	"strings"
	"testing"
)

func TestLogLeavesOutHugeDiffs(t *testing.T) {
	for name, c := range map[string]struct {
		filler string
		logged bool
	}{
		"a large file":      {strings.Repeat("an ordinary line\n", 100_000), true},
		"one long line":     {strings.Repeat("minified;", 100_000), false},
		"millions of lines": {strings.Repeat("\n", 2_000_000), false},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.configure("- {id: session, config: {compression: none}}\n")
			u.write("f", c.filler+"before")
			expect(t, u.play(read("f"), edit("f", "before", "after")), ok, "is updated")
			u.expectFile("f", c.filler+"after")
			if log := u.read(u.logPath()); strings.Contains(log, `"diffs"`) != c.logged || len(log) > 200_000 {
				t.Errorf("the log has %d bytes; should it have the diff: %v", len(log), c.logged)
			}
		})
	}
}
