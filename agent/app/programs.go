package app

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// untrusted reports whether a path leads into the workspace, where the repository or the model chooses what it holds. A
// workspace that contains the user's home folder is not a repository, so its programs are the user's own.
func (l *Launch) untrusted(path string) bool {
	if sandbox.Within(l.Dir, l.Env["HOME"]) {
		return false
	}
	real, _ := filepath.EvalSymlinks(path)
	return sandbox.Within(l.Dir, path) || sandbox.Within(l.Dir, real)
}

// trustedPath is PATH without the folders that may be in the workspace, such as an activated .venv/bin.
func (l *Launch) trustedPath() string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || l.untrusted(dir)
	})
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// TrimPath takes the workspace's folders out of the process's own PATH, since what dsh itself starts, such as git or a
// browser, runs outside the sandbox. The model's commands still get the whole PATH, from Env.
func (l *Launch) TrimPath() {
	_ = os.Setenv("PATH", l.trustedPath()) // it fails only for a bad name
}

// runsWorkspaceCode reports whether a command line's program, or a file that it is given, may be the workspace's.
func (l *Launch) runsWorkspaceCode(argv []string) bool {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		// It is not on the trimmed PATH. If it is on the whole one, it is in one of the folders that were taken out.
		return slices.ContainsFunc(filepath.SplitList(l.Env["PATH"]), func(dir string) bool {
			_, err := exec.LookPath(filepath.Join(dir, argv[0]))
			return err == nil
		})
	}
	return slices.ContainsFunc(append([]string{program}, argv[1:]...), func(arg string) bool {
		info, err := os.Stat(arg)
		return err == nil && !info.IsDir() && l.untrusted(arg)
	})
}
