package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const installedVersion = 1

// Installed is a row that `dsh plugin add` put in a profile. Each has a file of its own, so no two commands can lose each other's work.
type Installed struct {
	Name    string    `yaml:"-"`
	Path    string    `yaml:"-"`
	Version int       `yaml:"version"`
	Plugin  string    `yaml:"plugin"`
	Config  yaml.Node `yaml:"config"`
}

func (s Selection) profileDir() string {
	return filepath.Join(s.Home, "profiles", cmp.Or(s.Profile, DefaultProfile))
}

var installedName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,31}$`)

func (s Selection) installedPath(name string) (string, error) {
	if !installedName.MatchString(name) {
		return "", fmt.Errorf("bad plugin name %q: use up to 32 letters, digits, dashes and underscores", name)
	}
	if !filepath.IsLocal(cmp.Or(s.Profile, DefaultProfile)) {
		return "", fmt.Errorf("bad profile name %q", s.Profile)
	}
	return filepath.Join(s.profileDir(), "plugins", name+".yml"), nil
}

// Installed returns the profile's plugins, by name.
func (s Selection) Installed() (all []Installed, _ error) {
	dir := filepath.Join(s.profileDir(), "plugins")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".yml")
		if !ok {
			continue
		}
		p := Installed{Name: name, Path: filepath.Join(dir, entry.Name())}
		text, err := ReadText(p.Path)
		if err != nil {
			return nil, err
		}
		if err := decodeStrictly(text, &p); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Path, err)
		} else if p.Version != installedVersion {
			return nil, fmt.Errorf("%s has version %d, and this dsh reads version %d", p.Path, p.Version, installedVersion)
		}
		all = append(all, p)
	}
	return all, nil
}

// Install adds a plugin to the profile, which it makes if need be. It replaces none.
func (s Selection) Install(name, plugin string, settings any) error {
	path, err := s.installedPath(name)
	if err != nil {
		return err
	}
	p := Installed{Version: installedVersion, Plugin: plugin}
	if err := errors.Join(p.Config.Encode(settings), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	encoder := yaml.NewEncoder(f)
	if err := errors.Join(encoder.Encode(p), encoder.Close(), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err = os.Link(f.Name(), path); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("the profile has a plugin %q already: remove it first", name)
	}
	return err
}

// Uninstall removes a plugin from the profile.
func (s Selection) Uninstall(name string) error {
	path, err := s.installedPath(name)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the profile has no plugin %q: `dsh plugin list` shows them", name)
	}
	return err
}

// InstalledPrefix starts the row id of an installed plugin, so that none clashes with a built-in row.
const InstalledPrefix = "plugin-"

func (c *Composition) applyInstalled(s Selection) error {
	all, err := s.inForce()
	for _, p := range all {
		if err := c.apply(p.Path, patch{Insert: []Row{{ID: InstalledPrefix + p.Name, Name: p.Plugin, Config: p.Config}}}); err != nil {
			return fmt.Errorf("%s: %w", p.Path, err)
		}
	}
	return err
}
