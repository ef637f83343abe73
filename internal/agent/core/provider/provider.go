// Package provider knows the services that serve models: how to reach each, and its models' limits and prices. Start
// with [All] and [Split].
package provider

import (
	"cmp"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/core/chat"
)

// Provider is a service that serves models.
type Provider struct {
	Name    string // before the slash in a model's name
	Dialect string
	BaseURL string
	// Variable starts the names of its variables: NAME_API_KEY and NAME_BASE_URL.
	Variable string
	Local    bool // it takes no key

	listedAs string // in the catalogue, if not as Name
}

// DeepSeek serves a model whose name has no provider.
var DeepSeek = Provider{
	Name: "deepseek", Dialect: chat.DeepSeek, BaseURL: "https://api.deepseek.com", Variable: "DEEPSEEK",
}

// Providers that get special treatment when a model row gives their address.
var (
	OpenAI = Provider{
		Name: "openai", Dialect: chat.Responses, BaseURL: "https://api.openai.com/v1", Variable: "OPENAI",
	}
	OpenRouter = Provider{
		Name: "openrouter", Dialect: chat.OpenRouter, BaseURL: "https://openrouter.ai/api/v1", Variable: "OPENROUTER",
	}
	Ollama = Provider{
		Name: "ollama", Dialect: chat.OpenAI, BaseURL: "http://localhost:11434/v1", Variable: "OLLAMA", Local: true,
	}
)

// All are the providers that a model's name can start with. The catalogue has more, but reading it would slow every
// start.
var All = []Provider{
	DeepSeek,
	{Name: "anthropic", Dialect: chat.Anthropic, BaseURL: "https://api.anthropic.com", Variable: "ANTHROPIC"},
	OpenAI,
	{Name: "gemini", Dialect: chat.Gemini, BaseURL: "https://generativelanguage.googleapis.com", Variable: "GEMINI"},
	OpenRouter,
	{Name: "xai", Dialect: chat.OpenAI, BaseURL: "https://api.x.ai/v1", Variable: "XAI"},
	{Name: "groq", Dialect: chat.OpenAI, BaseURL: "https://api.groq.com/openai/v1", Variable: "GROQ"},
	{Name: "cerebras", Dialect: chat.OpenAI, BaseURL: "https://api.cerebras.ai/v1", Variable: "CEREBRAS"},
	{Name: "moonshot", Dialect: chat.OpenAI, BaseURL: "https://api.moonshot.ai/v1", Variable: "MOONSHOT"},
	{Name: "zai", Dialect: chat.OpenAI, BaseURL: "https://api.z.ai/api/paas/v4", Variable: "ZAI"},
	{
		Name: "dashscope", Dialect: chat.OpenAI, BaseURL: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
		Variable: "DASHSCOPE", listedAs: "alibaba-singapore",
	},
	Ollama,
	{Name: "llama.cpp", Dialect: chat.OpenAI, BaseURL: "http://localhost:8080/v1", Variable: "LLAMA_CPP", Local: true},
}

// KeyVariable names the provider's key, if it takes one.
func (p Provider) KeyVariable() string {
	if p.Local {
		return ""
	}
	return p.Variable + "_API_KEY"
}

// Address is the base URL, unless the environment has another.
func (p Provider) Address(env map[string]string) string {
	address := env[p.Variable+"_BASE_URL"]
	if p.Dialect == chat.Gemini {
		address = cmp.Or(address, env["GOOGLE_GEMINI_BASE_URL"]) // as Google's own tools name it
	}
	return cmp.Or(address, p.BaseURL)
}

// LogName is the provider's name in a session's log, where DeepSeek Harness has its own for DeepSeek.
func (p Provider) LogName() string {
	if p == DeepSeek {
		return "deepseek-official"
	}
	return p.Name
}

// Split finds the provider in a name such as anthropic/claude-sonnet-5. The model is empty if the name is a provider's
// alone.
func Split(name string) (p Provider, model string, found bool) {
	prefix, model, _ := strings.Cut(name, "/")
	for _, p := range All {
		if strings.EqualFold(p.Name, prefix) {
			return p, model, true
		}
	}
	return DeepSeek, name, false
}

// Join names a model of the log as --model takes it.
func Join(logName, model string) string {
	for _, p := range All {
		if p.LogName() == logName && (p != DeepSeek || strings.Contains(model, "/")) {
			return p.Name + "/" + model
		}
	}
	return model
}
