//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestR4CommitByWithRealHooks(t *testing.T) {
	t.Parallel()
	for name, c := range hookRunners {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := numberedLines(20)
			w := c.repo(t, files{"f": text}).Mount()
			a := w.Agent("A")
			a.Must("sed -i 's/^line 2$/bad by A/' f")
			w.Agent("B").Must("sed -i 's/^line 10$/untidy and bad by B/' f; echo bad by B > b")
			w.Must("sed -i 's/^line 18$/untidy by U/' f")

			before := w.Read("f")
			contains(t, a.Must("! dshfs commit --by A -m own 2>&1"), "bad by A", "the pre-commit hook failed")
			w.Has("f", before)

			a.Must("sed -i 's/bad by A/untidy by A/' f")
			for _, who := range []struct {
				shell *mounttest.Shell
				name  string
			}{{a, "A"}, {w.Terminal(), "user"}} {
				if c.failsOnFix {
					contains(t, w.Must("! dshfs commit --by $1 -m own", who.name), "The hooks changed f")
					contains(t, w.Must("dshfs diff --by $1", who.name), "+tidy by") // whoever ran the command
				}
				who.shell.Must("dshfs commit --by " + who.name + " -m own")
			}
			committed := edited(text, "line 2", "tidy by A", "line 18", "tidy by U")
			equal(t, w.Must("git show HEAD~:f"), edited(text, "line 2", "tidy by A"))
			equal(t, w.Must("git show HEAD:f"), committed)
			w.Has("f", edited(committed, "line 10", "untidy and bad by B"))
			equal(t, w.Must("dshfs diff --by B | grep '^+[^+]'"), "+bad by B\n+untidy and bad by B\n")
			equal(t, w.Must("git status --porcelain; git stash list; dshfs diff --by A; dshfs diff --by user"), " M f\n?? b\n")
			noRefusals(w)
		})
	}
}

func TestR6CommitsAtOnceAllLand(t *testing.T) {
	t.Parallel()
	const agents = 8
	w := mounted(t, files{"f": numberedLines(5 * agents), "staged": "one\n"})
	putGitHook(w, "pre-commit", `[ -n "$PLAIN" ] || sleep 0.2`)
	for i := 1; i <= agents; i++ {
		w.Agent(fmt.Sprint("a", i)).Must(fmt.Sprintf("sed -i 's/^line %d$/by a%d/' f; echo new > a%[2]d", 5*i, i))
	}
	w.Must("echo two > staged; git add staged")
	// The plain commits try again, as a person would, when git finds a lock or a moved branch.
	w.Must(`for i in {1..8}; do dshfs commit --by a$i -m "by a$i" & pids+=($!); done
		for i in {1..5}; do
			echo $i > plain
			until git add plain && PLAIN=1 git commit -qm plain plain; do sleep 0.02; done
			if (set -C; : > .git/index.lock); then sleep 0.3; rm .git/index.lock; fi
		done
		for pid in ${pids[@]}; do wait $pid || exit; done`)
	for i := 1; i <= agents; i++ {
		equal(t, w.Must(`git log -p -U0 --format= --grep "by $1" | grep '^[-+][^-+]'`, fmt.Sprint("a", i)),
			fmt.Sprintf("+new\n-line %d\n+by a%d\n", 5*i, i))
	}
	equal(t, w.Must("git log --format= --name-only --grep plain"), strings.Repeat("plain\n", 5))
	dirty(w, "M  staged\n")
}

func TestCommitGoesOnTopOfOneThatGotInFirst(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n", "g": "one\n"})
	w.Agent("A").Must("echo by A >> f")
	putGitHook(w, "pre-commit", "echo hook >> ~/ran")
	putGitHook(w, "commit-msg", `echo "Checked: yes" >> "$1"`)
	putGitHook(w, "post-commit", "git log -1 --format=%s > ~/after; cat u >> ~/after")
	w.Must(`echo by U > u
		dshfs commit --by A -m own -m body --check 'cat g >> ~/ran; until [ -e ~/go ]; do sleep 0.01; done' &
		until grep -qs one ~/ran; do sleep 0.01; done
		echo two > g; git -c core.hooksPath=/none commit -qm plain g; touch ~/go; wait $!`)
	equal(t, w.Must("git log -2 --format=%B; git show HEAD:f HEAD:g"), "own\n\nbody\nChecked: yes\n\nplain\n\none\nby A\ntwo\n")
	equal(t, w.Must("cat ~/ran ~/after"), "hook\none\ntwo\nown\nby U\n")
	dirty(w, "?? u\n")
}

