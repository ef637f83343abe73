package commit

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/remedy"
	"github.com/dshfs/dshfs/internal/guard/view"
)

// runCheck runs the --check command in a view of the tree. It cannot reuse the hooks' view, which also has the changes
// that they made but did not stage, and that will not be committed.
func (c *committer) runCheck(head remedy.Head, tree string) error {
	if c.Check == "" {
		return nil
	}
	changes, err := diff(c.repo.Git, "diff-tree", head.Tree, tree)
	if err != nil {
		return err
	}
	v, err := c.openView(head, changes)
	if err != nil {
		return err
	}
	defer v.Close()
	check := view.Command{Args: []string{"sh", "-c", c.Check}, Stdout: c.Stdout, Stderr: c.Stderr}
	if runtime.GOOS == "windows" {
		check.Args = []string{"cmd", "/c", c.Check}
	}
	if _, inside := identity.Within(c.repo.Dir, c.CheckDir); inside {
		check.Dir = c.CheckDir
	}
	err = v.Run(check)
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return fmt.Errorf("nothing was committed, because the check failed (%w) on HEAD plus %s's work alone: "+
			"if that needs another's uncommitted work, commit theirs first", err, c.Actor)
	}
	return err
}
