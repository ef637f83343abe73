package config

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Env is the environment that dsh was started with.
type Env map[string]string

// TakeEnv returns the process's environment and removes the secrets from it, so
// that a program which some library starts does not inherit them.
func TakeEnv() Env {
	env := Env{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if env[name] = value; secretName(name) {
			os.Unsetenv(name)
		}
	}
	return env
}

func secretName(name string) bool {
	name = strings.ToUpper(name)
	// Such as GIT_CONFIG_KEY_0, which names a setting; git fails if it is missing.
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	return slices.ContainsFunc([]string{"KEY", "PASSWORD", "SECRET", "TOKEN"}, func(word string) bool {
		return strings.Contains(name, word)
	})
}

// ForChildren leaves out dsh's own settings, names that suggest a secret unless
// they are in keep, and, whatever their name, values that hold one.
func (e Env) ForChildren(keep []string, holdsSecret func(string) bool) []string {
	var entries []string
	for name, value := range e {
		private := secretName(name) || strings.HasPrefix(name, "DSH_")
		if (!private || slices.Contains(keep, name)) && !holdsSecret(value) {
			entries = append(entries, name+"="+value)
		}
	}
	slices.Sort(entries)
	return entries
}

// Home returns $DSH_HOME, by default ~/.dsh.
func (e Env) Home() (string, error) {
	if home := e["DSH_HOME"]; home != "" {
		return filepath.Abs(home)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("set HOME or DSH_HOME, so that dsh has somewhere to keep sessions")
	}
	return filepath.Join(home, ".dsh"), nil
}
