package instructions

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/plain"
)

// Environment tells the model the date, the system and the state of git. It is a notice, so that a new day or
// branch adds a line to history and leaves the cached start of the request as it is. It starts no program.
func Environment(dir string, now func() time.Time) func() []loop.Notice {
	return func() []loop.Notice {
		gitDir, _ := sandbox.GitDirs(config.ProjectPath(dir)[0])
		text := fmt.Sprintf("Date: %s. System: %s/%s. Git: %s.",
			now().Format(time.DateOnly), runtime.GOOS, runtime.GOARCH, gitState(gitDir))
		return []loop.Notice{{Topic: "environment", Text: text, Standing: true}}
	}
}

// unfinished are the files that git keeps while it waits for the user.
var unfinished = []struct{ file, operation string }{
	{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_LOG", "bisect"},
}

func gitState(gitDir string) string {
	if gitDir == "" {
		return "no repository"
	}
	state := "detached HEAD"
	head := sandbox.ReadPointer(filepath.Join(gitDir, "HEAD"))
	if branch, onBranch := strings.CutPrefix(head, "ref: refs/heads/"); branch == ".invalid" {
		state = "a repository" // with reftable, only git can read the branch
	} else if onBranch {
		state = "on branch " + plain.Line(branch, 100)
	}
	for _, u := range unfinished {
		if _, err := os.Lstat(filepath.Join(gitDir, u.file)); err == nil {
			return state + ", in the middle of a " + u.operation
		}
	}
	return state
}
