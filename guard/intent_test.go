package guard

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/publish"
)

func TestPutHoldsOnlyUnderItsIntent(t *testing.T) {
	for name, c := range map[string]struct {
		intent func(outdated, current Mark) Intent
		want   error
	}{
		"the current state":   {func(_, current Mark) Intent { return ReplaceIfUnchanged(current) }, nil},
		"the current version": {func(_, current Mark) Intent { return ReplaceIfVersion(current.Version) }, nil},
		"no condition":        {func(_, _ Mark) Intent { return Intent{Unconditional: true} }, nil},
		"an outdated state":   {func(outdated, _ Mark) Intent { return ReplaceIfUnchanged(outdated) }, StaleVersion},
		"no file":             {func(_, _ Mark) Intent { return CreateIfAbsent() }, NotObserved},
		"a part of the file":  {func(_, current Mark) Intent { return Intent{Expect: current, Unread: true} }, NotObserved},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(t *testing.T, w *world) {
				outdated := w.mark("f")
				w.user("cp").saves(theirs)
				_, err := w.Put(w.agent("A").writer(), "f", []byte(mine), 0, c.intent(outdated, w.mark("f")))
				if !errors.Is(err, c.want) {
					t.Fatalf("got %v, want %v", err, c.want)
				}
				equal(t, w.content("f") == mine, c.want == nil)
			})
		})
	}
}

func TestPutCreatesFoldersAndReturnsTheNewMark(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		mark, err := w.Put(w.agent("A").writer(), "new/run.sh", []byte(mine), 0o755, CreateIfAbsent())
		check(t, err)
		equal(t, mark, w.mark("new/run.sh"))
		if runtime.GOOS != "windows" { // which has no executable bit
			equal(t, mark.Mode, 0o755)
		}
	})
}

func TestRefusedPutExplainsItselfAndKeepsTheContentIfAsked(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		outdated := w.mark("f")
		w.agent("B").saves(theirs)
		_, err := w.Put(w.agent("A").writer(), "f", []byte(mine), 0, Intent{Expect: outdated, KeepRefused: true})

		refused, _ := errors.AsType[*Error](err)
		contains(t, refused.Error(), "FS_STALE_VERSION: f: changed by B")
		contains(t, refused.Refusal.Diff, "+theirs = 0")
		w.hasConflicts(mine)
	})
}

func TestPutKeptBringsBackContentFromHistory(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		original := w.mark("f")
		w.user("cp").saves(theirs)
		_, err := w.PutKept(w.user("dshfs").writer(), "f", original, 0, ReplaceIfUnchanged(w.mark("f")))
		check(t, err)
		w.has("f", text)
	})
}

func TestDeleteWantsTheCurrentState(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		outdated := w.mark("f")
		w.user("cp").saves(theirs)
		a := w.agent("A")
		hasCode(t, w.Delete(a.writer(), "f", ReplaceIfUnchanged(outdated)), StaleVersion)
		check(t, w.Delete(a.writer(), "f", ReplaceIfUnchanged(w.mark("f"))))
		equal(t, w.exists("f"), false)
	})
}

func TestChangesSaysWhoHasChangedAFileSinceAMark(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		seen := w.mark("f")
		changes, err := w.Changes("f", seen, nil)
		check(t, err)
		equal(t, changes, nil)

		w.agent("B").saves(theirs)
		changes, err = w.Changes("f", seen, []byte(text))
		check(t, err)
		contains(t, changes.Summary, "changed by B")
		contains(t, changes.Diff, "+theirs = 0")
	})
}

func TestForgetErasesEveryContentOfAFile(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		secret := w.mark("f")
		w.user("cp").saves(mine)
		equal(t, w.History.Has(secret), true)
		_, err := w.Forget("f")
		check(t, err)
		equal(t, w.History.Has(secret), false)
	})
}

func TestClassifyGivesEachErrorACode(t *testing.T) {
	for cause, want := range map[error]Code{
		context.Canceled: Aborted, syscall.ENOENT: NotFound, fs.ErrPermission: PermissionDenied,
		publish.ErrNotRegular: NotRegularFile, publish.ErrTooLarge: TooLarge, syscall.EIO: IOError,
	} {
		err := Classify("f", cause)
		if !errors.Is(err, want) || !errors.Is(err, cause) || IsRefusal(err) {
			t.Errorf("%v became %v, want %s", cause, err, want)
		}
	}
	check(t, Classify("f", nil))
}
