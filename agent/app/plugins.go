package app

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/internal/agent/core/compact"
	"github.com/dshfs/dshfs/internal/agent/core/instructions"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/core/secrets"
	"github.com/dshfs/dshfs/internal/agent/tools/codemode"
	"github.com/dshfs/dshfs/internal/agent/tools/delegate"
	"github.com/dshfs/dshfs/internal/agent/tools/files"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/agent/tools/search"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
	"github.com/dshfs/dshfs/internal/agent/tools/skills"
	"github.com/dshfs/dshfs/sessionlog"
)

// The services. Start provides the first three, and rows the others.
const (
	LaunchKey   kernel.Key[*Launch]          = "launch"
	HooksKey    kernel.Key[*loop.Hooks]      = "hooks"
	ToolsKey    kernel.Key[*tool.Registry]   = "tools"
	LogKey      kernel.Key[*sessionlog.Log]  = "session"
	ModelKey    kernel.Key[model.Client]     = "model"
	FilesKey    kernel.Key[files.Service]    = "files"
	ObserverKey kernel.Key[*files.Workspace] = "observer"
	SandboxKey  kernel.Key[sandbox.Sandbox]  = "sandbox"
	GateKey     kernel.Key[*permit.Gate]     = "permissions"
	ShellKey    kernel.Key[shell.Shell]      = "shell"
	BashKey     kernel.Key[*shell.Tools]     = "bash"
	SecretsKey  kernel.Key[*secrets.Finder]  = "secrets"
	SkillsKey   kernel.Key[*skills.Library]  = "skills"
	PlanKey     kernel.Key[*planning.Mode]   = "plan"
	FamilyKey   kernel.Key[*delegate.Family] = "subagents"
	CodeKey     kernel.Key[*codemode.Runner] = "code"
	LoopKey     kernel.Key[loop.Runner]      = "loop"
)

// plugins returns the built-in ones, each with the services that it needs. Their defaults are in
// config/bundles/base.yml.
func plugins() map[string]kernel.Plugin {
	return map[string]kernel.Plugin{
		"session":       plugin(applySession),
		"model":         plugin(applyModel, "session"),
		"files":         plugin(applyFiles, "session"),
		"observer":      plugin(applyObserver, "session", "files", "permissions"),
		"secrets":       plugin(applySecrets, "session", "files"),
		"sandbox":       plugin(applySandbox, "files"),
		"permissions":   plugin(applyPermissions, "session", "files"),
		"shell":         plugin(applyShell, "session", "files", "sandbox"),
		"prompt":        plugin(applyPrompt),
		"instructions":  plugin(applyInstructions, "files", "permissions"),
		"tool-fs":       plugin(applyFileTools, "observer"),
		"tool-editor":   plugin(applyEditor, "observer"),
		"tool-search":   plugin(applySearch, "files", "permissions"),
		"tool-bash":     plugin(applyBash, "session", "files", "shell", "permissions"),
		"tool-todo":     plugin(applyTodo),
		"tool-ask":      plugin(applyAsk),
		"plan":          plugin(applyPlan, "session", "permissions"),
		"tool-goal":     plugin(applyGoal, "session"),
		"skills":        plugin(applySkills, "files"),
		"tool-image":    plugin(applyImages, "session", "model", "observer"),
		"tool-web":      plugin(applyWeb, "session", "model", "permissions"),
		"subagents":     plugin(applySubagents, "session", "model", "permissions", "loop"),
		"tool-workflow": plugin(applyWorkflow, "subagents"),
		"tool-ralph":    plugin(applyRalph, "subagents"),
		"code":          plugin(applyCode, "session"),
		"tool-cordis":   plugin(applyCordis, "code"),
		"mcp":           plugin(applyMCP, "session", "model", "files", "sandbox", "permissions"),
		"hooks":         plugin(applyHooks, "session", "model", "files", "shell", "permissions"),
		"compaction":    plugin(applyCompaction, "session", "model"),
		"loop":          plugin(applyLoop, "session", "model"),
	}
}

// plugin decodes a row's settings into a C, and refuses those that C lacks.
func plugin[C any](apply func(*kernel.Scope, *Launch, C) error, needs ...string) kernel.Plugin {
	return kernel.Plugin{Needs: needs, Apply: func(s *kernel.Scope) error {
		var settings C
		if err := s.Config(&settings); err != nil {
			return err
		}
		if checked, ok := any(settings).(interface{ Check() error }); ok {
			if err := checked.Check(); err != nil {
				return fmt.Errorf("row %q: %w", s.ID, err)
			}
		}
		return apply(s, kernel.Use(s, LaunchKey), settings)
	}}
}

type none struct{}

func addTools(s *kernel.Scope, tools ...*tool.Tool) error {
	for _, t := range tools {
		s.Defer(kernel.Use(s, ToolsKey).Tools.Add(t))
	}
	return nil
}

func addNotices(s *kernel.Scope, source func() []loop.Notice) {
	s.Defer(kernel.Use(s, HooksKey).Notices.Add(source))
}

func applySession(s *kernel.Scope, l *Launch, c struct{ Compression string }) error {
	store := Store(l.Home)
	store.Plain = c.Compression == "none"
	if !store.Plain && c.Compression != "zstd" {
		return fmt.Errorf("row %q: compression must be zstd or none", s.ID)
	}
	var log *sessionlog.Log
	var err error
	switch {
	case l.Resume != "":
		log, err = sessionlog.Resume(l.Resume)
	case l.parent != nil:
		log, err = store.Child(l.parent.Log, l.parent.fork)
	default:
		log, err = store.Create(sessionlog.Header{ID: l.ID, Cwd: l.Dir, AgentPreset: l.Preset})
	}
	if err != nil {
		return err
	}
	s.OnClose(log.Close)
	return kernel.Provide(s, LogKey, log)
}

