package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/mend"
	"github.com/dshfs/dshfs/guard/merge"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
)

func commitCommand() *cobra.Command {
	var messages []string
	cmd := &cobra.Command{
		Use:   "commit --by NAME -m MESSAGE [PATH]",
		Short: "Commit one actor's lines, and nobody else's",
		Long:  "Commit one actor's lines with git, hooks included. No file changes, and what is staged stays staged.",
		Args:  cobra.MaximumNArgs(1),
	}
	actor := actorFlag(cmd)
	cmd.Flags().StringArrayVarP(&messages, "message", "m", nil, "the commit message")
	_ = cmd.MarkFlagRequired("message")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withHistory(args, func(t target) error { return commit(t, *actor, strings.Join(messages, "\n\n")) })
	}
	return cmd
}

func commit(t target, actor identity.Actor, message string) error {
	opened, err := mend.OpenGit(t.Root)
	if err != nil {
		return err
	}
	r := repo{*opened}
	for _, state := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"} {
		if _, err := r.Run("", "rev-parse", "--quiet", "--verify", state); err == nil {
			return errors.New("a merge, cherry-pick or revert is under way: finish or abort it first")
		}
	}
	parent, err := r.headTree()
	if err != nil {
		return err
	}
	shares, err := t.mender().Shares(t.path, actor, report.ForCommit)
	if err != nil {
		return err
	}
	if len(shares) == 0 {
		return fmt.Errorf("%s has no uncommitted changes: `dshfs log` shows who has", actor)
	}
	scratch, err := os.MkdirTemp("", "dshfs-commit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	index := "GIT_INDEX_FILE=" + filepath.Join(scratch, "index")
	if err := (&repo{mend.Git{Dir: r.Dir, Prefix: r.Prefix, Env: append(slices.Clone(r.Env), index)}}).stage(parent, shares, r.storeWhole(t, shares)); err != nil {
		return err
	}
	// On top of another commit, this index would revert it.
	if now, _ := r.headTree(); now != parent {
		return errors.New("someone has just committed: run this again")
	}
	git := exec.Command("git", "commit", "--message", message)
	git.Dir, git.Env, git.Stdin, git.Stdout, git.Stderr = r.Dir, append(os.Environ(), index, mend.AcrossMounts), os.Stdin, os.Stdout, os.Stderr
	if err := git.Run(); err != nil {
		return fmt.Errorf("git commit: %w: nothing was committed", err)
	}
	if err := r.catchUpIndex(parent); err != nil {
		return fmt.Errorf("committed, but the index is behind (%w): `git reset` brings it up", err)
	}
	return nil
}

// repo builds a commit.
type repo struct{ mend.Git }

// headTree returns the tree of HEAD, which is empty before the first commit.
func (r *repo) headTree() (string, error) {
	tree, err := r.Run("", "rev-parse", "--quiet", "--verify", "HEAD^{tree}")
	if err != nil {
		tree, err = r.Run("", "mktree")
	}
	return strings.TrimSpace(tree), err
}

// filesPerGit keeps a command line within every system's limit.
const filesPerGit = 100

// storeWhole stores the files that hold nobody else's lines, and returns their objects by path.
// git takes many files at once, but only one text: it has to be told each one's path, for the filters.
func (r *repo) storeWhole(t target, shares []report.Share) map[string]string {
	whole := slices.DeleteFunc(slices.Clone(shares), func(s report.Share) bool {
		return !s.Text.Exists || !s.Current.Mode.IsRegular() || !s.Current.Hash.Same(history.Sum([]byte(s.Text.Content)))
	})
	objects := map[string]string{}
	for batch := range slices.Chunk(whole, filesPerGit) {
		args := []string{"hash-object", "-w", "--"}
		for _, share := range batch {
			args = append(args, share.Path)
		}
		stored, _ := r.Run("", args...) // stage then meets the cause
		for i, object := range strings.Fields(stored) {
			// If the file has changed meanwhile, git may have read another's work.
			if now, err := t.Stat(batch[i].Path); err == nil && now.Version == batch[i].Current.Version {
				objects[batch[i].Path] = object
			}
		}
	}
	return objects
}

// stage fills r's index with a tree and the shares, of which some are stored already.
func (r *repo) stage(tree string, shares []report.Share, stored map[string]string) error {
	if _, err := r.Run("", "read-tree", tree); err != nil {
		return err
	}
	var entries strings.Builder
	for _, share := range shares {
		mode, object := "0", strings.Repeat("0", len(tree))
		if share.Text.Exists {
			filter := "--path=" + share.Path
			switch mode = "100644"; {
			case share.Mode&fs.ModeSymlink != 0:
				mode, filter = "120000", "--no-filters"
			case share.Mode&0o100 != 0:
				mode = "100755"
			}
			if object = stored[share.Path]; object == "" {
				var err error
				if object, err = r.Run(share.Text.Content, "hash-object", "-w", "--stdin", filter); err != nil {
					return err
				}
			}
		}
		fmt.Fprintf(&entries, "%s %s\t%s\x00", mode, strings.TrimSpace(object), r.Prefix+share.Path)
	}
	_, err := r.Run(entries.String(), "update-index", "-z", "--index-info")
	return err
}

// catchUpIndex applies the new commit to the real index, so that what was staged
// there is still exactly what differs from HEAD.
func (r *repo) catchUpIndex(parent string) error {
	committed, err := r.Records("diff-tree", "-r", "-z", "--no-renames", parent, "HEAD")
	if err != nil {
		return err
	}
	staged, err := r.Records("diff-index", "--cached", "-z", "--no-renames", parent)
	if err != nil {
		return err
	}
	// Each pair is ":oldmode newmode old new status", then the path.
	stagedAs := map[string][]string{}
	for pair := range slices.Chunk(staged, 2) {
		stagedAs[pair[1]] = strings.Fields(pair[0])
	}
	var entries strings.Builder
	for pair := range slices.Chunk(committed, 2) {
		change := strings.Fields(pair[0])
		mode, object := change[1], change[3]
		if theirs := stagedAs[pair[1]]; theirs != nil {
			var ok bool
			if object, ok = r.mergeBlobs(change[2], theirs[3], object); !ok {
				continue
			}
			mode = theirs[1]
		}
		fmt.Fprintf(&entries, "%s %s\t%s\x00", mode, object, pair[1])
	}
	_, err = r.Run(entries.String(), "update-index", "-z", "--index-info")
	return err
}

func (r *repo) mergeBlobs(objects ...string) (string, bool) {
	var texts [3]string
	for i, object := range objects {
		var err error
		if texts[i], err = r.Run("", "cat-file", "blob", object); err != nil {
			return "", false
		}
	}
	merged, clean := merge.Merge(texts[0], texts[1], texts[2], merge.Options{Adjacent: true})
	if !clean {
		return "", false
	}
	object, err := r.Run(merged, "hash-object", "-w", "--stdin", "--no-filters")
	return strings.TrimSpace(object), err == nil
}
