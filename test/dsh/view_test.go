//go:build linux

package dsh_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestR12TeamCommitsInAnOrderThatWorks(t *testing.T) {
	for name, c := range map[string]struct {
		use, give string
		flags     []string
	}{
		"by the diffs": {"from lib import shout\n", "def shout(): pass\n", nil},
		// No diff shows that one needs the other.
		"by the check": {"import lib; lib.LIMIT\n", "globals()['LIM' + 'IT'] = 1\n", []string{"--check", "python3 app.py"}},
	} {
		for _, tasks := range [][]string{{"@a use", "@b give"}, {"@b give", "@a use"}} {
			t.Run(name+" "+tasks[0], func(t *testing.T) {
				u := newUser(t)
				w := u.forTeam(map[string]string{"app.py": "", "lib.py": ""})
				u.cast(map[string][]Reply{
					"use":  {read("app.py"), write("app.py", c.use)},
					"give": {read("lib.py"), write("lib.py", c.give)},
				})
				u.dsh(slices.Concat([]string{"team", "--commit"}, c.flags, tasks)...)
				expect(t, []string{w.Must("git log --reverse --format=%s"), w.Must("git status --short")},
					"^start\ngive\nuse\n$", "^$")
			})
		}
	}
}

func TestR12TeamLeavesOutWhatFailsTheCheck(t *testing.T) {
	u := newUser(t)
	w := u.forTeam(map[string]string{"app.py": ""})
	u.cast(map[string][]Reply{"break": {bash("echo 'import nothing' >> app.py")}, "note": {write("notes", "fine\n")}})
	u.command("team", "--commit", "--check", "python3 app.py", "@a break", "@b note").exits(1).
		prints("", "a's work is not committed.*No module named 'nothing'.*the check failed")
	expect(t, []string{w.Must("git log --format=%s"), w.Must("git status --short")}, "^note\nstart\n$", "^ M app.py\n$")
	u.command("team", "--check", "true", "note").exits(1).prints("", "add --commit")
}

func TestViewAndCommitWorkInTheSandbox(t *testing.T) {
	mounttest.Need(t, "bwrap")
	for _, backend := range []string{"landlock", "bwrap"} {
		t.Run(backend, func(t *testing.T) {
			u := newUser(t)
			w := u.forTeam(map[string]string{"f": "one\n", ".gitignore": "deps\n", "deps/d": "dep\n"})
			u.env = append(u.env, w.Env[0]) // the PATH with dshfs
			u.configure(fmt.Sprintf("- {id: sandbox, config: {backends: [%s]}}\n", backend))
			u.write(".git/hooks/pre-commit", "#!/bin/sh\necho fixed >> mine; git add mine\n")
			u.check(os.Chmod(u.path(".git/hooks/pre-commit"), 0o755))
			w.Mount()
			defer w.Unmount()
			w.Must("dshfs run --as B -- sh -c 'echo broken >> f'")
			expect(t, u.play(write("mine", "own\n"), bash("dshfs view -- sh -c 'cat f mine deps/d; echo x > deps/d'"),
				bash("dshfs commit --by me -m own")), ok, "one\nown\ndep\n", "The hooks changed mine")
			expect(t, []string{w.Must("git show HEAD:mine; cat deps/d; git status --short")}, "^own\nfixed\ndep\n M f\n$")
		})
	}
}
