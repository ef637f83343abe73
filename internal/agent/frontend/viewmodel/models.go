package viewmodel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
)

// Models lists the current model and those of each provider that has a key. Any other name may be typed.
func Models(launch app.Launch, current string) []Option {
	offered := []Option{}
	for _, p := range launch.Providers() {
		if !launch.HasKey(p) {
			continue
		}
		for _, m := range p.Models() {
			offered = append(offered, Option{provider.Join(p.LogName(), m.ID), describeModel(m)})
		}
	}
	if current != "" && !slices.ContainsFunc(offered, func(o Option) bool { return o.Label == current }) {
		offered = slices.Insert(offered, 0, Option{Label: current})
	}
	return offered
}

// KeylessProviders lists the providers that need a key and have none. Choosing one by name chooses its default model.
func KeylessProviders(launch app.Launch) (offered []Option) {
	for _, p := range launch.Providers() {
		if !p.Local && !launch.HasKey(p) {
			offered = append(offered, Option{p.Name, "asks for " + p.KeyVariable()})
		}
	}
	return offered
}

func describeModel(m provider.Model) string {
	if m.Price.Input <= 0 {
		return "price unknown"
	}
	return fmt.Sprintf("$%.3g in, $%.3g out for 1M tokens · window of %dk",
		m.Price.Input, m.Price.Output, m.Window/1000)
}

// KeyVariable names the key of the conversation's model, also if that key is missing.
func (c *Conversation) KeyVariable() (string, error) {
	c.control.Lock()
	defer c.control.Unlock()
	err := c.start()
	if missing, ok := errors.AsType[*app.MissingKeyError](err); ok {
		return missing.Variable, nil
	} else if err != nil {
		return "", err
	}
	if name := c.session.KeyVariable(); name != "" {
		return name, nil
	}
	return "", errors.New("this model takes no key")
}

// SaveKey keeps a key in dsh's home. If it is that of the conversation's model, the next request has it.
func (c *Conversation) SaveKey(variable, key string) error {
	c.control.Lock()
	defer c.control.Unlock()
	var err error
	if c.session != nil && c.session.KeyVariable() == variable {
		err = c.session.ReplaceKey(key)
	} else {
		err = config.SaveKey(variable, key, c.launch.Home)
	}
	if err != nil {
		return err
	}
	said := fmt.Sprintf("Saved %s in %s.", variable, config.CredentialsPath(c.launch.Home))
	if exported := c.launch.Env[variable]; exported != "" && exported != strings.TrimSpace(key) {
		said += " Your environment has another, which each new session will try first."
	}
	c.Say(Info, said)
	return nil
}
