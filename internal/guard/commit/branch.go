package commit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// lockTimeout is how long to wait for another git that holds the lock of the index or the branch.
const lockTimeout = 10 * time.Second

// advance moves the branch from head to the commit, and updates the index to match.
//
// A plain `git commit` that found the new HEAD with the old index would revert this commit. So both are locked, and the
// index changes first. A crash between the two steps leaves the actor's lines staged.
func (c *committer) advance(ctx context.Context, head remedy.Head, id string) error {
	index := filepath.Join(c.repo.GitDir, "index")
	if err := lockIndex(ctx, index+".lock"); err != nil {
		return fmt.Errorf("nothing was committed: %w", err)
	}
	defer os.Remove(index + ".lock")
	if now, _ := c.repo.Head(); now != head {
		return errOvertaken
	}
	if err := c.checkNoMerge(); err != nil {
		return err
	}
	next := index + ".dshfs"
	defer os.Remove(next)
	if err := c.prepareIndex(index, next, head.Tree, id); err != nil {
		return err
	}
	err := c.moveBranch(head, id, func() error { return os.Rename(next, index) })
	if err == nil {
		return nil
	}
	if now, _ := c.repo.Head(); now != head && now.Commit != id {
		return errOvertaken
	}
	return err
}

// lockIndex takes the index's lock as git does, by creating a file. Unlike git it waits for the lock, since editors run
// `git status` all the time, and each run holds it briefly.
func lockIndex(ctx context.Context, name string) error {
	for deadline := time.Now().Add(lockTimeout); ctx.Err() == nil; time.Sleep(lockPoll) {
		lock, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			return lock.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("another git has held %s for %v: if none is running, remove that file", name, lockTimeout)
		}
	}
	return context.Cause(ctx)
}

// moveBranch locks the branch, and moves it if it is still at head and whileLocked succeeds.
func (c *committer) moveBranch(head remedy.Head, id string, whileLocked func() error) error {
	subject, _, _ := strings.Cut(c.message, "\n")
	git := c.repo.Configured(fmt.Sprint("core.filesRefLockTimeout=", lockTimeout.Milliseconds()))
	parent := cmp.Or(head.Commit, strings.Repeat("0", len(id)))
	if !c.hasTransactions() {
		if _, err := git.Run("", "update-ref", "-m", "commit: "+subject, "HEAD", id, parent); err != nil {
			return fmt.Errorf("nothing was committed: %w", err)
		}
		return whileLocked()
	}
	cmd := git.Command("update-ref", "-m", "commit: "+subject, "--stdin")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Fprintf(requests, "start\nupdate HEAD %s %s\nprepare\n", id, parent)
	for lines := bufio.NewScanner(answers); lines.Scan(); {
		if lines.Text() != "prepare: ok" {
			continue
		}
		err = whileLocked()
		if err == nil {
			fmt.Fprintln(requests, "commit")
		}
		requests.Close() // unless git has been told to commit, this aborts the transaction
	}
	if waitErr := cmd.Wait(); waitErr != nil {
		cause := strings.Join(strings.Fields(stderr.String()), " ")
		return fmt.Errorf("nothing was committed: git update-ref: %s", cause)
	}
	return err
}

// hasTransactions reports whether `git update-ref --stdin` can hold a ref's lock while we do something else. Before
// 2.34, git buffers its "prepare: ok" until it exits, so waiting for that would hang. With such a git the index changes
// just after the branch, still under the index's lock.
func (c *committer) hasTransactions() bool {
	var major, minor int
	version, _ := c.repo.Run("", "version")
	_, _ = fmt.Sscanf(version, "git version %d.%d", &major, &minor) // an unknown version counts as old
	return major > 2 || minor >= 34
}

// prepareIndex writes to next a copy of the index with the commit's changes merged in. What someone had staged then
// stays staged, and nothing else differs from the new HEAD.
func (c *committer) prepareIndex(index, next, parent, id string) error {
	os.Remove(next + ".lock") // only a crash can have left it, since next is used only under the index's lock
	if err := copyIndex(index, next); err != nil {
		return err
	}
	git := c.withIndex(next)
	committed, err := diff(git, "diff-tree", parent, id)
	if err != nil {
		return err
	}
	staged, err := diff(git, "diff-index", "--cached", parent)
	if err != nil {
		return err
	}
	stagedAs := map[string]entry{}
	for _, change := range staged {
		stagedAs[change.path] = change.new
	}
	var changes []change
	for _, change := range committed {
		if theirs, isStaged := stagedAs[change.path]; isStaged {
			merged, clean := c.mergeBlobs(change.old.object, theirs.object, change.new.object)
			if !clean {
				continue
			}
			change.new = entry{theirs.mode, merged}
		}
		changes = append(changes, change)
	}
	return stage(git, changes)
}

// copyIndex also copies the modification time. git rereads the files that are as new as its index, so a newer time
// would make it trust entries that may be outdated.
func copyIndex(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing was ever staged
	} else if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, content, info.Mode()), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// mergeBlobs merges three blobs, of which the first is the base, and stores the result. It returns false if they
// overlap or git fails.
func (c *committer) mergeBlobs(objects ...string) (string, bool) {
	var texts [3]string
	for i, object := range objects {
		var err error
		if texts[i], err = c.repo.Run("", "cat-file", "blob", object); err != nil {
			return "", false
		}
	}
	merged, clean := merge.Merge(texts[0], texts[1], texts[2], merge.Options{Adjacent: true})
	if !clean {
		return "", false
	}
	object, err := c.repo.Line(merged, "hash-object", "-w", "--stdin", "--no-filters")
	return object, err == nil
}
