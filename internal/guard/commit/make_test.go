package commit_test

import (
	"fmt"
	"testing"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/commit"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

// sharedFile returns a repository in whose file f the agents A and B have each changed a line.
func sharedFile(t *testing.T) *guardtest.Repo {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("A").Write("f", guardtest.WithA)
	r.As("B").Write("f", guardtest.WithBoth)
	return r
}

func commitBy(t *testing.T, r *guardtest.Repo, actor identity.Actor) error {
	options := commit.Options{Actor: actor, Message: "message", Path: ".", Stdout: t.Output(), Stderr: t.Output()}
	_, err := commit.Make(t.Context(), r.Service(), options)
	return err
}

func TestCommitHasOneActorsLinesAndLeavesTheFilesAlone(t *testing.T) {
	r := sharedFile(t)
	r.As("A").Write("new", "a\n")
	guardtest.Check(t, commitBy(t, r, "A"))

	guardtest.Equal(t, r.Git("show", "HEAD:f"), guardtest.WithA)
	guardtest.Equal(t, r.Git("show", "HEAD:new"), "a\n")
	guardtest.Equal(t, r.Git("status", "--short"), " M f\n")
	r.Has("f", guardtest.WithBoth)
}

func TestActorWithNothingUncommittedGetsNoCommit(t *testing.T) {
	r := sharedFile(t)
	r.Git("commit", "-qam", "everything")
	guardtest.Contains(t, fmt.Sprint(commitBy(t, r, "A")), "A has no uncommitted changes")
}

func TestNothingIsCommittedDuringAMerge(t *testing.T) {
	r := sharedFile(t)
	r.WriteOutside(".git/MERGE_HEAD", r.Git("rev-parse", "HEAD"))
	guardtest.Contains(t, fmt.Sprint(commitBy(t, r, "A")), "a merge, cherry-pick or revert is under way")
}

func TestCommitKeepsWhatAnotherHasStaged(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.As("B").Write("f", guardtest.WithB)
	r.Git("add", "f")
	r.As("A").Write("f", guardtest.WithBoth)
	guardtest.Check(t, commitBy(t, r, "A"))

	guardtest.Equal(t, r.Git("show", "HEAD:f"), guardtest.WithA)
	guardtest.Equal(t, r.Git("show", ":f"), guardtest.WithBoth)
}
