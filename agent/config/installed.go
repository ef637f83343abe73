package config

import (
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

// Installed is a row that `dsh plugin add` made. Each has a file of its own, so that two such commands at once cannot
// lose each other's work.
type Installed struct {
	Name    string    `yaml:"-"`
	Path    string    `yaml:"-"`
	Version int       `yaml:"version"`
	Plugin  string    `yaml:"plugin"`
	Config  yaml.Node `yaml:"config"`
}

// PluginDir is a folder of installed plugins.
type PluginDir string

// PluginDirOf returns the folder of a profile's plugins or, if profile is empty, of those that every profile has.
func PluginDirOf(home, profile string) (PluginDir, error) {
	if profile == "" {
		return PluginDir(filepath.Join(home, "plugins")), nil
	}
	if !filepath.IsLocal(profile) {
		return "", fmt.Errorf("bad profile name %q", profile)
	}
	return PluginDir(filepath.Join(home, "profiles", profile, "plugins")), nil
}

var installedName = regexp.MustCompile(`^[A-Za-z0-9][\w-]*$`)

func (d PluginDir) installedPath(name string) (string, error) {
	if !installedName.MatchString(name) || len(name) > 32 {
		return "", fmt.Errorf("bad plugin name %q: use up to 32 letters, digits, dashes and underscores", name)
	}
	return filepath.Join(string(d), name+".yml"), nil
}

// Installed returns the plugins, by name.
func (d PluginDir) Installed() (all []Installed, _ error) {
	dir := string(d)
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
		}
		if p.Version != installedVersion {
			return nil, fmt.Errorf("%s has version %d, and this dsh reads version %d",
				p.Path, p.Version, installedVersion)
		}
		all = append(all, p)
	}
	return all, nil
}

// Install adds a plugin, and makes the folder if need be. It replaces none.
func (d PluginDir) Install(name, plugin string, settings any) error {
	path, err := d.installedPath(name)
	if err != nil {
		return err
	}
	p := Installed{Version: installedVersion, Plugin: plugin}
	if err := p.Config.Encode(settings); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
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
	err = os.Link(f.Name(), path) // unlike a rename, this fails if the name is taken
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("there is a plugin %q already: remove it first", name)
	}
	return err
}

// Uninstall removes a plugin.
func (d PluginDir) Uninstall(name string) error {
	path, err := d.installedPath(name)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no plugin %q in %s", name, d)
	}
	return err
}

// InstalledPrefix starts the row id of an installed plugin, so that none clashes with a built-in row.
const InstalledPrefix = "plugin-"

// applyInstalled lets a profile's own plugin take the place of a common one with its name.
func (c *Composition) applyInstalled(home, profile string) error {
	taken := map[string]bool{}
	for _, owner := range []string{profile, ""} {
		dir, err := PluginDirOf(home, owner)
		if err != nil {
			return err
		}
		all, err := dir.Installed()
		if err != nil {
			return err
		}
		for _, p := range all {
			if taken[p.Name] {
				continue
			}
			taken[p.Name] = true
			row := Row{ID: InstalledPrefix + p.Name, Name: p.Plugin, Config: p.Config}
			if err := c.apply(p.Path, patch{Insert: []Row{row}}); err != nil {
				return fmt.Errorf("%s: %w", p.Path, err)
			}
		}
	}
	return nil
}
