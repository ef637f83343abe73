//go:build linux

package scenarios

import (
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// The remedies, where they change many files.

func TestRemediesTakeHardLinksForOneFile(t *testing.T) {
	t.Parallel()
	for _, remedy := range []string{"dshfs restore --yes", "dshfs undo --by A"} {
		w := mounttest.Repo(t, files{"a": "one\n", "b": "one\n", "c": "one\n"})
		w.Must("ln -f a b")
		w.Mount()
		w.Agent("A").Must("cat a b c; echo two > a; echo two > c")
		w.Must(remedy)
		equal(t, w.Must("cat a b c; stat -c %h a"), "one\none\none\n2\n")
	}
}

func TestSharesOfAFileAndAFolderThatSwapKinds(t *testing.T) {
	t.Parallel()
	for _, remedy := range []string{"dshfs undo --by A", "dshfs commit --by A -m swap"} {
		w := mounted(t, files{"d/f": "one\n", "f": "two\n"})
		w.Agent("A").Must("rm -r d f; echo file > d; mkdir -p f/deep; echo new > f/deep/g")
		contains(t, w.Must("dshfs diff --by A"), "-one\n", "-two\n", "+file\n", "+new\n")
		w.Must(remedy)
		dirty(w, "")
	}
}

func TestUndoKeepsAnothersFileInAFolderThatIsInTheWay(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Agent("A").Must("rm f; mkdir f")
	w.Agent("B").Must("echo by B > f/g")
	contains(t, w.Must("! dshfs undo --by A 2>&1"), "f: ", "not a regular file")
	w.Has("f/g", "by B\n")
}

func TestCommitOfManyFilesUsesTheirFilters(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".gitattributes": "*.up filter=upper\n", "shared.up": numberedLines(9)})
	w.Must("git config filter.upper.clean 'tr a-z A-Z'")
	w.Agent("A").Must(`for i in {1..150}; do echo "file $i" > "-$i.up"; done; echo odd > $'"new\nline'; sed -i s/1/one/ shared.up`)
	w.Agent("B").Must("sed -i s/9/nine/ shared.up")
	w.Must("dshfs commit --by A -m many")
	equal(t, w.Must(`git show HEAD:-1.up HEAD:-150.up HEAD:$'"new\nline'; git show HEAD:shared.up | sed -n '1p;$p'`),
		"FILE 1\nFILE 150\nodd\nLINE ONE\nLINE 9\n")
	dirty(w, " M shared.up\n")
}

func TestCommitTakesNothingThatIsWrittenWhileItRuns(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".gitattributes": "a filter=meddle\n"})
	w.Agent("A").Must("echo by A > a; echo by A > b")
	w.Must(`git config filter.meddle.clean 'echo by U >> b; cat'; dshfs commit --by A -m own`)
	equal(t, w.Must("git show HEAD:b"), "by A\n")
}

func TestResolveAllMergesEachIntoTheLast(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9)})
	w.Must(`v=$(dshfs stat f); cp f ../old; sed -i s/1/one/ f
		for change in s/5/five/ s/9/nine/ s/5/five/; do ! sed $change ../old | dshfs write f --if-version $v; done`)
	contains(t, w.Must("dshfs resolve --all ."), "Merged into f\n")
	equal(t, w.Must("grep -v '[0-9]' f; dshfs conflicts"), "line one\nline five\nline nine\nNo conflicts.\n")
}

func TestRestoreTakesBackTheWholeCommand(t *testing.T) {
	t.Parallel()
	for _, command := range []string{
		"mv a b", "mv a empty", "mv link b",
		`python3 -c 'import os; os.rename("a", "c"); os.remove("c")'`,
		`python3 -c 'open("a", "w").write("new"); open("a", "a").write("more")'`,
	} {
		w := mounttest.Repo(t, files{"a": "a\n", "b": "b\n", "empty": ""})
		w.Must("ln -s a link; git add link; git commit -qm link")
		w.Mount().Must(command)
		w.Must("dshfs restore")
		dirty(w, "")
	}
}

