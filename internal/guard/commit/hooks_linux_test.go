package commit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/guardtest"
)

// withHook is sharedFile with a git hook.
func withHook(t *testing.T, name, script string) *guardtest.Repo {
	if testing.Short() {
		t.Skip("a hook runs in a view, which is a mount")
	}
	r := sharedFile(t)
	r.WriteOutside(".git/hooks/"+name, "#!/bin/sh\n"+script+"\n")
	guardtest.Check(t, os.Chmod(filepath.Join(r.Dir, ".git/hooks", name), 0o755))
	return r
}

func TestPreCommitHookSeesOnlyTheActorsLines(t *testing.T) {
	r := withHook(t, "pre-commit", "! grep -q bravo f")
	if commitBy(t, r, "B") == nil {
		t.Fatal("the hook has failed, and B's work was committed")
	}
	guardtest.Check(t, commitBy(t, r, "A"))
}

func TestWhatAHookFixesIsCommittedAndReachesTheFile(t *testing.T) {
	r := withHook(t, "pre-commit", "sed -i s/alpha/ALPHA/ f && git add f")
	guardtest.Check(t, commitBy(t, r, "A"))
	guardtest.Equal(t, r.Git("show", "HEAD:f"), strings.Replace(guardtest.WithA, "alpha", "ALPHA", 1))
	r.Has("f", strings.Replace(guardtest.WithBoth, "alpha", "ALPHA", 1))
}
