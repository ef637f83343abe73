// Package app turns a configuration into a running session. To follow a request:
// Start loads the plugins in plugins.go, loop.Agent.Run takes a step, model.Prepare
// builds the request from the log, and chat.Client.Send puts it on the wire.
package app

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/sessionlog"
)

// Launch is what a front end decides about a session.
type Launch struct {
	config.Selection
	Env    config.Env
	Dir    string // the workspace, as a real path
	Resume string // the log to continue; empty for a new session
	ID     string // of a new session; by default a fresh one
	Actor  string // the name that history records for its changes; by default named after the session
	// Model and Mode, if set, override the configuration and a resumed session's own.
	Model string
	Mode  sandbox.Mode
	// Layer is a patch from the front end, applied after the user's.
	Layer []byte

	Approver permit.Approver   // nil if there is nobody to ask
	Asker    planning.Asker    // nil leaves out ask_user_question
	Reviewer planning.Reviewer // nil if nobody can approve a plan
	Warn     func(string)
	// WatchChild, if set, is shown each subagent's session when it opens, from any goroutine.
	WatchChild func(*Session)
	// Merge lets a stale edit land if it touches other lines, whatever the configuration says.
	Merge bool
	// Offline is for looking at a session that will make no request, and so needs no key.
	Offline bool
	// Plugins adds to the built-in plugins, or replaces them, by name.
	Plugins map[string]kernel.Plugin

	shared  *shared
	session *Session
	parent  *parentAgent // of a subagent
	// The model's row sets these.
	modelURL string
	keys     *keyring
}

// Store returns the sessions under a home folder.
func Store(home string) sessionlog.Store {
	return sessionlog.Store{Root: filepath.Join(home, "sessions")}
}

// Compose returns the launch's rows: its layers, and then the environment and flags.
func (l *Launch) Compose() (*config.Composition, error) {
	c, err := config.Compose(l.Selection)
	if err != nil || l.DefaultsOnly {
		return c, err
	}
	for _, warning := range c.Warnings {
		l.Warn(warning)
	}
	if l.Layer != nil {
		err = c.Apply("the front end", l.Layer)
	}
	for _, o := range []struct{ layer, plugin, key, value string }{
		{"DSH_PERMISSION_MODE", "permissions", "mode", l.Env["DSH_PERMISSION_MODE"]},
		{"--permission", "permissions", "mode", string(l.Mode)},
		{"DSH_TOOLS_MODE", "code", "mode", l.Env["DSH_TOOLS_MODE"]},
		{"--model", "model", "model", l.Model},
	} {
		if o.value != "" {
			err = errors.Join(err, c.Set(o.layer, o.plugin, o.key, o.value))
		}
	}
	return c, err
}

// Session is a composed agent. Several can live in one process.
type Session struct {
	loop.Runner
	Log    *sessionlog.Log
	Hooks  *loop.Hooks
	Tools  *tool.Registry
	Kernel *kernel.Kernel
	Actor  string
	Plan   *planning.Mode // nil if its row is disabled
}

// Start loads every enabled row. A row that fails, or is left waiting, fails the start.
func Start(l *Launch) (*Session, error) {
	l, err := l.WithConfig()
	if err != nil {
		return nil, err
	}
	composition := l.shared.composition
	catalogue := plugins()
	maps.Copy(catalogue, l.Plugins)

	s := &Session{Hooks: &loop.Hooks{}, Tools: &tool.Registry{}, Kernel: &kernel.Kernel{}}
	l.session = s
	s.Kernel.Add("launch", kernel.Plugin{Apply: func(scope *kernel.Scope) error {
		return errors.Join(
			kernel.Provide(scope, LaunchKey, l),
			kernel.Provide(scope, HooksKey, s.Hooks),
			kernel.Provide(scope, ToolsKey, s.Tools))
	}}, nil)
	// Every plugin may use the launch, the hooks and the tools.
	common := []string{string(LaunchKey), string(HooksKey), string(ToolsKey)}
	for _, row := range composition.Rows {
		if row.Disabled {
			continue
		}
		plugin, known := catalogue[row.Name]
		if !known {
			return nil, errors.Join(fmt.Errorf("row %q: there is no plugin %q", row.ID, row.Name), s.Close())
		}
		plugin.Needs = slices.Concat(plugin.Needs, row.Inject, common)
		s.Kernel.Add(row.ID, plugin, func(into any) error { return composition.Decode(row, into) })
	}
	s.Kernel.Add("front end", kernel.Plugin{
		Needs: []string{string(LoopKey), string(LogKey)},
		Apply: func(scope *kernel.Scope) error {
			s.Runner = kernel.Use(scope, LoopKey)
			s.Log = kernel.Use(scope, LogKey)
			return nil
		},
	}, nil)
	if err := s.Kernel.Err(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.Actor = l.actor(s.Log)
	s.Plan, _ = kernel.Lookup(s.Kernel, PlanKey)
	if err := l.recordActor(s.Log); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close stops the session's jobs, and syncs and releases its log.
func (s *Session) Close() error { return s.Kernel.Close() }
