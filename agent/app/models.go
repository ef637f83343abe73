package app

import (
	"errors"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
)

// Providers returns those that a model's name may choose. There are none if the model's row has a server of its own.
func (l Launch) Providers() []provider.Provider {
	l.Warn = func(string) {} // the session's start has shown these
	composition, err := l.Compose()
	if err != nil {
		return nil
	}
	for _, row := range composition.Rows {
		if row.Name != "model" || row.Disabled {
			continue
		}
		var c modelSettings
		if err := composition.Decode(row, &c); err == nil && c.BaseURL == "" {
			return provider.All
		}
	}
	return nil
}

// KeyVariable names the key of the session's model. It is empty if that takes none.
func (s *Session) KeyVariable() string {
	l, _ := kernel.Lookup(s.Kernel, LaunchKey)
	if l == nil || l.keys == nil {
		return ""
	}
	return l.keys.inUse.Name
}

// ReplaceKey saves another key for the session's model, and uses it from the next request on.
func (s *Session) ReplaceKey(key string) error {
	name := s.KeyVariable()
	if name == "" {
		return errors.New("this model takes no key")
	}
	l, _ := kernel.Lookup(s.Kernel, LaunchKey)
	if err := config.SaveKey(name, key, l.Home); err != nil {
		return err
	}
	l.keys.inUse.Use(key, config.CredentialsPath(l.Home))
	return nil
}
