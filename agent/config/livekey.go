package config

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// LiveKey is an API key that is looked for again once its server has refused it,
// so that the user can correct it while dsh runs. It is safe for concurrent use.
type LiveKey struct {
	Name string // of its variable
	Find func() (Keys, error)
	// Seen is told of every value that is found, so that it can be kept secret.
	Seen func(values []string)
	Warn func(string)

	mu      sync.Mutex
	current foundKey
	refused []string
}

// Inherit starts a subagent with the key that its parent has arrived at. Call it before Load.
func (k *LiveKey) Inherit(parent *LiveKey) {
	parent.mu.Lock()
	defer parent.mu.Unlock()
	k.current = parent.current
}

// Load looks for the key for the first time.
func (k *LiveKey) Load() error {
	keys, err := k.Find()
	k.Seen(append(keys.All, k.current.value))
	if err == nil && k.current.value == "" {
		k.current = keys.found[0]
	}
	return err
}

// Current returns the key in use, without looking again.
func (k *LiveKey) Current() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current.value
}

// Get returns the key for the next request. After a refusal it looks again, and takes the first key found. If that was
// refused too, it takes one from dsh's home, since nobody can correct the environment of a running program. It never
// falls back to the workspace's .env, whose key might be a stranger's.
func (k *LiveKey) Get() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.refused, k.current.value) {
		return k.current.value
	}
	keys, err := k.Find()
	k.Seen(keys.All)
	if err != nil {
		k.Warn(err.Error())
		return k.current.value
	}
	// If all were refused, the first is tried again: a refusal may pass, as when a new key takes a minute to work.
	k.current = keys.found[0]
	for i, key := range keys.found {
		if !slices.Contains(k.refused, key.value) && (i == 0 || key.saved) {
			k.current = key
			k.Warn(fmt.Sprintf("now using the %s in %s", k.Name, key.place))
			break
		}
	}
	return k.current.value
}

// Refused notes that the server would not take the key, and says where it came from.
func (k *LiveKey) Refused(key string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.refused, key) {
		k.refused = append(k.refused, key)
	}
	return fmt.Sprintf("(the key is the %s in %s)", k.Name, k.current.place)
}

// Use switches to a key that the user has just saved.
func (k *LiveKey) Use(key, place string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = foundKey{value: strings.TrimSpace(key), place: place, saved: true}
	k.refused = nil
	k.Seen([]string{k.current.value})
}
