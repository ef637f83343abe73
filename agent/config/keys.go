package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/dshfs/dshfs/sessionlog"
)

const (
	credentialsName = ".credentials.yaml"
	dotenvName      = ".env"
)

// ScratchName is the folder in dsh's home for the sandbox's own files.
const ScratchName = "sandbox"

// Private lists the files and folders in dsh's home that may hold a key or a token.
func Private(home string) (paths []string) {
	for _, name := range []string{
		credentialsName, dotenvName, patchName, "settings.yaml", "plugins", "profiles", "presets", ScratchName,
	} {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}

// MissingKey is the code of the failure to find a key.
const MissingKey = "MISSING_CREDENTIAL"

// Keys is the outcome of looking for an API key.
type Keys struct {
	Use string // the first value found
	// All holds every value found, used or not, so that each can be redacted.
	All []string

	found []foundKey // those that may be used, in order
}

type foundKey struct {
	value string
	place string
	saved bool // in dsh's home
}

// FindKey looks for the variable in the environment, $DSH_HOME/.credentials.yaml,
// the workspace's .env and $DSH_HOME/.env, in that order. Nothing else in a .env has any effect.
func FindKey(name, baseURL string, env Env, home, workspace string) (Keys, error) {
	var keys Keys
	var problem error // the first met while no key had been found; a fault in a later place does not matter
	look := func(place string, saved bool, read func(path string) (string, error)) {
		value, err := read(place)
		value = strings.TrimSpace(value)
		err = cmp.Or(err, checkKey(name, value))
		if keys.Use == "" {
			problem = cmp.Or(problem, err)
		}
		if value != "" {
			keys.Use = cmp.Or(keys.Use, value)
			keys.All = append(keys.All, value)
		}
		if value != "" && err == nil {
			keys.found = append(keys.found, foundKey{value, place, saved})
		}
	}
	dotenv := func(path string) (string, error) { return fromDotenv(path, name, baseURL) }
	look("the environment", false, func(string) (string, error) { return env[name], nil })
	look(CredentialsPath(home), true, func(path string) (string, error) { return fromCredentials(path, name) })
	look(filepath.Join(workspace, dotenvName), false, dotenv)
	look(filepath.Join(home, dotenvName), true, dotenv)
	if problem == nil && keys.Use == "" {
		problem = sessionlog.Fail(MissingKey,
			"no API key: set %s, or put it in %s", name, filepath.Join(home, dotenvName))
	}
	return keys, problem
}

func checkKey(name, key string) error {
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return fmt.Errorf("%s holds a space or another character that no key has", name)
	}
	return nil
}

func fromDotenv(path, name, baseURL string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", nil // .env is also a common name for a Python environment
	}
	text, err := ReadText(path)
	if err != nil {
		return "", err
	}
	values := maps.Collect(Dotenv(string(text)))
	if strings.IndexAny(values[name], "\"'`$") == 0 {
		return "", fmt.Errorf("%s: the value of %s is a variable, or has an unclosed quote", path, name)
	}
	// If the file also names a server other than ours, its key is meant for that server, and must not go to ours.
	urlName := strings.TrimSuffix(name, "_API_KEY") + "_BASE_URL"
	for _, urlName := range []string{urlName, "GOOGLE_" + urlName} {
		if other := values[urlName]; values[name] != "" && other != "" && !SameEndpoint(other, baseURL) {
			err = fmt.Errorf("%s sets %s, which a .env may not do: export it yourself if you trust it", path, urlName)
		}
	}
	return values[name], err
}
