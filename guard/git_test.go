package guard

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

func TestCommittedWorkIsNoLongerProtectedButUncommittedIs(t *testing.T) {
	inFolder(t, newRepo(t, "g", text), Options{}, func(t *testing.T, w *world) {
		w.user("cp").on("g").saves(theirs)
		a := w.agent("A")
		a.saves(mine)
		a.on("g").isRefused(mine, policy.OthersWork)
		contains(t, w.why("g").Diff, "+theirs = 0")
	})
}

func TestChangeFromOutsideIsComparedWithTheCommit(t *testing.T) {
	inFolder(t, newRepo(t), Options{}, func(t *testing.T, w *world) {
		a := w.agent("A")
		a.read()
		w.HashContent("f", w.mark("f").Version, []byte(text))
		w.onDisk("f", theirs)
		a.isRefused(mine, policy.Changed)
		contains(t, w.why("f").Diff, "+theirs = 0")
	})
}

func TestIgnoredFileGetsHistoryButNoVerdict(t *testing.T) {
	inFolder(t, newRepo(t, ".gitignore", ".env\n", ".env", text), Options{}, func(t *testing.T, w *world) {
		w.agent("A").on(".env").missesAChange().saves(mine)
		equal(t, w.replaced(".env"), theirs)
	})
}

func TestFileInAnIgnoredFolderGetsNeither(t *testing.T) {
	inFolder(t, newRepo(t, ".gitignore", "out/\n", "out/f", text), Options{}, func(t *testing.T, w *world) {
		s, err := w.Begin(w.agent("A").writer(), "out/f", save.Replace)
		check(t, err)
		equal(t, s, nil)
		check(t, w.agent("A").on("out/f").remove())
		w.hasRecords("out/f")
	})
}

func TestFileThatIsRemovedFromTheRepositoryIsKept(t *testing.T) {
	inFolder(t, newRepo(t), Options{}, func(t *testing.T, w *world) {
		config := w.content(".git/config")
		check(t, w.agent("A").on(".git/config").remove())
		equal(t, w.replaced(".git/config"), config)
	})
}

func TestHistoryOutlivesGitClean(t *testing.T) {
	dir := newRepo(t)
	inFolder(t, dir, Options{}, func(t *testing.T, w *world) { w.user("cp").saves(mine) })
	check(t, exec.Command("git", "-C", dir, "clean", "-fdxq").Run())
	inFolder(t, dir, Options{}, func(t *testing.T, w *world) { equal(t, w.replaced("f"), text) })
}

func TestRefusalOfGitNamesTheAuthorsAndAFewFiles(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		record := history.Change{Path: "f", Author: history.Author{Actor: "A"}, Against: history.Parties{{Actor: "B"}}, Files: strings.Fields("a b c d e f g")}
		w.RecordGitRefusal(record, ReasonTakesLines)
		refusals := w.NewRefusals(w.agent("A").writer())
		equal(t, len(refusals), 1)
		contains(t, refusals[0].Brief("f"), "lines of B", "a, b, c, d, e and 2 more", "dshfs commit --by A")
	})
}
