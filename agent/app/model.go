package app

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/agent/model/chat"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	deepSeekKey = "DEEPSEEK_API_KEY"
	deepSeekURL = "https://api.deepseek.com"
)

type modelSettings struct {
	API           string   `yaml:"api"`
	BaseURL       string   `yaml:"baseURL"`
	APIKeyEnv     string   `yaml:"apiKeyEnv"`
	Model         string   `yaml:"model"`
	Effort        string   `yaml:"reasoningEffort"`
	Temperature   *float64 `yaml:"temperature"`
	MaxTokens     int      `yaml:"maxTokens"`
	ContextWindow int      `yaml:"contextWindow"`
	Vision        bool     `yaml:"vision"`
	IdleTimeoutMs int      `yaml:"idleTimeoutMs"`
}

func (c modelSettings) Check() error {
	switch {
	case c.API != chat.DeepSeek && c.API != chat.OpenAI:
		return fmt.Errorf("api must be %s or %s", chat.DeepSeek, chat.OpenAI)
	case c.API == chat.OpenAI && (c.BaseURL == "" || c.Model == ""):
		return errors.New("api: openai needs a baseURL and a model")
	case c.API == chat.DeepSeek && !slices.Contains([]string{"", "off", "low", "high", "max"}, c.Effort):
		return errors.New("reasoningEffort must be off, low, high or max")
	case c.MaxTokens < 0 || c.ContextWindow < 0 || c.IdleTimeoutMs < 1:
		return errors.New("maxTokens, contextWindow and idleTimeoutMs must be positive")
	}
	return nil
}

// withDefaults fills in what depends on the API, and names the provider as the log does.
func (c modelSettings) withDefaults(env config.Env) (_ modelSettings, provider string) {
	if c.API == chat.OpenAI {
		c.ContextWindow = cmp.Or(c.ContextWindow, 128_000)
		return c, "openai-compatible"
	}
	c.BaseURL = cmp.Or(c.BaseURL, env["DEEPSEEK_BASE_URL"], deepSeekURL)
	c.APIKeyEnv = cmp.Or(c.APIKeyEnv, deepSeekKey)
	c.Model, c.Effort = cmp.Or(c.Model, "deepseek-v4-flash"), cmp.Or(c.Effort, "high")
	c.MaxTokens, c.ContextWindow = cmp.Or(c.MaxTokens, 256_000), cmp.Or(c.ContextWindow, 1_000_000)
	return c, "deepseek-official"
}

func (l *Launch) holdsKey(name, value string) bool {
	return name == l.keyVariable || slices.ContainsFunc(l.keys, func(key string) bool { return len(key) >= sessionlog.MinSecret && strings.Contains(value, key) })
}

func applyModel(s *kernel.Scope, l *Launch, settings modelSettings) error {
	log := kernel.Use(s, LogKey)
	c, provider := settings.withDefaults(l.Env)
	if earlier := log.View().Preamble; earlier != nil && earlier.Config.Provider == provider && settings.Model == "" {
		c.Model = earlier.Config.Model
	}
	if l.parent != nil {
		c.Model = l.parent.model
	}
	var keys config.Keys
	if c.APIKeyEnv != "" && !l.Offline {
		var err error
		if keys, err = config.FindKey(c.APIKeyEnv, c.BaseURL, l.Env, l.Home, l.Dir); err != nil {
			return err
		}
	}
	l.keys = append(keys.All, l.Env[deepSeekKey]) // also when another key is in use
	log.Redact(l.keys...)
	l.key, l.keyVariable, l.modelURL = keys.Use, c.APIKeyEnv, c.BaseURL
	l.Env.Conceal(l.holdsKey)
	client, err := chat.New(chat.Options{
		Dialect: c.API, BaseURL: c.BaseURL, Key: keys.Use, IdleTimeout: milliseconds(c.IdleTimeoutMs), Attachments: sessionlog.AttachmentsOf(log.Path()),
		Info: model.Info{ContextWindow: c.ContextWindow, Config: sessionlog.ModelConfig{
			Provider: provider, Model: c.Model, ReasoningEffort: c.Effort, Temperature: c.Temperature, MaxTokens: c.MaxTokens,
			Vision: c.Vision || strings.Contains(c.Model, "vision") || c.Model == "deepseek-flash",
		}},
	})
	if err != nil {
		return err
	}
	return kernel.Provide[model.Client](s, ModelKey, client)
}
