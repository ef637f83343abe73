//go:build linux

package scenarios

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// workOf returns the lines that an actor has added and removed.
func workOf(w *mounttest.Workspace, actor string) string {
	w.T.Helper()
	return w.Must(`dshfs diff --by "$1" | grep '^[-+][^-+]' || true`, actor)
}

// threeAtWork returns a checkout with work of every kind by B and the user, a shell of A's, and a look at that work.
func threeAtWork(t *testing.T) (w *mounttest.Workspace, a *mounttest.Shell, others func() string) {
	t.Helper()
	w = mounted(t, files{"shared": numberedLines(30), "b": "b\n", "u": "u\n", "own": "own\n", "deleted": "d\n", "script": "s\n", "image": "\x00a"})
	w.Agent("B").Must(`sed -i 's/^line 10$/by B/' shared; echo by B >> b; mkdir d; echo new > d/new-b; rm deleted
		chmod +x script; printf '\0b' > image; ln -s b link`)
	w.Must("sed -i 's/^line 20$/by U/' shared; echo by U >> u; echo new > new-u; touch empty")
	a = w.Agent("A")
	a.Must("sed -i 's/^line 2$/by A/' shared; echo by A >> own; echo new > own-new")
	return w, a, func() string {
		return w.Must(`git status --porcelain -uall | grep -v own; tail -n +3 shared; cat b u d/new-b new-u image; readlink link
			dshfs diff --by B | grep -v '^ '; dshfs diff --by user | grep -v '^ '`)
	}
}

func TestR1DestructiveGitTakesOwnWorkAlone(t *testing.T) {
	t.Parallel()
	const untracked, tracked = "+new\n", "+by A\n-line 2\n+by A\n"
	for command, left := range map[string]string{
		"git reset --hard": untracked, "git checkout -- .": untracked, "git restore .": untracked, "git clean -fd": tracked,
		"git checkout -f HEAD": untracked, "git add -A; git reset --hard": "",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w, a, others := threeAtWork(t)
			before := others()
			a.Must(command + " && grep -q 'by B' shared && test -e d/new-b && test ! -e deleted")
			equal(t, others(), before)
			equal(t, workOf(w, "A"), left)
			equal(t, w.Must("git fsck --no-dangling"), "")
			contains(t, a.Must("dshfs why"), "is back", "B", "user")
		})
	}
}

func TestGitOfAPersonOrWithForceMeansWhatItSays(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"", "dshfs run --as A --force -- "} {
		w, _, _ := threeAtWork(t)
		w.Must(prefix + "git reset -q --hard && " + prefix + "git clean -qfd")
		dirty(w, "")
	}
}

func TestGitAloneIsAsOnAPlainDisk(t *testing.T) {
	t.Parallel()
	const script = `set -e
		echo 1 >> f; git stash -q; git stash pop -q; git commit -qam one; echo n > n; git add n; git commit -q --amend -m two
		git reset -q --soft HEAD~; git stash -q; cat f; git stash pop -q; git commit -qm three; git switch -qc side HEAD~
		echo s >> g; git commit -qam side; echo more >> g; git rebase -q --autostash main > /dev/null; git reset -q --hard HEAD~
		rm g; git checkout -q -- .; chmod +x f; git restore .; echo x > x; git clean -qf; git revert --no-edit HEAD > /dev/null
		git log --format=%s; git status --porcelain; tail -v *`
	start := files{"f": "f\n", "g": "g\n"}
	w := mounted(t, start)
	equal(t, w.Must(`dshfs run --as A -- bash -c "$1"`, script), mounttest.Repo(t, start).Must(script))
	noRefusals(w)
}