func applyFiles(s *kernel.Scope, l *Launch, c struct{ Merge bool }) error {
	actor := l.actor(kernel.Use(s, LogKey))
	service, err := text.Open(l.Dir, actor)
	if err == nil && service.Dir() != l.Dir {
		// The workspace is mounted elsewhere. Tools and commands must mean the same file by one name.
		defer service.Close()
		service, err = text.Open(service.Dir(), actor)
	}
	if err != nil {
		return err
	}
	if c.Merge || l.Merge {
		service.Merge()
	}
	s.Defer(service.Close)
	return kernel.Provide[files.Service](s, FilesKey, service)
}

func applyObserver(s *kernel.Scope, l *Launch, _ none) error {
	log := kernel.Use(s, LogKey)
	tools := kernel.Use(s, ToolsKey)
	workspace := files.New(files.Options{
		Service: kernel.Use(s, FilesKey), Actor: l.actor(log), Log: log,
		Readable: kernel.Use(s, GateKey).Readable, Warn: l.Warn,
	})
	s.Defer(log.Watch(workspace.Record))
	s.Defer(tools.Gates.Add(workspace.BeforeCall))
	s.Defer(tools.Around.Add(workspace.AroundCall))
	s.Defer(tools.After.Add(workspace.AfterCall))
	addNotices(s, workspace.Notices)
	return kernel.Provide(s, ObserverKey, workspace)
}

func applySecrets(s *kernel.Scope, l *Launch, _ none) error {
	finder := &secrets.Finder{Redact: kernel.Use(s, LogKey).Redact, Dir: kernel.Use(s, FilesKey).Dir(), Warn: l.Warn}
	for name, value := range l.Env {
		finder.Learn(name, value)
	}
	for _, dir := range append(config.ProjectPath(finder.Dir), l.Home) {
		finder.LearnFolder(dir)
	}
	finder.LearnNpmrc(l.Env["HOME"])
	tools := kernel.Use(s, ToolsKey)
	s.Defer(tools.Before.Add(secrets.RefusePlaceholder))
	s.Defer(tools.Before.Add(finder.BeforeCall))
	s.Defer(tools.After.Add(finder.AfterCall))
	return kernel.Provide(s, SecretsKey, finder)
}

type promptSettings struct {
	Text       string
	Unattended bool // only if there is nobody to ask
}

func applyPrompt(s *kernel.Scope, l *Launch, c promptSettings) error {
	if c.Unattended && l.Asker != nil {
		return nil
	}
	s.Defer(kernel.Use(s, HooksKey).Prompt.Add(c.Text))
	return nil
}

func applyInstructions(s *kernel.Scope, l *Launch, c instructions.Options) error {
	service := kernel.Use(s, FilesKey)
	loader := instructions.New(c, l.Home, service.Dir(), l.Warn)
	addNotices(s, loader.Notices)
	addNotices(s, instructions.Environment(service.Dir(), time.Now))
	s.Defer(kernel.Use(s, ToolsKey).After.Add(func(call *tool.Call, _ *tool.Result) {
		if call.Subject.Like == "" {
			return
		}
		if target, err := service.Resolve(call.Subject.Path); err == nil {
			loader.Touched(target.Key)
		}
	}))
	return nil
}

func applyFileTools(s *kernel.Scope, _ *Launch, _ none) error {
	return addTools(s, kernel.Use(s, ObserverKey).Tools()...)
}

func applyEditor(s *kernel.Scope, _ *Launch, _ none) error {
	return addTools(s, kernel.Use(s, ObserverKey).Editor())
}

func applySearch(s *kernel.Scope, _ *Launch, _ none) error {
	tools := &search.Tools{Dir: kernel.Use(s, FilesKey).Dir, Readable: kernel.Use(s, GateKey).Readable}
	return addTools(s, tools.All()...)
}

func applyBash(s *kernel.Scope, l *Launch, c shell.Options) error {
	tools := &shell.Tools{
		Options: c, Shell: kernel.Use(s, ShellKey), Dir: kernel.Use(s, FilesKey).Dir,
		OutputDir: filepath.Dir(kernel.Use(s, LogKey).Path()), Scrub: kernel.Use(s, LogKey).Scrub,
	}
	s.Defer(tools.Close)
	addNotices(s, tools.Notices)
	return cmp.Or(addTools(s, tools.All()...), kernel.Provide(s, BashKey, tools))
}

func applyTodo(s *kernel.Scope, _ *Launch, _ none) error { return addTools(s, planning.TodoTool()) }

func applyCompaction(s *kernel.Scope, _ *Launch, c compact.Options) error {
	compactor := &compact.Compactor{Options: c, Log: kernel.Use(s, LogKey), Model: kernel.Use(s, ModelKey)}
	s.Defer(kernel.Use(s, HooksKey).Fitters.Add(compactor))
	return nil
}

func applyLoop(s *kernel.Scope, _ *Launch, c loop.Limits) error {
	return kernel.Provide[loop.Runner](s, LoopKey, &loop.Agent{
		Limits: c, Log: kernel.Use(s, LogKey), Model: kernel.Use(s, ModelKey),
		Tools: kernel.Use(s, ToolsKey), Hooks: kernel.Use(s, HooksKey),
	})
}
