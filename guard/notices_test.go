package guard

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

func TestAgentIsToldOfEachRefusalOnce(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A").missesAChange()
		a.isRefused(mine, policy.Changed)

		refusals := w.NewRefusals(a.writer())
		equal(t, len(refusals), 1)
		contains(t, refusals[0].Brief("f"), "refused your write to f", "changed by user (cp)", "\n|+theirs = 0\n", "Read the file again")
		equal(t, len(w.NewRefusals(a.writer())), 0)
	})
}

func TestDiffThatIsCutIsNoEvidence(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		a := w.agent("A")
		a.read()
		a.pause()
		w.user("cp").saves(text + strings.Repeat("a long line of theirs\n", 500))
		a.isRefused(mine, policy.Changed)

		contains(t, w.NewRefusals(a.writer())[0].Brief("f"), "the diff is cut here")
		a.read()
		a.isRefused(mine, policy.Undoes)
	})
}

func TestPersonIsToldHowToOverwrite(t *testing.T) {
	inFolder(t, newFolder(t, "it's here", text), Options{}, func(t *testing.T, w *world) {
		w.user("vim").on("it's here").missesAChange().isRefused(mine, policy.Changed)
		contains(t, w.why("").Advice("it's here"), "Reload the file", `dshfs allow 'it'\''s here'`)
	})
}

func TestLossIsListedUntilItsLinesAreBack(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.agent("A").saves(theirs)
		w.user("cp").saves(mine)
		losses := w.RecentLosses()
		equal(t, len(losses), 1)
		contains(t, losses[0].Brief("f"), "user (cp) has changed f", "|-theirs = 0")

		w.user("cp").saves(both)
		equal(t, len(w.RecentLosses()), 0)
	})
}

func TestAgentIsToldOfALossToAChangeFromOutside(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world) {
		w.agent("A").saves(theirs)
		w.onDisk("f", mine)
		_, err := w.FileHistory("f") // any look at the file finds the change
		check(t, err)

		losses := w.NewLosses("A")
		equal(t, len(losses), 1)
		equal(t, losses[0].By.Actor, identity.Outside)
	})
}