func TestGitWorkIsPutBackAfterACrash(t *testing.T) {
	t.Parallel()
	w, _, others := threeAtWork(t)
	before := others()
	putGitHook(w, "post-checkout", "cd /; touch ~/in; until [ -e ~/go ]; do sleep 0.01; done")
	t.Cleanup(func() { w.RunIn("/", "touch ~/go") })
	w.Must(`dshfs run --as A -- git -c alias.wipe='!git clean -qfd; git checkout -- .' wipe > /dev/null 2>&1 &
		until [ -e ~/in ]; do sleep 0.01; done; ! grep 'by B' shared`)
	w.Kill()
	w.Mount()
	equal(t, others(), before)
	equal(t, workOf(w, "A"), "")
}

func TestGitWorkThatDoesNotMergeBecomesAConflict(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\ntwo\nthree\n"})
	w.Must("git switch -qc side; sed -i s/two/committed/ f; git commit -qam side; git switch -q main")
	b := w.Agent("B")
	b.Must("sed -i 's/two/by B/' f")
	w.Agent("A").Must("git reset -q --hard side")
	w.Has("f", "one\ncommitted\nthree\n")
	contains(t, b.Must("dshfs why"), "does not merge", "dshfs resolve")
	b.Run("dshfs resolve --markers f")
	contains(t, w.Read("f"), "by B\n", "committed\n", "<<<<<<<")
}

func TestR2StashLeavesOthersWork(t *testing.T) {
	t.Parallel()
	for _, stash := range []string{"git stash", "git stash -u", "git stash push -m mine -- shared"} {
		t.Run(stash, func(t *testing.T) {
			t.Parallel()
			w, a, others := threeAtWork(t)
			before, own := others(), workOf(w, "A")
			contains(t, a.Must("! "+stash), "nothing was stashed", "dshfs view --head")
			equal(t, others(), before)
			a.Run("git stash pop")
			equal(t, others()+workOf(w, "A")+w.Must("git stash list; find .git -name '*.lock'"), before+own)

			a.Must("git stash push -qu -- own own-new")
			w.Has("own", "own\n")
			equal(t, others(), before)
			a.Must("git stash pop -q")
			equal(t, others()+workOf(w, "A")+w.Must("git stash list"), before+own)
		})
	}
}

func TestGitStashAndPopLeaveAnAgentFreeToRemoveItsOwnLine(t *testing.T) {
	t.Parallel()
	text := numberedLines(9)
	w := mounted(t, files{"f": text, "../both": edited(text, "line 2", "kept") + "dropped\n", "../one": edited(text, "line 2", "kept")})
	a := w.Agent("A")
	a.Must("cat f; cat ../both > f")
	w.Must("git stash -q; git stash pop -q")
	a.Must("cat f; cat ../one > f")
	w.Has("f", w.Read("../one"))
}

func TestR3Autostash(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ upstream, finish, result string }{
		"clean":    {"sed -i 's/^line 28$/upstream/' shared", "", "by A\n"},
		"abort":    {"echo upstream > c", "git rebase --abort", "by A\n"},
		"continue": {"echo upstream > c", "echo both > c; git add c; GIT_EDITOR=true git rebase --continue", "both\n"},
	} {
		for _, rebase := range []string{"git pull --rebase --autostash . upstream", "git rebase --autostash upstream"} {
			t.Run(name+" "+strings.Fields(rebase)[1], func(t *testing.T) {
				t.Parallel()
				text := numberedLines(30)
				w := mounttest.Repo(t, files{"shared": text, "c": "c\n", "b": "b\n"})
				w.Must("git switch -qc upstream; " + c.upstream + "; git commit -qam upstream; git switch -q main")
				a := w.Mount().Agent("A")
				a.Must("echo by A > c; git commit -qam own; sed -i 's/^line 2$/by A/' shared")
				w.Agent("B").Must("sed -i 's/^line 10$/by B/' shared; echo by B >> b")
				w.Must("sed -i 's/^line 20$/by U/' shared")
				all := func() string { return workOf(w, "A") + "\n" + workOf(w, "B") + "\n" + workOf(w, "user") }
				before := all()
				if c.finish == "" {
					a.Must(rebase)
				} else {
					contains(t, a.Must("! "+rebase), "CONFLICT")
					a.Must("set -e; " + c.finish + "; set +e")
				}
				equal(t, all(), before)
				w.Has("c", c.result)
				equal(t, w.Must("git status --porcelain; git stash list; git branch --show-current"), " M b\n M shared\nmain\n")
				noRefusals(w)
			})
		}
	}
}

