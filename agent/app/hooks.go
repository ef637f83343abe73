package app

import (
	"errors"
	"path/filepath"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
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
	exactlyOne := (c.ConfigPath == "") != (c.Hooks == nil)
	relative := c.ConfigPath != "" && !filepath.IsAbs(tool.ExpandHome(c.ConfigPath))
	if !exactlyOne || relative {
		return errors.New("give either hooks, or a configPath that starts with / or ~/")
	}
	return c.Hooks.Check()
}

func applyHooks(s *kernel.Scope, l *Launch, c HookSettings) (err error) {
	if c.ConfigPath != "" {
		load := func() (hooks.Set, error) { return hooks.Load(tool.ExpandHome(c.ConfigPath), l.Warn) }
		if c.Hooks, err = once(l, s.ID, load); err != nil {
			return err
		}
	}
	log := kernel.Use(s, LogKey)
	points := kernel.Use(s, HooksKey)
	tools := kernel.Use(s, ToolsKey)
	policy := kernel.Use(s, GateKey).Policy
	if c.Unconfined {
		policy.Mode = sandbox.FullAccess
	}
	r := &hooks.Runner{
		Name: s.ID, Set: c.Hooks, Log: log, Dir: kernel.Use(s, FilesKey).Dir(), Shell: kernel.Use(s, ShellKey),
		Policy: policy, Warn: l.Warn, Actor: l.actor(log), Child: l.parent != nil,
	}
	s.Defer(points.Starting.Add(r.Starting))
	s.Defer(points.Input.Add(r.Input))
	s.Defer(points.Stopping.Add(r.Stopping))
	s.Defer(points.Notices.Add(r.Notices))
	s.Defer(tools.Before.Add(r.Before))
	s.Defer(tools.Succeeded.Add(r.Succeeded))
	return nil
}
