package app

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/internal/agent/tools/codemode"
	"github.com/dshfs/dshfs/internal/agent/tools/files"
	"github.com/dshfs/dshfs/internal/agent/tools/goal"
	"github.com/dshfs/dshfs/internal/agent/tools/skills"
	"github.com/dshfs/dshfs/internal/agent/tools/webfetch"
	"github.com/dshfs/dshfs/internal/agent/tools/websearch"
	"github.com/dshfs/dshfs/sessionlog"
)

type codeSettings struct {
	Mode          string
	script.Limits `yaml:",inline"`
}

func (c codeSettings) Check() error {
	if !slices.Contains([]string{"native", "code", "both"}, c.Mode) {
		return fmt.Errorf("unknown tools mode %q: use native, code or both", c.Mode)
	}
	return c.Limits.Check()
}

func applyCode(s *kernel.Scope, _ *Launch, c codeSettings) error {
	tools := kernel.Use(s, ToolsKey)
	runner := &codemode.Runner{Limits: c.Limits, Tools: tools, Log: kernel.Use(s, LogKey)}
	tools.BehindCode = c.Mode == "code"
	if c.Mode != "native" {
		s.Defer(tools.Tools.Add(runner.Tool()))
		s.Defer(kernel.Use(s, HooksKey).Generated.Add(runner.Declarations))
	}
	return kernel.Provide(s, CodeKey, runner)
}

func applyCordis(s *kernel.Scope, _ *Launch, _ none) error {
	workshop := codemode.NewDefinedTools(kernel.Use(s, CodeKey))
	s.Defer(workshop.Close)
	return addTools(s, workshop.Tools()...)
}

func applyGoal(s *kernel.Scope, l *Launch, _ none) error {
	if l.parent != nil {
		return nil
	}
	log := kernel.Use(s, LogKey)
	goals := goal.New(log)
	s.Defer(log.Watch(goals.Record))
	s.Defer(kernel.Use(s, HooksKey).Idle.Add(goals.Next))
	return addTools(s, goals.Tools()...)
}

type skillSettings struct{ Folders []string }

func (c skillSettings) Check() error {
	if slices.ContainsFunc(c.Folders, func(dir string) bool { return !filepath.IsAbs(tool.ExpandHome(dir)) }) {
		return errors.New("each of the folders must start with / or ~/")
	}
	return nil
}

func applySkills(s *kernel.Scope, l *Launch, c skillSettings) error {
	root := config.ProjectPath(kernel.Use(s, FilesKey).Dir())[0]
	library := &skills.Library{Warn: l.Warn}
	for _, dir := range []string{".dsh", ".agents"} {
		folder := skills.Folder{Path: filepath.Join(root, dir, "skills"), Project: root}
		library.Folders = append(library.Folders, folder)
	}
	agentsHome := cmp.Or(l.Env["DSH_AGENTS_HOME"], "~/.agents")
	for _, dir := range append(c.Folders, filepath.Join(l.Home, "skills"), agentsHome+"/skills") {
		library.Folders = append(library.Folders, skills.Folder{Path: tool.ExpandHome(dir)})
	}
	addNotices(s, library.Notices)
	s.Defer(kernel.Use(s, HooksKey).Input.Add(library.Invoke))
	return cmp.Or(addTools(s, library.Tool()), kernel.Provide(s, SkillsKey, library))
}

func applyImages(s *kernel.Scope, _ *Launch, _ none) error {
	if !kernel.Use(s, ModelKey).Info().Config.Vision {
		return nil
	}
	attachments := sessionlog.AttachmentsOf(kernel.Use(s, LogKey).Path())
	return addTools(s, files.ImageTool(kernel.Use(s, ObserverKey), attachments))
}

type webSearchSettings struct {
	BaseURL   string `yaml:"baseURL"`
	APIKeyEnv string `yaml:"apiKeyEnv"`
	Model     string
	TimeoutMs int `yaml:"timeoutMs"`
}

func applyWeb(s *kernel.Scope, l *Launch, c webSearchSettings) error {
	gate := kernel.Use(s, GateKey)
	allowed := func(host string) bool { return gate.AllowsHost(webfetch.Name, host) }
	fetcher := webfetch.New(milliseconds(c.TimeoutMs), allowed)
	return cmp.Or(addTools(s, fetcher.Tool()), applyWebSearch(s, l, c))
}

func applyWebSearch(s *kernel.Scope, l *Launch, c webSearchSettings) error {
	// Someone who has chosen another server has not chosen to send DeepSeek their queries, or that server's key.
	c.BaseURL = cmp.Or(c.BaseURL, l.Env["DEEPSEEK_SEARCH_BASE_URL"])
	if c.BaseURL == "" && !config.SameEndpoint(l.modelURL, deepSeekURL) {
		return nil
	}
	c.BaseURL = cmp.Or(c.BaseURL, websearch.DefaultURL)
	if _, err := config.ParseEndpoint(c.BaseURL); err != nil {
		return fmt.Errorf("the search's base URL: %w", err)
	}
	log := kernel.Use(s, LogKey)
	key := sync.OnceValues(func() (string, error) {
		keys, err := config.FindKey(c.APIKeyEnv, l.modelURL, l.Env, l.Home, l.Dir)
		log.Redact(keys.Use)
		return keys.Use, err
	})
	searcher := &websearch.Searcher{BaseURL: c.BaseURL, Model: c.Model, Timeout: milliseconds(c.TimeoutMs), Key: key}
	return addTools(s, searcher.Tool())
}
