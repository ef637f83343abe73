//go:build linux

package scenarios

import (
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestR10Filters(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]string{
		"git-lfs": "git lfs install --local && git lfs track '*.txt'",
		"tr":      "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'; echo '*.txt filter=up' > .gitattributes",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			need(t, name)
			text := numberedLines(20)
			w := mounttest.Repo(t, files{"x": ""})
			w.Write("f.txt", text)
			w.Write("same.txt", text)
			w.Must(install + " && git add -A && git commit -qm filtered")
			a := w.Mount().Agent("A")
			equal(t, w.Must("dshfs blame same.txt | grep -c 'line [0-9]' || true"), "0\n")
			a.Must("sed -i 's/^line 2$/by a/' f.txt")
			w.Agent("B").Must("sed -i 's/^line 10$/by b/' f.txt")
			equal(t, workOf(w, "A"), "-line 2\n+by a\n")
			equal(t, workOf(w, "user"), "")
			equal(t, w.Must("dshfs blame f.txt | grep -c -e 'line [0-9]' -e 'by [ab]'"), "4\n")

			a.Must("dshfs commit --by A -m own")
			equal(t, w.Must("git cat-file --filters HEAD:f.txt"), edited(text, "line 2", "by a"))
			equal(t, w.Must("git show HEAD:f.txt | grep -c 'line 3' || true"), "0\n")

			a.Must("sed -i 's/^line 18$/more by a/' f.txt; git reset -q --hard")
			w.Has("f.txt", edited(text, "line 2", "by a", "line 10", "by b"))
			equal(t, workOf(w, "B"), "-line 10\n+by b\n")
			w.Must("dshfs undo --by B")
			dirty(w, "")
		})
	}
}

func TestR10Modes(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "f\n"})
	a := w.Agent("A")
	a.Must("chmod +x f")
	contains(t, w.Must("dshfs blame f"), "A", "mode 100755")
	equal(t, w.Must("dshfs diff --by A"), w.Must("git diff"))
	w.Must("dshfs undo --by A")
	dirty(w, "")

	a.Must("chmod +x f")
	w.Agent("B").Must("echo by B >> f; dshfs commit --by B -m text")
	contains(t, w.Must("git ls-tree HEAD f"), "100644")
	a.Must("dshfs commit --by A -m mode")
	contains(t, w.Must("git ls-tree HEAD f"), "100755")
	dirty(w, "")

	a.Must("git config core.fileMode false; chmod -x f")
	equal(t, w.Must("dshfs diff --by A"), "")
	a.Must("echo by A >> f; dshfs commit --by A -m text")
	contains(t, w.Must("git ls-tree HEAD f"), "100755")
	dirty(w, "")
}

func TestR10NestedCheckouts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ dir, add, remove string }{
		"submodule": {
			"sub", "git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib sub; git commit -qm sub",
			"git submodule -q deinit sub",
		},
		"worktree":         {"side", "git worktree add -q side", "git worktree remove side"},
		"ignored worktree": {"ignored/side", "git worktree add -q ignored/side", "git worktree remove ignored/side"},
		"clone":            {"clone", "git clone -q . clone", "rm -rf clone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := numberedLines(20)
			w := mounted(t, files{"f": text, ".gitignore": "ignored/\n"})
			w.Must(c.add)
			a, b := w.Agent("A"), w.Agent("B")
			a.Must("cd " + c.dir + "; old=$(cat f); " + pause)
			b.Must("cd " + c.dir + "; sed -i 's/^line 10$/by B/' f")
			a.Refused(`cat <<< "$old" > f`)
			a.Must("sed -i 's/^line 2$/by A/' f")
			equal(t, a.Must("dshfs diff --by A | grep '^[-+][^-+]'"), "-line 2\n+by A\n")
			a.Must("git reset -q --hard")
			w.Has(c.dir+"/f", edited(text, "line 10", "by B"))

			b.Must("dshfs commit --by B -m own")
			equal(t, b.Must("git status --porcelain; git show HEAD:f"), edited(text, "line 10", "by B"))
			equal(t, w.Must("git show HEAD:f"), text)
			b.Must("echo more >> f; dshfs undo --by B; git diff --exit-code; git reset -q --hard HEAD~; cd /")

			w.Must(`dshfs run --as C -- $1 || ! dshfs why`, c.remove)
			a.Close()
			b.Close()
			w.Unmount()
		})
	}
}
