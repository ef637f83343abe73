package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/internal/agent/core/chat"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
	"github.com/dshfs/dshfs/sessionlog"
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
	case !slices.Contains(chat.Dialects, c.API):
		return fmt.Errorf("api must be one of %s", strings.Join(chat.Dialects, ", "))
	case c.API != chat.DeepSeek && (c.BaseURL == "" || c.Model == ""):
		return fmt.Errorf("api: %s needs a baseURL and a model; "+
			"for a well-known provider, give only model: PROVIDER/NAME", c.API)
	case c.MaxTokens < 0 || c.ContextWindow < 0 || c.IdleTimeoutMs < 1:
		return errors.New("maxTokens, contextWindow and idleTimeoutMs must be positive")
	}
	return nil
}

// route is where a session's requests go, and with what.
type route struct {
	model.Info
	provider    provider.Provider // the zero one for a server of the user's own
	dialect     string
	baseURL     string
	keyVariable string // empty if no key is sent
}

const unknownWindow = 128_000

// route resolves a model's name. A row with a baseURL keeps every name for that server, since hosts
// such as OpenRouter have slashes in theirs. Otherwise the name says whose server and key to use.
func (c modelSettings) route(name string, env config.Env) (route, error) {
	r := route{Info: model.Info{ContextWindow: c.ContextWindow, Config: sessionlog.ModelConfig{
		Model: name, ReasoningEffort: c.Effort, Temperature: c.Temperature, MaxTokens: c.MaxTokens, Vision: c.Vision,
	}}}
	var err error
	if c.BaseURL != "" {
		r.toOwnServer(c)
	} else {
		err = r.toProvider(c, env)
	}
	if r.dialect == chat.DeepSeek {
		err = cmp.Or(err, r.deepSeekDefaults())
	} else if err == nil {
		err = r.catalogueDefaults()
	}
	if strings.Contains(r.Config.Model, "vision") || r.Config.Model == "deepseek-flash" {
		r.Config.Vision = true
	}
	r.Name = r.Config.Model
	if c.BaseURL == "" {
		r.Name = provider.Join(r.Config.Provider, r.Config.Model)
	}
	return r, err
}

func (r *route) toOwnServer(c modelSettings) {
	r.dialect = c.API
	r.baseURL = c.BaseURL
	r.keyVariable = c.APIKeyEnv
	for _, p := range provider.All {
		if config.SameEndpoint(p.BaseURL, c.BaseURL) {
			r.provider = p
		}
	}
	// OpenAI's newer models take tools only through Responses, and OpenRouter caches Claude only if it is asked to.
	if c.API == chat.OpenAI && (r.provider == provider.OpenAI || r.provider == provider.OpenRouter) {
		r.dialect = r.provider.Dialect
	}
	r.Config.Provider = r.dialect + "-compatible"
	if c.API == chat.DeepSeek {
		r.Config.Provider = provider.DeepSeek.LogName()
		r.keyVariable = cmp.Or(c.APIKeyEnv, provider.DeepSeek.KeyVariable())
	}
}

func (r *route) toProvider(c modelSettings, env config.Env) error {
	p, id, found := provider.Split(r.Config.Model)
	r.provider = p
	r.dialect = p.Dialect
	r.baseURL = p.Address(env)
	r.keyVariable = p.KeyVariable()
	if p == provider.DeepSeek {
		r.keyVariable = cmp.Or(c.APIKeyEnv, r.keyVariable) // the row's key is for the row's API, and goes to no other
	}
	r.Config.Provider = p.LogName()
	r.Config.Model = id
	if id == "" {
		r.Config.Model = p.DefaultModel()
	}
	switch {
	case r.Config.Model == "":
		return fmt.Errorf("say which model, as in %s/NAME", p.Name)
	case !found && strings.Contains(id, "/") && config.SameEndpoint(r.baseURL, p.BaseURL):
		var names []string
		for _, p := range provider.All {
			names = append(names, p.Name)
		}
		return fmt.Errorf("the model %q names no known provider: there are %s", id, strings.Join(names, ", "))
	}
	return nil
}

func (r *route) deepSeekDefaults() error {
	c := &r.Config
	c.Model = cmp.Or(c.Model, provider.DeepSeek.DefaultModel())
	c.ReasoningEffort = cmp.Or(c.ReasoningEffort, "high")
	c.MaxTokens = cmp.Or(c.MaxTokens, 256_000)
	r.ContextWindow = cmp.Or(r.ContextWindow, 1_000_000)
	if !slices.Contains([]string{"off", "low", "high", "max"}, c.ReasoningEffort) {
		return errors.New("reasoningEffort must be off, low, high or max")
	}
	return nil
}

// thinkingBudgets stand in for an effort with a model that takes only a number of tokens.
var thinkingBudgets = map[string]int{"low": 1024, "medium": 4096, "high": 16_384}

// catalogueDefaults fills in what the settings leave open. A model that is not listed gets its server's defaults.
func (r *route) catalogueDefaults() error {
	c := &r.Config
	m, known := r.provider.Model(c.Model)
	r.ContextWindow = cmp.Or(r.ContextWindow, m.Window, unknownWindow)
	// Every model that these two APIs now serve takes images, also one that is newer than the catalogue.
	c.Vision = c.Vision || m.Vision || r.provider.Dialect == chat.Anthropic || r.provider.Dialect == chat.Gemini
	if r.dialect == chat.Anthropic {
		c.MaxTokens = cmp.Or(c.MaxTokens, min(m.MaxTokens, r.ContextWindow/4)) // it counts against the window
	}
	if !known || !m.Reasons || r.dialect == chat.OpenAI || c.ReasoningEffort == "off" {
		return nil
	}
	efforts := m.Efforts
	// The Claude models that think adaptively are those with the effort "max". The others take a budget.
	claudeWithBudget := r.dialect == chat.Anthropic && !slices.Contains(efforts, "max")
	geminiWithBudget := r.dialect == chat.Gemini && efforts == nil
	if claudeWithBudget || geminiWithBudget {
		efforts = []string{"low", "medium", "high"}
		c.ReasoningEffort = cmp.Or(c.ReasoningEffort, "medium")
		c.ThinkingTokens = thinkingBudgets[c.ReasoningEffort]
	}
	if c.ReasoningEffort != "" && efforts != nil && !slices.Contains(efforts, c.ReasoningEffort) {
		return fmt.Errorf("reasoningEffort for %s must be off or one of %s", c.Model, strings.Join(efforts, ", "))
	}
	c.ReasoningEffort = cmp.Or(c.ReasoningEffort, m.Effort)
	return nil
}

func (r route) price(u sessionlog.Usage) sessionlog.Usage {
	return r.provider.Charge(r.Config.Model, u, time.Now())
}

// toOllama reports whether the server is Ollama. One that the user has given by its baseURL is known by its port.
func (r route) toOllama() bool {
	address, err := url.Parse(r.baseURL)
	onOllamasPort := err == nil && address.Port() == "11434"
	return r.dialect == chat.OpenAI && (r.provider == provider.Ollama || onOllamasPort)
}
