package gitrepo

import (
	"os"
	"os/exec"
	"strings"
)

// Unchanged returns HEAD, and the files of the workspace that are as that has them. It runs
// git in the working tree, so unlike the rest of this package it is not for a mounted workspace.
func (r *Repos) Unchanged() (commit string, files map[string]bool) {
	git := func(args ...string) (string, error) {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = r.aliases[0], append(os.Environ(), "GIT_OPTIONAL_LOCKS=0")
		output, err := cmd.Output()
		return string(output), err
	}
	commit, _ = r.Checkout("any").Commit("")
	committed, listErr := git("ls-tree", "-r", "-z", "--name-only", commit)
	changed, diffErr := git("diff", "-z", "--name-only", "--no-renames", "--relative", "--ignore-submodules", commit)
	if commit == "" || listErr != nil || diffErr != nil {
		return "", nil
	}
	files = map[string]bool{}
	for file := range strings.SplitSeq(committed, "\x00") {
		files[file] = true
	}
	for file := range strings.SplitSeq(changed, "\x00") {
		delete(files, file)
	}
	return commit, files
}
