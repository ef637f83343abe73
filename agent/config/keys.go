package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"

	"github.com/dshfs/dshfs/agent/endpoint"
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
	for _, name := range []string{credentialsName, dotenvName, patchName, "settings.yaml", "plugins", "profiles", "presets", ScratchName} {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}

// Keys is the outcome of looking for an API key.
type Keys struct {
	Use string
	// All holds every value found, those that lost included, for redaction.
	All []string
}

// FindKey looks for the variable in the environment, $DSH_HOME/.credentials.yaml,
// the workspace's .env and $DSH_HOME/.env, in that order. Nothing else in a .env has any effect.
func FindKey(name, baseURL string, env Env, home, workspace string) (Keys, error) {
	var keys Keys
	var problem error // the first that stands before a key
	found := func(value string, err error) {
		if keys.Use == "" {
			problem = cmp.Or(problem, err)
		}
		if value = strings.TrimSpace(value); value != "" {
			keys.Use, keys.All = cmp.Or(keys.Use, value), append(keys.All, value)
		}
	}
	found(env[name], nil)
	found(fromCredentials(filepath.Join(home, credentialsName), name))
	found(fromDotenv(filepath.Join(workspace, dotenvName), name, baseURL))
	found(fromDotenv(filepath.Join(home, dotenvName), name, baseURL))
	switch {
	case problem != nil:
		return keys, problem
	case keys.Use == "":
		return keys, sessionlog.Fail("MISSING_CREDENTIAL", "no API key: set %s, or put it in %s", name, filepath.Join(home, dotenvName))
	case strings.ContainsFunc(keys.Use, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
		return keys, fmt.Errorf("%s holds a space or another character that no key has", name)
	}
	return keys, nil
}

// fromCredentials leaves out the parser's own message, which would quote the file.
func fromCredentials(path, name string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil
	}
	text, err := ReadText(path)
	if err != nil {
		return "", err
	}
	var file struct {
		Version int
		Refs    map[string]string
	}
	if DecodeYAML(text, &file) != nil || file.Version != 1 {
		return "", fmt.Errorf("%s must be YAML, indented with spaces, with `version: 1` and `refs: {NAME: key}`", path)
	}
	if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		err = fmt.Errorf("other users can read %s: run chmod 600 on it", path)
	}
	return file.Refs[name], err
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
	// A key that is meant for another server must not go to ours.
	urlName := strings.TrimSuffix(name, "_API_KEY") + "_BASE_URL"
	if other := values[urlName]; values[name] != "" && other != "" && !endpoint.Same(other, baseURL) {
		err = fmt.Errorf("%s sets %s, which a .env may not do: export it yourself if you trust it", path, urlName)
	}
	return values[name], err
}
