package guard

import (
	"os"
	"testing"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/save"
)

func TestSaveIsPublishedWholeAndKeepsWhatItReplaces(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		s := w.agent("A").begin(mine)
		w.has("f", text)

		check(t, commit(s))
		w.has("f", mine)
		w.hasRecords("f", "write by A")
		equal(t, w.replaced("f"), text)
	})
}

func TestSaveOfTheSameBytesIsNoChange(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim")
		vim.read()
		w.agent("A").saves(text)
		w.hasRecords("f")
		vim.saves(mine)
	})
}

func TestNewFileIsRecordedAsCreated(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.agent("A").on("new").saves(mine)
		w.hasRecords("new", "create by A")
		w.agent("B").on("new").isRefused(theirs, policy.OthersWork)
	})
}

func TestChangeInPlaceKeepsTheOldContentAndMakesReadersStale(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim")
		vim.read()
		dd := w.user("dd")
		s, err := w.Begin(dd.writer(), "f", save.Modify)
		check(t, err)
		dd.write(s, theirs)
		check(t, commit(s))

		equal(t, w.replaced("f"), text)
		vim.wasRefused(w.JudgeOpen(vim.writer(), "f"), policy.Changed)
	})
}

func TestOpenThatWritesNothingMakesNobodyStale(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim")
		vim.read()
		s, err := w.Begin(w.user("dd").writer(), "f", save.Modify)
		check(t, err)
		check(t, commit(s))
		w.hasRecords("f")
		vim.saves(mine)
	})
}

func TestStaleWriterMayAppendAndStaysStale(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		bash := w.user("bash").missesAChange()
		s, err := w.Begin(bash.writer(), "f", save.Append)
		check(t, err)
		bash.write(s, theirs+"more\n")
		check(t, commit(s))

		w.hasRecords("f", "write by user", "append by user")
		bash.isRefused(mine, policy.Changed)
	})
}

func TestAppendDuringASaveLandsAfterTheSavedContent(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		s := w.agent("A").begin(mine)
		check(t, s.Carry(w.agent("B").writer(), []byte("more\n"), func() error {
			w.onDisk("f", text+"more\n")
			return nil
		}))
		check(t, commit(s))

		w.has("f", mine+"more\n")
		w.hasRecords("f", "write by A", "append by B")
	})
}

func TestLockHolderIsNotRefusedForTheFileThatItLocks(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		p := w.user("sqlite3").missesAChange()
		check(t, w.Judge(p.writer().WithLock("f"), "f", save.Modify))
		p.wasRefused(w.Judge(p.writer().WithLock("other"), "f", save.Modify), policy.Changed)
	})
}

func TestSaveByAKilledWriterBecomesAConflict(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		s := w.user("python3").begin("one = 1")
		check(t, s.Flush(func() bool { return true }))
		hasCode(t, commit(s), IOError)

		w.has("f", text)
		w.hasConflicts("one = 1")
		equal(t, w.why("f").Reason, ReasonInterrupted)
	})
}

func TestRefusalForContentComesAlreadyAtTheWriteAndTheClose(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").missesAChange()
		a.run("bash", func(bash process) {
			bash.read()
			s, err := bash.open()
			check(t, err)
			s.Changing(bash.writer())
			hasCode(t, s.Write([]byte(mine), 0), StaleVersion)
			hasCode(t, s.Flush(func() bool { return false }), StaleVersion)
			bash.wasRefused(commit(s), policy.Undoes)
		})
		w.hasConflicts(mine)
	})
}

func TestSuccessfulRetryEndsTheConflict(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").missesAChange()
		a.read()
		a.isRefused(mine, policy.Undoes)
		w.hasConflicts(mine)
		a.saves(both)
		w.hasConflicts()
	})
}

func TestAnotherProgramEndsAConflictOnlyByMakingItsChange(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim").missesAChange()
		vim.read()
		vim.isRefused(mine, policy.Undoes)
		w.user("cp").saves(theirs + "unrelated\n")
		w.hasConflicts(mine)
		w.user("cp").saves(both)
		w.hasConflicts()
	})
}

func TestChangeFromOutsideDuringASaveRefusesIt(t *testing.T) {
	inFolder(t, newRepo(t), Options{}, func(t *testing.T, w *world) {
		vim := w.user("vim")
		vim.read()
		s := vim.begin(mine)
		w.onDisk("f", theirs)

		vim.wasRefused(commit(s), policy.Changed)
		w.has("f", theirs)
		w.hasRecords("f", "write by outside")
		w.hasConflicts(mine)
	})
}

func TestDoubtfulSaveLosesToAnotherWriter(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").missesAChange()
		a.read()
		s, err := a.open()
		check(t, err)
		equal(t, s.LikelyRefused(), true)
		a.write(s, both)
		equal(t, s.LikelyRefused(), false)

		s.RefuseOvertaken(w.agent("B").writer())
		a.wasRefused(commit(s), policy.Changed)
		contains(t, w.why("f").Summary, "changed by B")
		w.hasConflicts(both)
	})
}

func TestChangeThroughOneHardLinkIsRecordedForBoth(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		check(t, w.Root.Link("f", "twin"))
		dd := w.user("dd")
		s, err := w.Begin(dd.writer(), "f", save.Modify)
		check(t, err)
		s.AddHardLink("twin")
		dd.write(s, mine)
		check(t, commit(s))
		w.hasRecords("twin", "write by user")
	})
}

func TestWritesIntoAFileThatWasReplacedAreKept(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		old, err := w.Root.Open("f", os.O_RDWR|os.O_APPEND, 0)
		check(t, err)
		defer old.Close()
		w.user("sed").saves(mine)
		_, err = old.WriteString("late\n")
		check(t, err)

		check(t, w.KeepDisplacedWrites(w.user("make").writer(), "f", old, int64(len(text))))
		w.hasConflicts(text + "late\n")
		contains(t, w.why("f").Advice("f"), "`dshfs resolve f`")
	})
}

func TestShellMayRedirectAToolOverItsOwnOutputAlone(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		redirect := func(agent identity.Actor, tool, content string) error {
			bash := w.start(w.agent(agent).id, identity.Image{Actor: agent}, "bash")
			s, err := bash.open()
			check(t, err)
			s.Changing(w.start(bash.id, *bash.id.Image(), tool).writer())
			_ = s.Write([]byte(content), 0) // Commit has the same error
			return commit(s)
		}
		check(t, redirect("A", "pytest", "1 passed\n"))
		check(t, redirect("B", "pytest", "2 passed\n"))
		hasCode(t, redirect("C", "make", "built\n"), NotObserved)
		w.has("f", "2 passed\n")
	})
}
