package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/core/secrets"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
)

func applySandbox(s *kernel.Scope, l *Launch, c struct{ Backends []string }) error {
	system, err := sandbox.New(c.Backends)
	if err != nil {
		return err
	}
	masker := &secrets.Masker{
		Path:    filepath.Join(kernel.Use(s, FilesKey).Dir(), ".env"),
		Scratch: filepath.Join(l.Home, config.ScratchName),
	}
	s.Defer(masker.Close)
	system.Mask = func() (sandbox.Mask, error) { return masker.Mask(l.key()) }
	system.Unmasked = func(path string) {
		_, _ = once(l, s.ID, func() (none, error) { // it cannot fail
			l.Warn(fmt.Sprintf("commands can read the API key in %s: move it to %s, or install bwrap",
				path, filepath.Join(l.Home, ".env")))
			return none{}, nil
		})
	}
	return kernel.Provide[sandbox.Sandbox](s, SandboxKey, system)
}

type shellSettings struct {
	KeepEnv []string `yaml:"keepEnv"`
}

// childEnv is the environment of the programs that a session starts: without its secrets, and with its name.
func (l *Launch) childEnv(s *kernel.Scope, keep []string) func() []string {
	log := kernel.Use(s, LogKey)
	service := kernel.Use(s, FilesKey)
	return func() []string {
		env := append(l.Env.ForChildren(keep, l.holdsKey),
			"DSH_HOME="+l.Home, "DSH_SHELL=1", "DSH_SESSION_ID="+log.Header.ID, "DSH_SESSION_JSONL="+log.Path())
		return append(env, service.Env()...)
	}
}

func applyShell(s *kernel.Scope, l *Launch, c shellSettings) error {
	bash := &shell.Bash{Sandbox: kernel.Use(s, SandboxKey), Env: l.childEnv(s, c.KeepEnv), Git: watchGit(s, l)}
	if dir, err := os.UserCacheDir(); err == nil {
		bash.CacheDir = filepath.Join(dir, "dsh")
	}
	return kernel.Provide[shell.Shell](s, ShellKey, bash)
}

// watchGit undoes what confined commands do to git's hooks and settings, and tells the model. What a call with full
// access does to them is accepted.
func watchGit(s *kernel.Scope, l *Launch) *sandbox.GitWatch {
	dir := kernel.Use(s, FilesKey).Dir()
	tools := kernel.Use(s, ToolsKey)
	watch := &sandbox.GitWatch{
		Dirs:      slices.Compact([]string{config.ProjectPath(dir)[0], dir}),
		BackupDir: filepath.Join(l.Home, config.ScratchName),
		Warn:      l.Warn,
	}
	_, watch.GitDir = sandbox.GitDirs(watch.Dirs[0])
	s.Defer(tools.Gates.Add(func(_ context.Context, call *tool.Call) error {
		if call.Policy.Mode == sandbox.FullAccess {
			watch.Check() // otherwise what a background job has done would be accepted with this call's work
		}
		return nil
	}))
	s.Defer(tools.After.Add(func(call *tool.Call, _ *tool.Result) {
		if call.Policy.Mode == sandbox.FullAccess {
			watch.Accept()
		}
	}))
	addNotices(s, func() []loop.Notice {
		watch.Check()
		undone := watch.Take()
		if undone == nil {
			return nil
		}
		text := strings.Join(undone, "\n") + "\nIf the task needs that change, it takes danger-full-access."
		return []loop.Notice{{Topic: "git", Text: text}}
	})
	return watch
}
