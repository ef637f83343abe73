//go:build linux

package dsh_test

import (
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

const mergedWithBob = "^f is updated. Your edit was merged with a change by [^\n]*bob.*\n-two\n\\+TWO\n"

func TestStaleEditMerges(t *testing.T) {
	for name, enable := range map[string]func(*user){
		"by config":           func(u *user) { u.inRepository(false); u.configure("- {id: files, config: {merge: true}}") },
		"by the mount's flag": func(u *user) { u.inRepository(false).Mount("--merge") },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			enable(u)
			u.write("f", "one\ntwo\n")
			// The change that was shown counts as seen, so a whole write may follow.
			expect(t, u.play(read("f"), edit("f", "one", "ONE").Once(u.bob("two", "TWO")), write("f", "ONE\nTWO\nthree\n")), ok, mergedWithBob, ok)
			u.expectFile("f", "ONE\nTWO\nthree\n")
		})
	}
}

func TestMergeNeverCostsAChange(t *testing.T) {
	for name, c := range map[string]struct {
		reply Reply
		want  []string
		file  string
	}{
		"the same line":       {edit("f", "two", "2"), []string{staleByBob}, "one\nTWO\n"},
		"the same change":     {edit("f", "two", "TWO"), []string{staleByBob}, "one\nTWO\n"},
		"text not yet seen":   {edit("f", "TWO", "2"), []string{staleByBob}, "one\nTWO\n"},
		"a whole write":       {write("f", "ONE\ntwo\n"), []string{staleByBob}, "one\nTWO\n"},
		"a write in its wake": {Together(edit("f", "one", "ONE"), write("f", "1\ntwo\n")), []string{mergedWithBob, "FS_STALE"}, "ONE\nTWO\n"},
		"a command in its wake": {Together(edit("f", "one", "ONE"), bash("echo 1 > f"), write("f", "1\n")),
			[]string{mergedWithBob, "FS_STALE", "FS_STALE"}, "ONE\nTWO\n"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.inRepository(true)
			u.configure("- {id: files, config: {merge: true}}")
			u.write("f", "one\ntwo\n")
			expect(t, u.play(read("f"), c.reply.Once(u.bob("two", "TWO")))[1:], c.want...)
			u.expectFile("f", c.file)
		})
	}
}

func TestStrictMountOverrulesMerge(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.write("f", "one\ntwo\n")
	w.Mount("--strict")
	u.script(read("f"), edit("f", "one", "ONE").Once(u.bob("two", "TWO")))
	u.dsh("--merge", "task")
	expect(t, u.results(), ok, staleByBob)
}
