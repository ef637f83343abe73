package app

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/internal/agent/core/chat"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
	"github.com/dshfs/dshfs/sessionlog"
)

var deepSeekURL = provider.DeepSeek.BaseURL

// MissingKeyError says that the model's key is nowhere to be found. A front end may ask for it, and call
// config.SaveKey.
type MissingKeyError struct {
	Variable string
	// Chosen is false if nobody chose the model, so that the key of any provider would do.
	Chosen bool
	error
}

func (e *MissingKeyError) Unwrap() error { return e.error }

// keyring holds the key in use, and knows the other keys that programs must not get. It is safe for concurrent use.
type keyring struct {
	inUse config.LiveKey

	mu     sync.Mutex
	values []string
}

// holdsKey reports whether an environment variable is that of the key in use, or contains any known key.
func (l *Launch) holdsKey(name, value string) bool {
	if l.keys == nil {
		return false
	}
	l.keys.mu.Lock()
	defer l.keys.mu.Unlock()
	return name == l.keys.inUse.Name || slices.ContainsFunc(l.keys.values, func(key string) bool {
		return len(key) >= sessionlog.MinSecret && strings.Contains(value, key)
	})
}

// key returns the API key in use, if there is one.
func (l *Launch) key() string {
	if l.keys == nil {
		return ""
	}
	return l.keys.inUse.Current()
}

// modelName is that of the parent's model, or the one that was asked for, or else the one that the session last used.
func (l *Launch) modelName(c modelSettings, earlier *sessionlog.Preamble) string {
	switch {
	case l.parent != nil:
		return l.parent.model
	case c.Model != "" || earlier == nil:
		return c.Model
	case earlier.Config.Provider == provider.DeepSeek.LogName() && c.BaseURL != "":
		return earlier.Config.Model
	}
	// A model of a server that this configuration does not have must not be asked of DeepSeek.
	for _, p := range provider.All {
		if p.LogName() == earlier.Config.Provider && c.BaseURL == "" {
			return p.Name + "/" + earlier.Config.Model
		}
	}
	return ""
}

// defaultModel is DeepSeek's, unless there is no key for that and dsh has saved one for another provider. A key
// that is merely in the environment is there for other programs too, and is no reason to send its provider any code.
func (l *Launch) defaultModel(c modelSettings) string {
	if c.BaseURL != "" || c.APIKeyEnv != "" || l.HasKey(provider.DeepSeek) {
		return ""
	}
	for _, p := range provider.All {
		if config.KeySaved(p.KeyVariable(), l.Home) {
			return p.Name
		}
	}
	return ""
}

// HasKey reports whether a key for the provider can be found.
func (l *Launch) HasKey(p provider.Provider) bool {
	// The error is dropped here, since starting a session reports it.
	keys, _ := config.FindKey(p.KeyVariable(), p.Address(l.Env), l.Env, l.Home, l.Dir)
	return keys.Use != ""
}

// loadKey finds the route's key, and keeps that and every other provider's from the log and from programs.
func (l *Launch) loadKey(r route, log *sessionlog.Log) error {
	ring := &keyring{}
	ring.inUse.Name = r.keyVariable
	ring.inUse.Warn = l.Warn
	ring.inUse.Find = func() (config.Keys, error) {
		return config.FindKey(r.keyVariable, r.baseURL, l.Env, l.Home, l.Dir)
	}
	ring.inUse.Seen = func(values []string) {
		ring.mu.Lock()
		defer ring.mu.Unlock()
		for _, value := range values {
			if !slices.Contains(ring.values, value) {
				ring.values = append(ring.values, value)
				log.Redact(value)
			}
		}
	}
	if parent := l.keys; parent != nil && l.parent != nil {
		ring.inUse.Inherit(&parent.inUse)
	}
	l.keys = ring
	defer l.Env.EncryptText(l.holdsKey)
	for _, p := range provider.All {
		ring.inUse.Seen([]string{l.Env[p.KeyVariable()]})
	}
	if r.keyVariable == "" || l.Offline {
		return nil
	}
	return ring.inUse.Load()
}

// missingKey points a user who has chosen no model to the providers whose keys they have.
func (l *Launch) missingKey(r route, chosen bool, err error) error {
	if !chosen {
		hint := "for another provider, use --model PROVIDER/NAME"
		if at := slices.IndexFunc(provider.All, l.HasKey); at >= 0 {
			hint = fmt.Sprintf("to use your %s, add --model %s", provider.All[at].KeyVariable(), provider.All[at].Name)
		}
		err = fmt.Errorf("%w; %s", err, hint)
	}
	return &MissingKeyError{r.keyVariable, chosen, err}
}

func applyModel(s *kernel.Scope, l *Launch, c modelSettings) error {
	log := kernel.Use(s, LogKey)
	name := l.modelName(c, log.View().Preamble)
	if name == "" {
		name = l.defaultModel(c)
	}
	r, err := c.route(name, l.Env)
	if err != nil {
		return err
	}
	l.modelURL = r.baseURL
	err = l.loadKey(r, log)
	if model.Failed(err, config.MissingKey) {
		chosen := name != "" || c.BaseURL != "" || c.APIKeyEnv != ""
		return l.missingKey(r, chosen, err)
	}
	if err != nil {
		return err
	}
	options := chat.Options{
		Info: r.Info, Dialect: r.dialect, BaseURL: r.baseURL, IdleTimeout: milliseconds(c.IdleTimeoutMs),
		Attachments: sessionlog.AttachmentsOf(log.Path()), Price: r.price, Ollama: r.toOllama(), Warn: l.Warn,
	}
	if r.keyVariable != "" {
		options.Key = &l.keys.inUse
	}
	client, err := chat.New(options)
	if err != nil {
		return err
	}
	return kernel.Provide[model.Client](s, ModelKey, client)
}