func TestCommitChangesNothingIfItCannotLand(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Agent("A").Must("echo by A >> f")
	const meanwhile = `rm -f ~/go ~/in; dshfs commit --by A -m own --check 'touch ~/in; until [ -e ~/go ]; do sleep 0.01; done' &
		until [ -e ~/in ]; do sleep 0.01; done; `
	for _, c := range [][2]string{
		{"dshfs commit --by nobody -m own", `nobody named "nobody"`},
		{"dshfs commit --by A -m ' '", "the message is empty"},
		{"dshfs commit --by A -m own --check ''", "--check needs a command"},
		{"git -c commit.gpgSign=true -c gpg.program=false -c alias.own='!dshfs commit --by A -m own' own", "failed to sign"},
		{meanwhile + "git switch -qc other; touch ~/go; wait $!", "switched the branch"},
		{"touch .git/index.lock; dshfs commit --by A -m own; code=$?; rm .git/index.lock && exit $code", "another git has held"},
	} {
		result := w.Run(c[0])
		contains(t, result.Output, c[1])
		equal(t, result.Code != 0, true)
		equal(t, w.Must("git log --all --format=%s; git status --porcelain; find .git -name '*.lock'"), "start\n M f\n")
	}
}

func TestCommitCarriesBackWhatHooksChange(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := mounted(t, files{"f": "one\n", "unstaged": "one\n", "theirs": "one\n", "stale": "one\n"})
		w.Agent("A").Must("echo by A >> f")
		w.Agent("B").Must("sed -i s/one/B/ theirs")
		// These hooks are not committed yet.
		w.Must(`git config core.hooksPath hooks; mkdir hooks; printf '#!/bin/sh\n%s\n' "$1" > hooks/pre-commit; chmod +x hooks/*`,
			"echo made > made; chmod +x f; git add made f; git rm -q stale; echo two | tee unstaged theirs > litter")
		output := w.Must(dshfs + " commit --by A -m own --check 'grep -q made made && grep -q one unstaged && test -x f'")
		contains(t, viewed(t, dshfs, output), "The hooks changed made\n", "change to theirs is not in the checkout")
		equal(t, w.Must("git show --format= --name-status; cat theirs made"), "M\tf\nA\tmade\nD\tstale\nB\nmade\n")
		contains(t, w.Must("dshfs diff --by A"), "b/unstaged", "+two\n")
		dirty(w, " M theirs\n M unstaged\n?? hooks/\n")
	})
}

func TestFirstCommitOfARepository(t *testing.T) {
	t.Parallel()
	w := mounttest.Folder(t, nil)
	w.Must("git init -q -b main")
	w.Mount()
	putGitHook(w, "pre-commit", "git diff --cached --name-only")
	w.Must("echo by U > u")
	contains(t, w.Agent("A").Must("echo by A > a; dshfs diff --by me; dshfs commit --by me -m first --check 'test ! -e u'"),
		"+by A\n", "a\n[", "] first\n")
	equal(t, w.Must("git log --format=%s --name-only main"), "first\n\na\n")
	dirty(w, "?? u\n")
}

func TestR12CheckFindsWhatAnotherHasNotCommitted(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"app.py": "", "lib.py": ""})
	w.Agent("B").Must("echo 'def shout(): pass' >> lib.py")
	w.Agent("A").Must("echo 'from lib import shout' >> app.py; python3 -B app.py")
	const commit = "dshfs commit --by $1 -m $1 --check 'python3 app.py'"
	result := w.Run(commit, "A")
	equal(t, result.Code, 1)
	contains(t, result.Output, "cannot import name 'shout'", "nothing was committed, because the check failed", "commit theirs first")
	dirty(w, " M app.py\n M lib.py\n")
	w.Must(commit, "B")
	w.Must(commit, "A")
	equal(t, w.Must("git log --format=%s"), "A\nB\nstart\n")
	dirty(w, "")
}

func TestCommitRunsAHookThatLinksToAnUntrackedScript(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Must(`printf '#!/bin/sh\necho vetoed; exit 1\n' > veto; chmod +x veto; ln -s ../../veto .git/hooks/pre-commit`)
	contains(t, w.Agent("A").Must("echo by A >> f; ! dshfs commit --by A -m own 2>&1"), "vetoed")
}
