// Package commit commits one actor's lines from a checkout that others are working in.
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
	// Elsewhere is as in view.View.
	Elsewhere func(path string, cause error)
}

const (
	// turnFile, in .git, is locked by the one commit that is being made. It is empty.
	turnFile      = "dshfs-commit"
	scratchPrefix = "dshfs-commit-"
	// tries is how many plain commits may get in first.
	tries = 20
	poll  = 10 * time.Millisecond
)

var errOvertaken = errors.New("others keep committing first: run this again")

// committer makes one commit.
type committer struct {
	Options
	remedies  remedy.Service
	repo    *remedy.Repository
	scratch string
	// approved is what the hooks have passed, and message is what they made of the message.
	approved []change
	message  string
}

// Make commits the actor's lines on the current branch, and returns the commit's id. Commits take
// turns. If a plain `git commit` gets in first, this one is worked out again on top of that.
func Make(ctx context.Context, m remedy.Service, o Options) (id string, err error) {
	c := &committer{Options: o, remedies: m, message: o.Message}
	if c.Actor, err = workspace.Whose.Do(m.Workspace, o.Actor); err != nil {
		return "", err
	}
	if c.repo, err = m.Repository(o.Path); err != nil {
		return "", err
	}
	// A sandbox may close /tmp, but no commit can do without .git. Codex's keeps that read-only.
	c.scratch, err = os.MkdirTemp("", scratchPrefix)
	if err != nil {
		c.scratch, err = os.MkdirTemp(c.repo.GitDir, scratchPrefix)
	}
	if err != nil {
		return "", c.closedRepository(err)
	}
	defer os.RemoveAll(c.scratch)
	if id, err = c.inTurn(ctx); err != nil {
		return "", err
	}
	c.afterwards(id)
	return id, nil
}

func (c *committer) inTurn(ctx context.Context) (string, error) {
	first, err := c.repo.Head()
	if err != nil {
		return "", err
	}
	turn := flock.New(filepath.Join(c.repo.GitDir, turnFile), flock.SetPermissions(0o666), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := turn.TryLockContext(ctx, poll); err != nil {
		return "", c.closedRepository(err)
	}
	defer turn.Close()
	for range tries {
		id, err := c.attempt(ctx, first.Branch)
		if !errors.Is(err, errOvertaken) {
			return id, err
		}
	}
	return "", errOvertaken
}

// closedRepository explains a failure of the first write to .git.
func (c *committer) closedRepository(err error) error {
	if errors.Is(err, syscall.EROFS) || errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("nothing was committed, because %s is read-only here, as agents' sandboxes often make it: "+
			"run this command outside the sandbox", identity.Quote(c.repo.GitDir))
	}
	return fmt.Errorf("nothing was committed: %w", err)
}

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
		return "", errOvertaken // the shares may rest on either commit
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
	if tree, err = c.passHooks(ctx, head, tree); err != nil {
		return "", err
	}
	if err := c.passCheck(head, tree); err != nil {
		return "", err
	}
	id, err := c.writeCommit(head, tree)
	if err != nil {
		return "", err
	}
	return id, c.land(ctx, head, id)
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

// afterwards runs the post-commit hook, in the checkout, and says what was committed. As in git, neither can fail the commit.
func (c *committer) afterwards(id string) {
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
