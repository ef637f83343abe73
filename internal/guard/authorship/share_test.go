package authorship_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

func open(t *testing.T, r *guardtest.Repo, path string) *authorship.Account {
	trail, err := r.FileHistory(path)
	guardtest.Check(t, err)
	return authorship.Open(trail, r.Repos)
}

// blame lists a file's uncommitted lines in order, as in "A -one, A +alpha".
func blame(t *testing.T, r *guardtest.Repo, path string) string {
	var lines []string
	for line := range open(t, r, path).Lines() {
		sign := "+"
		if line.Removed {
			sign = "-"
		}
		lines = append(lines, fmt.Sprintf("%s %s%s", line.By.Actor, sign, strings.TrimSpace(line.Text)))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

const twoAuthors = "A +alpha, A -one, B +bravo, B -five"

// sharedFile returns a repository in whose file f the agents A and B have each changed a line.
func sharedFile(t *testing.T) *guardtest.Repo {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	return r
}

func TestEachLineBelongsToWhoeverChangedIt(t *testing.T) {
	r := sharedFile(t)
	guardtest.Equal(t, blame(t, r, "f"), twoAuthors)
}

func TestLinesFromBeforeHistoryAreTheUsers(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.WriteOutside("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	guardtest.Equal(t, blame(t, r, "f"), "B +bravo, B -five, user +alpha, user -one")

	undone, err := open(t, r, "f").Share("user", nil).Undone()
	guardtest.Check(t, err)
	guardtest.Equal(t, undone.Content, guardtest.WithB)
}

func TestShareCanBeTakenOutOrStandAlone(t *testing.T) {
	r := sharedFile(t)
	share := open(t, r, "f").Share("A", nil)
	undone, err := share.Undone()
	guardtest.Check(t, err)
	guardtest.Equal(t, undone.Content, guardtest.WithB)

	alone, err := share.Alone()
	guardtest.Check(t, err)
	guardtest.Equal(t, alone.Content, guardtest.WithA)
	guardtest.Contains(t, share.Diff(), "-one\n+alpha\n")
}

func TestShareThatAnotherHasEditedCannotBeTakenOut(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", strings.Replace(guardtest.WithA, "alpha", "alpha edited", 1))
	_, err := open(t, r, "f").Share("A", nil).Undone()
	guardtest.Equal(t, err, authorship.ErrOverlap)
}

func TestCommittedLinesAreNobodysWork(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	r.As("B").Write("f", guardtest.WithBoth+"more\n")
	r.Git("update-index", "--cacheinfo", "100644,"+blobOf(r, guardtest.WithB)+",f")
	r.Git("commit", "-qm", "a part of B's work")
	guardtest.Equal(t, blame(t, r, "f"), "A +alpha, A -one, B +more")

	undone, err := open(t, r, "f").Share("B", nil).Undone()
	guardtest.Check(t, err)
	guardtest.Equal(t, undone.Content, guardtest.WithBoth)
}

func blobOf(r *guardtest.Repo, content string) string {
	r.WriteOutside(".git/blob", content)
	return strings.TrimSpace(r.Git("hash-object", "-w", ".git/blob"))
}

func TestFormatterLeavesLinesWithTheirAuthors(t *testing.T) {
	r := sharedFile(t)
	r.Run("C", "gofmt -w f").Write("f", "\talpha\ntwo\nthree\nfour\n\tbravo\n")
	guardtest.Equal(t, blame(t, r, "f"), twoAuthors)
}

func TestAuthorsFollowARename(t *testing.T) {
	r := sharedFile(t)
	r.Run("C", "mv").Rename("f", "g")
	guardtest.Equal(t, blame(t, r, "g"), "A +alpha, B +bravo, C +four, C +three, C +two")
}

func TestLinesThatARemedyBringsBackKeepTheirAuthors(t *testing.T) {
	r := sharedFile(t)
	r.As("C").Write("f", guardtest.Base+"charlie\n")
	_, err := r.Put(r.Run("user", "dshfs").Writer, "f", []byte(guardtest.WithBoth+"charlie\n"), 0,
		guard.Intent{Unconditional: true, Restores: true, Operation: "op"})
	guardtest.Check(t, err)
	guardtest.Equal(t, blame(t, r, "f"), twoAuthors+", C +charlie")
}

func TestWhoeverMakesAFileExecutableHasChangedIt(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	_, err := r.Put(r.As("A").Writer, "f", []byte(guardtest.WithA), 0o755, guard.Intent{Unconditional: true})
	guardtest.Check(t, err)
	account := open(t, r, "f")
	by, _ := account.ModeChange()
	guardtest.Equal(t, by.Actor, "A")
	guardtest.Equal(t, account.CommittedMode(), 0o644)
}
