package sandbox

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// gitControl matches a repository's control files: those that tell git which programs to run. The user's own git would
// run those outside the sandbox. commondir, and a .git that is a file, count because they lead git to other settings.
var gitControl = regexp.MustCompile(
	`(?i)(^|/)\.git(/(modules/.+/|worktrees/[^/]+/)?(config|config\.worktree|commondir|hooks(/.*)?))?$`)

// readOnlyGitPaths returns the control files that can be made read-only to commands. The config cannot:
// git writes it to rename a branch or to track a remote one. GitWatch covers that.
func (p Policy) readOnlyGitPaths() (paths []string) {
	for _, root := range p.Writable() {
		dotGit := filepath.Join(root, ".git")
		if root == p.GitDir {
			dotGit = root
		}
		if info, err := os.Lstat(dotGit); err == nil && info.Mode().IsRegular() {
			paths = append(paths, dotGit)
		} else if info, err := os.Lstat(filepath.Join(dotGit, "hooks")); err == nil && info.IsDir() {
			paths = append(paths, filepath.Join(dotGit, "hooks"))
		}
	}
	return paths
}

// harmlessSetting matches what init, clone, branch, remote and the like write. None of it names a program.
var harmlessSetting = regexp.MustCompile(`^(` + strings.Join([]string{
	`branch\..+\.(remote|pushremote|merge|rebase|description|vscode-merge-base)`,
	`remote\..+\.(url|pushurl|fetch|push|tagopt|gh-resolved)`,
	`submodule\.(active|.+\.(url|active))`,
	`core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode)`,
	`core\.(symlinks|autocrlf|sparsecheckout(cone)?)`,
	`extensions\.(objectformat|refstorage|worktreeconfig)`,
	`user\.(name|email)`,
	`commit\.gpgsign`,
	`pull\.(rebase|ff)`,
	`push\.(default|autosetupremote)`,
	`lfs\.repositoryformatversion`,
}, "|") + `)(\n|$)`)

// addsOnlyHarmlessSettings has git read both versions, since another parser might see other settings than git does.
func addsOnlyHarmlessSettings(before, after string) bool {
	settings := func(text string) ([]string, error) {
		list := exec.Command("git", "config", "--file=-", "--no-includes", "--list", "--null")
		list.Dir = "/"
		list.Stdin = strings.NewReader(text)
		output, err := list.Output()
		return strings.Split(string(bytes.TrimSuffix(output, []byte{0})), "\x00"), err
	}
	old, _ := settings(before) // after an error, all count as new
	now, err := settings(after)
	return err == nil && !slices.ContainsFunc(now, func(setting string) bool {
		return setting != "" && !harmlessSetting.MatchString(setting) && !slices.Contains(old, setting)
	})
}
