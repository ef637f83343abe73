package app

import (
	"errors"
	"path/filepath"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/internal/agent/core/hooks"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// HookSettings are those of a hooks row: the hooks, or a file that has them.
type HookSettings struct {
	ConfigPath string    `yaml:"configPath,omitempty"`
	Hooks      hooks.Set `yaml:"hooks,omitempty"`
	// Unconfined runs them outside the sandbox.
	Unconfined bool `yaml:"unconfined,omitempty"`
}

// Check refuses a relative path, which would let each repository choose the commands.
func (c HookSettings) Check() error {
	if (c.ConfigPath == "") == (c.Hooks == nil) || c.ConfigPath != "" && !filepath.IsAbs(expandHome(c.ConfigPath)) {
		return errors.New("give either hooks, or a configPath that starts with / or ~/")
	}
	return c.Hooks.Check()
}

func applyHooks(s *kernel.Scope, l *Launch, c HookSettings) (err error) {
	if c.ConfigPath != "" {
		if c.Hooks, err = once(l, s.ID, func() (hooks.Set, error) { return hooks.Load(expandHome(c.ConfigPath), l.Warn) }); err != nil {
			return err
		}
	}
	log, points, tools := kernel.Use(s, LogKey), kernel.Use(s, HooksKey), kernel.Use(s, ToolsKey)
	policy := kernel.Use(s, GateKey).Policy
	if c.Unconfined {
		policy.Mode = sandbox.FullAccess
	}
	r := &hooks.Runner{
		Name: s.ID, Set: c.Hooks, Log: log, Dir: kernel.Use(s, FilesKey).Dir(), Shell: kernel.Use(s, ShellKey), Policy: policy,
		Warn: l.Warn, Actor: l.actor(log), Child: l.parent != nil,
	}
	for _, remove := range []func(){
		points.Starting.Add(r.Starting), points.Input.Add(r.Input), points.Stopping.Add(r.Stopping), points.Notices.Add(r.Notices),
		tools.Before.Add(r.Before), tools.Succeeded.Add(r.Succeeded),
	} {
		s.Defer(remove)
	}
	return nil
}
