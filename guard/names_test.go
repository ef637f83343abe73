package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

func TestRemovalKeepsTheContentAndTellsWhoeverReadIt(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A")
		a.read()
		check(t, w.user("rm").remove())
		w.hasRecords("f", "delete by user")
		equal(t, w.replaced("f"), text)

		a.wasRefused(a.save(mine), policy.Deleted)
		contains(t, w.why("f").Summary, "deleted by user (rm)")
		a.saves(mine)
	})
}

func TestFileThatIsTooLargeToReadIsKeptWhenRemoved(t *testing.T) {
	inFolder(t, newFolder(t, ".dshfs.yaml", "history: {max_file: 10}"), Options{}, func(t *testing.T, w *world) {
		check(t, w.user("rm").remove())
		equal(t, w.replaced("f"), text)
	})
}

func TestFileThatIsTooLargeToKeepIsListedWhenChangedInPlace(t *testing.T) {
	inFolder(t, newFolder(t, ".dshfs.yaml", "history: {max_file: 10}"), Options{}, func(t *testing.T, w *world) {
		dd := w.user("dd")
		s, err := w.Begin(dd.writer(), "f", save.Modify)
		check(t, err)
		dd.write(s, mine)
		check(t, commit(s))
		equal(t, fmt.Sprint(w.NotKept()), "[f]")
	})
}

func TestRefusedSaveThatBeganWithARemovalPutsTheFileBack(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim").missesAChange()
		vim.read()
		check(t, vim.remove())
		vim.wasRefused(vim.save(mine), policy.Undoes)
		w.has("f", theirs)
		w.hasConflicts(mine)
	})
}

func TestSaveByRenameIsJudgedLikeAnyOther(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim").missesAChange()
		vim.on("tmp").saves(mine)
		vim.wasRefused(vim.rename("tmp", "f"), policy.Changed)
		w.has("f", theirs)

		vim.read()
		vim.on("tmp").saves(both)
		check(t, vim.rename("tmp", "f"))
		w.has("f", both)
		equal(t, w.replaced("f"), theirs)
	})
}

func TestMergeModeMergesASaveByRename(t *testing.T) {
	inWorld(t, Options{Merge: true}, func(t *testing.T, w *world) {
		vim := w.user("vim").missesAChange()
		vim.on("tmp").saves(mine)
		check(t, vim.rename("tmp", "f"))
		w.has("f", both)
	})
}

func TestReadFollowsTheFileThatItsReaderRenames(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		bash := w.user("bash")
		bash.read()
		check(t, bash.rename("f", "g"))
		w.hasRecords("f", "move-out by user")
		w.hasRecords("g", "move-out by user", "move-in by user")

		w.user("cp").on("g").saves(theirs)
		bash.on("g").isRefused(mine, policy.Changed)
	})
}

func TestWriterOfARenamedFileIsToldTheNewName(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A")
		a.read()
		check(t, w.user("mv").rename("f", "g"))
		a.wasRefused(a.save(mine), policy.Deleted)
		contains(t, w.why("f").Next, "It is now g")
	})
}

func TestStaleEditorMayMoveTheFileAsideButNotCreateItAnew(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim").missesAChange()
		check(t, vim.rename("f", "f~"))
		vim.wasRefused(vim.save(mine), policy.Changed)
		check(t, vim.rename("f~", "f"))
		w.has("f", theirs)
		vim.isRefused(mine, policy.Changed)
	})
}

func TestNobodyWritesWhileAnEditorHasTheFileAside(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim")
		vim.read()
		check(t, vim.rename("f", "f~"))

		cp := w.user("cp")
		cp.wasRefused(cp.save(theirs), policy.Changed)
		cp.wasRefused(cp.on("f~").save(theirs), policy.Changed)
		vim.saves(mine)
	})
}

func TestExchangeIsASaveOfBothFiles(t *testing.T) {
	inFolder(t, newFolder(t, "g", mine), Options{}, func(t *testing.T, w *world) {
		exchange := func(p process) error {
			_, err := w.Rename(p.writer(), "g", "f", true, func() error {
				return errors.Join(w.Root.Rename("f", "x"), w.Root.Rename("g", "f"), w.Root.Rename("x", "g"))
			})
			return err
		}
		stale := w.user("mv").missesAChange()
		stale.wasRefused(exchange(stale), policy.Changed)

		check(t, exchange(w.user("mv")))
		equal(t, w.replaced("f"), theirs)
		equal(t, w.replaced("g"), mine)
	})
}

func (p process) renameFolder(from, to string) error {
	return p.RenameFolder(p.writer(), from, to, false, func() error { return p.Root.Rename(from, to) })
}

func TestHistoryAndReadsFollowAFoldersRename(t *testing.T) {
	inFolder(t, newFolder(t, "old/sub/f", text), Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim")
		vim.on("old/sub/f").missesAChange()
		check(t, w.user("mv").renameFolder("old", "new"))

		w.hasRecords("old/sub/f", "write by user", "move-out by user")
		w.hasRecords("new/sub/f", "write by user", "move-out by user", "move-in by user")
		vim.on("new/sub/f").isRefused(mine, policy.Changed)
	})
}

func TestFolderThatMovesOutOfTheGuardsScopeIsKept(t *testing.T) {
	inFolder(t, newFolder(t, "src/f", text), Options{}, func(t *testing.T, w *world) {
		check(t, w.user("mv").renameFolder("src", "node_modules"))
		equal(t, w.replaced("src/f"), text)
	})
}

func TestOldCopyOfAFolderCannotTakeItsPlace(t *testing.T) {
	inFolder(t, newFolder(t, "src/f", text, "backup/f", text), Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").on("src/f").missesAChange()
		check(t, a.renameFolder("src", "broken"))
		hasCode(t, a.renameFolder("backup", "src"), StaleVersion)
	})
}

func TestSymlinkIsRecordedWithItsTarget(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		ln := w.agent("A")
		check(t, w.CreateLink(ln.writer(), "link", func() error { return os.Symlink("f", filepath.Join(w.Dir, "link")) }))
		check(t, ln.on("link").remove())
		w.hasRecords("link", "create by A", "delete by A")
		equal(t, w.replaced("link"), "f")
	})
}

func TestInStrictModeATouchMakesOnlyOthersStale(t *testing.T) {
	inWorld(t, Options{Strict: true}, func(t *testing.T, w *world) {
		toucher, other := w.user("vim"), w.user("vim")
		toucher.read()
		other.read()
		check(t, w.ChangeMetadata(toucher.writer(), "f", func() error { return w.Root.SetMtime("f", 1) }))
		other.isRefused(theirs, policy.Changed)
		toucher.saves(mine)
	})
}

func TestOnlyTheExecutableBitOfAModeIsAChange(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		before, err := w.Root.Stat("f")
		check(t, err)
		for actor, mode := range map[identity.Actor]fs.FileMode{"A": 0o600, "B": 0o755} {
			after := before
			after.Mode = mode
			w.ChangedMode(w.agent(actor).writer(), "f", before, after)
		}
		changes := slices.Collect(w.History.ModeChanges("f"))
		equal(t, len(changes), 1)
		equal(t, changes[0].Actor, "B")
	})
}
