package app

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// supplies reports whether a path leads into the workspace, where the repository or the model
// chooses what it holds. A workspace that takes in the user's home is no repository, and supplies nothing.
func (l *Launch) supplies(path string) bool {
	if sandbox.Within(l.Dir, l.Env["HOME"]) {
		return false
	}
	real, _ := filepath.EvalSymlinks(path)
	return sandbox.Within(l.Dir, path) || sandbox.Within(l.Dir, real)
}

// trustedPath is PATH without what the workspace supplies, such as an activated .venv/bin.
func (l *Launch) trustedPath() string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) || l.supplies(dir) })
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// TrimPath makes that the process's own PATH, since what dsh itself starts, such
// as git or a browser, runs outside the sandbox. Commands get the whole of it, from Env.
func (l *Launch) TrimPath() {
	_ = os.Setenv("PATH", l.trustedPath()) // it fails only for a bad name
}

// runsWorkspaceCode reports whether a command line's program, or a file that it is given, may be the workspace's.
func (l *Launch) runsWorkspaceCode(argv []string) bool {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return slices.ContainsFunc(filepath.SplitList(l.Env["PATH"]), func(dir string) bool {
			_, err := exec.LookPath(filepath.Join(dir, argv[0]))
			return err == nil
		})
	}
	return slices.ContainsFunc(append([]string{program}, argv[1:]...), func(arg string) bool {
		info, err := os.Stat(arg)
		return err == nil && !info.IsDir() && l.supplies(arg)
	})
}
