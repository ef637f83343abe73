//go:build linux

package scenarios

import (
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// What git has checked out of a commit is nobody's uncommitted work, whoever once wrote it.
func TestGitBringsNobodysWork(t *testing.T) {
	t.Parallel()
	const branches = `git switch -qc side; sed -i 's/^line 2$/side/' d/f; echo new > new; git add -A; git commit -qm side
		git switch -q main; sed -i 's/^line 2$/main/' d/f; git commit -qam main`
	for _, script := range []string{
		"git merge side; git merge --abort", "git cherry-pick side; git cherry-pick --abort", "git merge --squash side; git reset --hard",
		"git checkout HEAD~ -- d/f; git checkout HEAD -- d/f", "git restore -s HEAD~ d/f; git restore d/f", "git revert -n HEAD; git revert --abort",
		"git mv d e; git commit -qm move; git reset --hard HEAD~", "git rm -q --cached d/f; git commit -qm untrack; git clean -fd",
		"git checkout -q --orphan empty; git rm -qrf .",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			const look = "git status --porcelain -uall; git ls-files -co | xargs -r tail -v"
			plain, w := mounttest.Repo(t, files{"d/f": numberedLines(9)}), mounted(t, files{"d/f": numberedLines(9)})
			plain.Must(branches)
			plain.Must(script)
			w.Must(branches)
			w.Agent("A").Must(script)
			equal(t, w.Must(look), plain.Must(look))
			noRefusals(w)
		})
	}
	t.Run("another's merge is aborted", func(t *testing.T) {
		t.Parallel()
		w := mounted(t, files{"d/f": numberedLines(9), "g": "g\n"})
		w.Must(branches + "; ! git merge side && echo by U >> g")
		w.Agent("A").Must("git merge --abort")
		dirty(w, " M g\n")
	})
}

func TestGitWorkFollowsARename(t *testing.T) {
	t.Parallel()
	for script, ends := range map[string]string{
		"git rebase --autostash side": "g", "git switch -m side": "g", "git reset --hard side": "g",
		"mv f g; mv g f": "f", "git mv f g; git reset --hard": "f", "git mv f g; dshfs commit --by me -m move": "g",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			text := numberedLines(20)
			w := mounted(t, files{"f": text})
			w.Must("git switch -qc side; git mv f g; git commit -qm move; git switch -q main")
			w.Must("dshfs run --as B -- sed -i 's/^line 10$/by B/' f")
			w.Must("dshfs run --as C -- sed -i -e '/^line 2$/d' -e 's/^line 15$/by C/' f")
			a := w.Agent("A")
			a.Must(script)
			a.Must("git reset -q --hard")
			dirty(w, " M "+ends+"\n")
			equal(t, workOf(w, "B"), "-line 10\n+by B\n")
			equal(t, workOf(w, "C"), "-line 2\n-line 15\n+by C\n")
			w.Must("dshfs commit --by B -m own; dshfs commit --by C -m own")
			dirty(w, "")
		})
	}
}

func TestGitResetOfAnAutostashThatConflicts(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9)})
	w.Must("git switch -qc side; sed -i 's/^line 5$/side/' f; git commit -qam side; git switch -q main")
	b := w.Agent("B")
	b.Must("sed -i 's/^line 5$/by B/' f")
	w.Agent("A").Must("git rebase --autostash side; git reset --hard")
	w.Has("f", edited(numberedLines(9), "line 5", "side"))
	contains(t, b.Must("dshfs why; dshfs conflicts"), "does not merge", "+by B")
}

func TestCommitOnABranchThatIsNotTheAgents(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "f\n", "g": "g\n"})
	w.Must("git switch -qc side; echo side > f; git commit -qam side; git switch -q main; echo main > f; git commit -qam main")
	a, b := w.Agent("A"), w.Agent("B")
	a.Must("! git rebase side")
	contains(t, b.Must("echo by B >> g; ! dshfs commit --by me -m own"), "rebase")
	a.Must("git rebase --abort; git switch -qc other")
	contains(t, b.Must("! dshfs commit --by me -m own"), "A has switched the branch")
	dirty(w, " M g\n")
	b.Must("dshfs commit --by me -m own")
	dirty(w, "")
}
