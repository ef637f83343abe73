package gitguard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/gitguard"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

// In these tests git's writes are made up, and its commits are real.

type checkout struct {
	*guardtest.Repo
	git *gitguard.Service
}

// start returns a checkout whose guard takes itself for mounted.
func start(t *testing.T) checkout {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	return restart(t, r)
}

func restart(t *testing.T, r *guardtest.Repo) checkout {
	r.Reopen(guard.Options{Mountpoint: r.Dir})
	git, err := gitguard.Start(r.Guard, func(err error) { t.Error(err) })
	guardtest.Check(t, err)
	return checkout{r, git}
}

func (c checkout) exit(command guardtest.Command) {
	command.Process.Exit()
	c.git.Exited(command.Process)
}

func TestAgentsResetTakesItsOwnLinesAndNotOthers(t *testing.T) {
	r := start(t)
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	reset := r.Run("A", "git reset --hard")
	reset.Write("f", guardtest.Base)
	guardtest.Equal(t, r.git.Busy(), true)

	r.exit(reset)
	r.Has("f", guardtest.WithB)
	guardtest.Equal(t, r.git.Busy(), false)
	guardtest.Contains(t, r.Why(reset.Writer, "").Summary, "work by B that it removed is back, in f")
}

func TestPersonsResetMeansWhatItSays(t *testing.T) {
	r := start(t)
	r.As("B").Write("f", guardtest.WithB)
	reset := r.Run("user", "git reset --hard")
	reset.Write("f", guardtest.Base)
	r.exit(reset)
	r.Has("f", guardtest.Base)
}

func TestCleanLeavesOthersNewFiles(t *testing.T) {
	r := start(t)
	r.As("A").Write("mine", "a\n")
	r.As("B").Write("theirs", "b\n")
	r.As("B").Write("empty", "")
	clean := r.Run("A", "git clean -f")
	for _, file := range []string{"mine", "theirs", "empty"} {
		clean.Remove(file)
	}
	r.exit(clean)
	r.Lacks("mine")
	r.Has("theirs", "b\n")
	r.Has("empty", "")
}

func TestFileThatAnotherHasDeletedStaysDeleted(t *testing.T) {
	r := start(t)
	r.As("B").Remove("f")
	restore := r.Run("A", "git restore .")
	restore.Write("f", guardtest.Base)
	r.exit(restore)
	r.Lacks("f")
}

func TestOthersSymlinkIsPutBack(t *testing.T) {
	r := start(t)
	link := filepath.Join(r.Dir, "link")
	guardtest.Check(t, r.CreateLink(r.As("B").Writer, "link", func() error { return os.Symlink("f", link) }))
	clean := r.Run("A", "git clean -f")
	guardtest.Check(t, r.Guard.Remove(clean.Writer, "link", func() error { return os.Remove(link) }))
	r.exit(clean)
	r.Has("link", guardtest.Base)
}

func TestWorkThatNoLongerMergesBecomesAConflict(t *testing.T) {
	r := start(t)
	r.As("B").Write("f", guardtest.WithB)
	other := r.Run("A", "git checkout -f other")
	other.Write("f", strings.Replace(guardtest.Base, "five", "cinq", 1))
	r.Git("commit", "-qam", "other")
	r.exit(other)

	conflicts, err := report.Conflicts(r.Guard, ".")
	guardtest.Check(t, err)
	guardtest.Equal(t, len(conflicts), 1)
	guardtest.Equal(t, conflicts[0].Refused, guardtest.WithB)
}

func TestWorkFollowsACommitThatRenamesItsFile(t *testing.T) {
	r := start(t)
	r.As("B").Write("f", guardtest.WithB)
	other := r.Run("A", "git checkout -f other")
	other.Remove("f")
	other.Write("g", guardtest.Base)
	r.Git("add", "-A")
	r.Git("commit", "-qm", "rename")
	r.exit(other)
	r.Has("g", guardtest.WithB)
}

func TestNextDaemonPutsBackWhatGitHadTaken(t *testing.T) {
	r := start(t)
	r.As("B").Write("f", guardtest.WithB)
	r.Run("A", "git reset --hard").Write("f", guardtest.Base)
	restart(t, r.Repo).Has("f", guardtest.WithB)
}