func TestR7SurprisingCommitsAreHeldOnce(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"a": "a\n", "b": "b\n", "u": "u\n"})
	a, b := w.Agent("A"), w.Agent("B")
	heldOnce := func(agent *mounttest.Shell, command string, said ...string) {
		t.Helper()
		const look = "git reflog --all; find .git -name '*.lock'"
		before := w.Must(look)
		contains(t, agent.Must("! "+command), append(said, "nothing was committed")...)
		equal(t, w.Must(look), before)
		agent.Must(command)
	}
	w.Must("echo by U >> u")
	a.Must("echo by A >> a; git add -A; git commit -qm 'with the user'; git commit -q --amend -m own")

	b.Must("echo by B >> b")
	a.Must("echo more >> a; git add -A")
	heldOnce(a, "git commit -qm all", "lines of B", "dshfs commit --by A")

	b.Must("echo again >> b; git commit -qam B")
	heldOnce(a, "git commit -q --amend -m mine", "last commit, which is by B")
	b.Must("echo third >> b; dshfs commit --by me -m B")
	heldOnce(a, "git commit -q --amend -m mine", "last commit, which is by B")

	b.Must("echo fourth >> b")
	a.Must("git switch -qc side")
	heldOnce(b, "git commit -qam B", "A has switched the branch", "main to side")

	b.Must("echo last >> b")
	b.Close()
	a.Must("git commit -qam 'B has ended'")
}

func TestR8ResetOfACommitWithOthersWork(t *testing.T) {
	t.Parallel()
	text := numberedLines(20)
	w := mounted(t, files{"f": text})
	w.Must("sed -i 's/^line 10$/by U/' f; echo new by U > u")
	w.Agent("A").Must("sed -i 's/^line 2$/by A/' f; echo a > a; git add -A; git commit -qm all; git reset -q --hard HEAD~1")
	w.Has("f", edited(text, "line 10", "by U"))
	equal(t, workOf(w, "user"), "-line 10\n+by U\n+new by U\n")
	dirty(w, " M f\n?? u\n")
}

func TestR9AuthorsFollowLines(t *testing.T) {
	t.Parallel()
	need(t, "prettier")
	text := strings.NewReplacer("line ", "call(", "\n", ");\n").Replace(numberedLines(30))
	w := mounted(t, files{"f.js": text})
	a := w.Agent("A")
	a.Must(`sed -i "s/^call(2);/byA( 'a' )/" f.js`)
	w.Agent("B").Must(`sed -i "s/^call(10);/byB( 'b' )/" f.js; echo "newByB( 'b' )" > b.js`)
	w.Must(`sed -i "s/^call(20);/byU( 'u' )/" f.js`)
	want := map[string]string{
		"A": "-call(2);\n+byA(\"a\");\n", "B": "+newByB(\"b\");\n-call(10);\n+byB(\"b\");\n", "user": "-call(20);\n+byU(\"u\");\n",
	}
	u := w.Terminal()
	for _, step := range []struct {
		shell   *mounttest.Shell
		command string
	}{
		{a, "prettier --write ."},
		{u, "git stash -qu; sleep 0.1; git stash pop -q"},
		{u, "git diff > ~/patch; git checkout -q -- .; git apply ~/patch"},
	} {
		step.shell.Must(step.command)
		for actor, lines := range want {
			equal(t, actor+" after "+step.command+"\n"+workOf(w, actor), actor+" after "+step.command+"\n"+lines)
		}
	}
	for actor, lines := range want {
		equal(t, w.Must("dshfs commit --by $1 -m own > /dev/null; git show -U0 --format= | grep '^[-+][^-+]'", actor), lines)
	}
	dirty(w, "")
}
