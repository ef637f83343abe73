// Package commit implements `dshfs commit --by`: it commits one actor's share from a checkout that others are working
// in, and leaves their lines and the staged changes as they are.
//
// Start at committer.attempt, which has the steps in order. It stores the tree (tree.go, blobs.go), runs git's hooks
// and the check in a view of that tree (hooks.go, check.go), copies the hooks' fixes into the checkout (fixes.go), and
// moves the branch and the index together (branch.go).
package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// Options describe a commit.
type Options struct {
	Actor   identity.Actor
	Message string
	// Path is the file or folder of the workspace to commit. It is "." for all.
	Path string
	// Check, if set, is a shell command that has to pass on exactly what would be committed.
	Check string
	// CheckDir is where it runs. The default, also for a folder outside the checkout, is the top.
	CheckDir string
	// Stdout and Stderr get the output of the hooks and the check.
	Stdout, Stderr io.Writer
	// OnFallback is called once if a view cannot be at the checkout's own path. See view.View.
	OnFallback func(path string, cause error)
}

const (
	// mutexFile is an empty file in .git. Its lock lets only one `dshfs commit` run at a time.
	mutexFile     = "dshfs-commit"
	scratchPrefix = "dshfs-commit-"
	// tries is how often a commit, or the write of a hook's fix, is tried again when someone else gets in first.
	tries    = 20
	lockPoll = 10 * time.Millisecond
)

var errOvertaken = errors.New("others keep committing first: run this again")

// committer makes one commit.
type committer struct {
	Options
	remedies remedy.Service
	repo     *remedy.Repository
	scratch  string
	// approved are the changes that the hooks have passed. message is the commit message, as the hooks left it.
	approved []change
	message  string
}

// Make commits the actor's lines on the current branch, and returns the commit's id. Calls run one at a time, also
// across processes. If a plain `git commit` gets in first, the commit is worked out again on top of that.
func Make(ctx context.Context, remedies remedy.Service, o Options) (id string, err error) {
	c := &committer{Options: o, remedies: remedies, message: o.Message}
	if c.Actor, err = workspace.ResolveActor.Do(remedies.Workspace, o.Actor); err != nil {
		return "", err
	}
	if c.repo, err = remedies.Repository(o.Path); err != nil {
		return "", err
	}
	// Some sandboxes forbid writing to /tmp. .git is the fallback, since a commit has to write there anyway.
	c.scratch, err = os.MkdirTemp("", scratchPrefix)
	if err != nil {
		c.scratch, err = os.MkdirTemp(c.repo.GitDir, scratchPrefix)
	}
	if err != nil {
		return "", c.explainWriteError(err)
	}
	defer os.RemoveAll(c.scratch)
	if id, err = c.commitUnderLock(ctx); err != nil {
		return "", err
	}
	c.finish(id)
	return id, nil
}

func (c *committer) commitUnderLock(ctx context.Context) (string, error) {
	first, err := c.repo.Head()
	if err != nil {
		return "", err
	}
	mutex := flock.New(filepath.Join(c.repo.GitDir, mutexFile),
		flock.SetPermissions(0o666), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := mutex.TryLockContext(ctx, lockPoll); err != nil {
		return "", c.explainWriteError(err)
	}
	defer mutex.Close()
	for range tries {
		id, err := c.attempt(ctx, first.Branch)
		if !errors.Is(err, errOvertaken) {
			return id, err
		}
	}
	return "", errOvertaken
}

// explainWriteError explains why the first write to .git has failed. Codex's sandbox, for one, makes it read-only.
func (c *committer) explainWriteError(err error) error {
	if errors.Is(err, syscall.EROFS) || errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("nothing was committed, because %s is read-only here, "+
			"as agents' sandboxes often make it: run this command outside the sandbox", identity.Quote(c.repo.GitDir))
	}
	return fmt.Errorf("nothing was committed: %w", err)
}

// attempt makes the commit on top of the present HEAD. It fails with errOvertaken if HEAD moves meanwhile.
func (c *committer) attempt(ctx context.Context, branch string) (string, error) {
	head, err := c.repo.Head()
	if err != nil {
		return "", err
	}
	if head.Branch != branch {
		return "", errors.New("nothing was committed, because someone has switched the branch: see `git status`")
	}
	if err := c.checkNoMerge(); err != nil {
		return "", err
	}
	shares, err := c.remedies.Shares(c.Path, c.Actor, report.ForCommit)
	if now, _ := c.repo.Head(); now != head {
		return "", errOvertaken // the shares may have been worked out against the old HEAD or the new one
	}
	if err != nil {
		return "", err
	}
	tree, err := c.writeTree(head, shares)
	if err != nil {
		return "", err
	}
	if tree == head.Tree {
		return "", fmt.Errorf("%s has no uncommitted changes: `dshfs log` shows who has", c.Actor)
	}
	if tree, err = c.applyHooks(ctx, head, tree); err != nil {
		return "", err
	}
	if err := c.runCheck(head, tree); err != nil {
		return "", err
	}
	id, err := c.writeCommit(head, tree)
	if err != nil {
		return "", err
	}
	return id, c.advance(ctx, head, id)
}

func (c *committer) checkNoMerge() error {
	// git prints "commit" for each that exists, and the name with "missing" for the others.
	types, err := c.repo.Run("MERGE_HEAD\nCHERRY_PICK_HEAD\nREVERT_HEAD\n", "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	if strings.Contains(types, "commit") {
		return errors.New("a merge, cherry-pick or revert is under way: finish or abort it first")
	}
	// `git rebase --abort` would drop a commit that was made during the rebase.
	for _, state := range []string{"rebase-merge", "rebase-apply"} {
		if _, err := os.Lstat(filepath.Join(c.repo.GitDir, state)); err == nil {
			return errors.New("a rebase is under way: commit once it has ended")
		}
	}
	return nil
}

// writeCommit stores the commit as `git commit -m` would, but moves no branch.
func (c *committer) writeCommit(head remedy.Head, tree string) (id string, err error) {
	switch cleanup, _ := c.repo.Line("", "config", "commit.cleanup"); cleanup {
	case "verbatim":
	case "strip":
		c.message, err = c.repo.Run(c.message, "stripspace", "--strip-comments")
	default:
		c.message, err = c.repo.Run(c.message, "stripspace")
	}
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(c.message) == "" {
		return "", errors.New("nothing was committed, because the message is empty")
	}
	args := []string{"commit-tree", tree}
	if head.Commit != "" {
		args = append(args, "-p", head.Commit)
	}
	if sign, _ := c.repo.Line("", "config", "--type=bool", "commit.gpgSign"); sign == "true" {
		args = append(args, "-S")
	}
	return c.repo.Line(c.message, args...)
}

// finish runs the post-commit hook in the checkout, and prints a summary. As in git, a failure of either does not fail
// the commit.
func (c *committer) finish(id string) {
	hook := hookCommand("post-commit")
	cmd := (&remedy.Git{Dir: c.repo.Dir, Env: []string{remedy.AcrossMounts}}).Command(hook[1:]...)
	cmd.Stdout, cmd.Stderr = c.Stdout, c.Stderr
	_ = cmd.Run()
	summary, _ := c.repo.Run("", "diff-tree", "--root", "-M", "--shortstat", "--abbrev", "--format=[%h] %s", id)
	for line := range strings.Lines(summary) {
		if line != "\n" {
			c.remedies.Say(strings.TrimSuffix(line, "\n"))
		}
	}
}
