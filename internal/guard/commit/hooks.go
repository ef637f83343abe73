package commit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/view"
)

const (
	noHooks     = "core.hooksPath=" + os.DevNull
	messageFile = "COMMIT_EDITMSG"
	// hookAlias provides `git hook run --ignore-missing NAME -- ARGS` for git before 2.36, which lacks that command. A
	// later git ignores an alias that has the name of a built-in command.
	hookAlias = `alias.hook=!f() { hook=$(git rev-parse --git-path hooks)/$3; ` +
		`shift 4; test ! -x "$hook" || "$hook" "$@"; }; f`
)

// hooks are those that `git commit -m` runs before it commits, each with its arguments.
var hooks = [][]string{
	{"pre-commit"},
	{"prepare-commit-msg", ".git/" + messageFile, "message"},
	{"commit-msg", ".git/" + messageFile},
}

func hookCommand(hook ...string) []string {
	return append([]string{"git", "-c", hookAlias, "hook", "run", "--ignore-missing", hook[0], "--"}, hook[1:]...)
}

// hooksDir returns the folder of git's hooks, and whether any may run before a commit.
func (c *committer) hooksDir() (dir string, used bool, err error) {
	if dir, err = c.repo.Line("", "rev-parse", "--git-path", "hooks"); err != nil {
		return "", false, err
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.repo.Dir, dir)
	}
	configured, _ := c.repo.Run("", "config", "--get-regexp", `^hook\..*\.event$`)
	hasScript := slices.ContainsFunc(hooks, func(hook []string) bool {
		_, err := os.Stat(filepath.Join(dir, hook[0]))
		return err == nil
	})
	return dir, configured != "" || hasScript, nil
}

// applyHooks runs the hooks in a view with the tree staged, and returns the tree that they leave staged. In the
// checkout itself, pre-commit and lint-staged would stash the unstaged changes, which are other actors' work.
func (c *committer) applyHooks(ctx context.Context, head remedy.Head, tree string) (string, error) {
	dir, used, err := c.hooksDir()
	if err != nil || !used {
		return tree, err
	}
	changes, err := diff(c.repo.Git, "diff-tree", head.Tree, tree)
	if err != nil {
		return "", err
	}
	// When a plain commit has got in first, the hooks do not run again on the same changes, just as they do not in
	// a rebase. Otherwise a commit with slow hooks could be overtaken every time.
	if slices.Equal(changes, c.approved) {
		return tree, nil
	}
	v, err := c.openView(head, changes)
	if err != nil {
		return "", err
	}
	defer v.Close()
	includeHooks(v, dir)
	failure := c.runHooks(v)
	fixes, err := c.importStaged(v, tree)
	if err != nil {
		return "", errors.Join(failure, err)
	}
	// This comes before the failure is reported, since pre-commit fails whenever one of its hooks has fixed a file.
	c.applyFixes(ctx, v, fixes)
	if failure != nil {
		return "", failure
	}
	if len(fixes) == 0 {
		c.approved = changes
		return tree, nil
	}
	if tree, err = c.applyToTree(tree, fixes); err != nil {
		return "", err
	}
	if tree == head.Tree {
		return "", errors.New("nothing was committed, because the hooks have left no change")
	}
	c.approved, err = diff(c.repo.Git, "diff-tree", head.Tree, tree)
	return tree, err
}

// includeHooks adds to the view the hooks that are not committed, and the scripts that they link to. git would skip a
// missing hook without a word.
func includeHooks(v *view.View, dir string) {
	listing, _ := os.ReadDir(dir)
	for _, item := range listing {
		name := filepath.Join(dir, item.Name())
		if target, err := filepath.EvalSymlinks(name); err == nil && !item.IsDir() {
			v.Include(name)
			v.Include(target)
		}
	}
}

func (c *committer) runHooks(v *view.View) error {
	message := strings.TrimRight(c.Message, "\n") + "\n"
	if err := os.WriteFile(filepath.Join(v.GitDir(), messageFile), []byte(message), 0o666); err != nil {
		return err
	}
	// The staged entries have no stat data yet. Until they do, `git diff-files` in a hook lists each as changed.
	refresh := view.Command{Args: []string{"git", "update-index", "-q", "--refresh"}, Stderr: c.Stderr}
	if err := v.Run(refresh); err != nil {
		return fmt.Errorf("nothing was committed, because git cannot work in the view: %w", err)
	}
	for _, hook := range hooks {
		run := view.Command{
			Args: hookCommand(hook...), Env: []string{"GIT_EDITOR=:"}, Stdout: c.Stdout, Stderr: c.Stderr,
		}
		if err := v.Run(run); err != nil {
			return fmt.Errorf("nothing was committed, because the %s hook failed: %w", hook[0], err)
		}
	}
	edited, err := os.ReadFile(filepath.Join(v.GitDir(), messageFile))
	c.message = string(edited)
	return err
}

// importStaged returns how the view's index differs from tree, and copies the new objects into the repository.
func (c *committer) importStaged(v *view.View, tree string) ([]change, error) {
	git := c.withIndex(filepath.Join(v.GitDir(), "index"))
	git = git.With("GIT_OBJECT_DIRECTORY=" + filepath.Join(v.GitDir(), "objects"))
	changes, err := diff(git, "diff-index", "--cached", tree)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	var objects strings.Builder
	for _, change := range changes {
		if change.new.mode != noMode && change.new.mode != submoduleMode {
			fmt.Fprintln(&objects, change.new.object)
		}
	}
	pack, err := git.Run(objects.String(), "pack-objects", "--stdout", "--quiet")
	if err != nil {
		return nil, err
	}
	_, err = c.repo.Run(pack, "unpack-objects", "-q")
	return changes, err
}