func TestUndoKeepsWhatWasUncommittedBeforeTheMount(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": numberedLines(9)})
	w.Must("sed -i s/9/nine/ f")
	w.Mount().Agent("A").Must("sed -i s/1/one/ f; sed -i s/one/uno/ f")
	w.Must("git commit --allow-empty -qm unrelated; dshfs undo --by A")
	w.Has("f", edited(numberedLines(9), "line 9", "line nine"))
}

func TestUndoLeavesWhatIsCommittedOrIgnored(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".gitignore": "*.log\n", "f": "one\n", "gone": "one\n"})
	w.Must("echo one > x.log; git init -q nested; echo one > nested/f; git -C nested add f; git -C nested commit -qm one; git branch old")
	w.Must(`dshfs run --as A -- bash -ec "$1"`, `cat f gone nested/f; echo two > f; rm gone; git commit -qam two; git switch -q old; git switch -q -
		sleep 0.1; echo two > nested/f; git -C nested commit -qam two; echo two > x.log; echo own > y.log; rm y.log`)
	equal(t, w.Must("dshfs undo --by A"), "A has no uncommitted changes.\n")
	w.Unmount()
	equal(t, w.Must("dshfs undo --by A"), "A has no uncommitted changes.\n")
}

func TestFileRenamedOverItsLookalikeIsUncommitted(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"a": "aaa\n", "b": "bbb\n"})
	w.Must("touch -d 2020-01-01 a b; git status")
	w.Mount().Agent("A").Must("mv a b")
	contains(t, w.Must("dshfs blame b"), "aaa")
}

func TestUndoLeavesThePartOfASaveThatWasCommitted(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9)})
	w.Agent("A").Must("sed -i -e s/1/one/ -e /3/d -e /6/d -e s/9/nine/ f; seq 4 > new")
	w.Must(`stage() { git update-index --add --cacheinfo "100644,$(git hash-object -w --stdin),$1"; }
		git show HEAD:f | sed -e s/1/one/ -e /3/d | stage f; seq 2 | stage new; git commit -qm part`)
	w.Must("dshfs undo --by A")
	dirty(w, "")
}

func TestHistoryOfAFolderWhoseNameAFileHasTaken(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"d/e/f": "one\n"})
	w.Must("rm -r d; echo file > d")
	equal(t, w.Must("dshfs show d/e/f"), "one\n")
	contains(t, w.Must("! dshfs restore d/e/f 2>&1"), "not a directory")
	w.Has("d", "file\n")
}

func TestOldNameShowsWhatAFoldersRenameTookAway(t *testing.T) {
	t.Parallel()
	w := mounttest.Folder(t, files{"d/f": "one\n"}).Mount()
	w.Must("echo two >> d/f; mv d e; echo three >> e/f; mv e g")
	equal(t, w.Must("dshfs show d/f@1; dshfs show d/f@2"), "one\ntwo\none\n")
}

func TestRemediesFollowNoLinkThatReplacedAFolder(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"d/e/f": "one\n", "../outside/kept": ""})
	w.Agent("A").Must("ln -s f d/e/link; git add d; git commit -qm link; rm -r d")
	w.Agent("B").Must("ln -s ../outside d")
	for _, remedy := range []string{"dshfs undo --by A", "dshfs restore"} {
		equal(t, w.Run(remedy).Code, 1)
		equal(t, w.Must("ls -A ../outside"), "kept\n")
	}
}

func TestUndoBringsBackNothingThatTheActorDiscarded(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(9), "g": numberedLines(9)})
	a := w.Agent("A")
	a.Must("sed -i s/1/one/ f g; echo scratch > new")
	w.Agent("B").Must("sed -i s/9/nine/ f; dshfs commit --by B -m own; sleep 0.02")
	a.Must("sed -i s/one/1/ f g; sed -i s/5/five/ g; rm new")
	w.Must("dshfs undo --by A")
	dirty(w, "")
}

func TestUndoByMeIsRecordedUnderTheCallersName(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Agent("A").Must("echo two >> f; dshfs undo --by me")
	contains(t, w.Must("dshfs restore --dry-run 2>&1"), "Undo A")
}
