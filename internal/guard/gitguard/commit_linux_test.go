package gitguard_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

// running returns the id of an agent that the guard knows to be at work.
func (c checkout) running(agent identity.Actor) identity.Actor {
	c.MarkReporting(c.Run(agent, "claude").Writer)
	return agent
}

// setsRef asks for the verdict on git's writing a value to a ref's lock file. The test's process stands in
// for that git, since the verdict looks up its working directory.
func (c checkout) setsRef(t *testing.T, actor identity.Actor, command, ref, value string) error {
	t.Chdir(c.Dir)
	git := c.Run(actor, command)
	git.Process.PID = os.Getpid()
	return c.git.Moving(git.Writer, ".git/"+ref+".lock", []byte(value))
}

// commitAll stores a commit of every file on top of parent, and moves no branch.
func (c checkout) commitAll(parent string) string {
	c.Git("add", "-A")
	tree := strings.TrimSpace(c.Git("write-tree"))
	return strings.TrimSpace(c.Git("commit-tree", "-p", parent, "-m", "message", tree))
}

func TestCommitOfARunningAgentsLinesIsRefusedOnce(t *testing.T) {
	r := start(t)
	r.As(r.running("B")).Write("f", guardtest.WithB)
	commit := r.commitAll("HEAD")
	guardtest.Contains(t, fmt.Sprint(r.setsRef(t, "A", "git commit", "refs/heads/main", commit)), "would take lines of B")
	guardtest.Check(t, r.setsRef(t, "A", "git commit", "refs/heads/main", commit))
}

func TestPersonMayCommitAnybodysLines(t *testing.T) {
	r := start(t)
	r.As(r.running("B")).Write("f", guardtest.WithB)
	guardtest.Check(t, r.setsRef(t, "user", "git commit", "refs/heads/main", r.commitAll("HEAD")))
}

func TestAmendOfARunningAgentsCommitIsRefused(t *testing.T) {
	r := start(t)
	r.As(r.running("B")).Write("f", guardtest.WithB)
	theirs := r.commitAll("HEAD")
	guardtest.Check(t, r.setsRef(t, "B", "git commit", "refs/heads/main", theirs))
	r.Git("update-ref", "HEAD", theirs)

	r.As("A").Write("f", guardtest.WithBoth)
	err := r.setsRef(t, "A", "git commit --amend", "refs/heads/main", r.commitAll("HEAD~"))
	guardtest.Contains(t, fmt.Sprint(err), "would replace the last commit, which is by B")
}

func TestCommitAfterAnothersSwitchOfBranchIsRefusedOnce(t *testing.T) {
	r := start(t)
	r.As(r.running("A")).Write("f", guardtest.WithA)
	guardtest.Check(t, r.setsRef(t, "user", "git switch -c topic", "HEAD", "ref: refs/heads/topic"))
	r.Git("switch", "-qc", "topic")

	commit := r.commitAll("HEAD")
	guardtest.Contains(t, fmt.Sprint(r.setsRef(t, "A", "git commit", "refs/heads/topic", commit)), "from main to topic")
	guardtest.Check(t, r.setsRef(t, "A", "git commit", "refs/heads/topic", commit))
}
