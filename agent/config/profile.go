package config

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed bundles presets
var builtin embed.FS

const (
	// baseLayer holds every built-in row, with its defaults.
	baseLayer = "base"
	// DefaultProfile is for scripts: one task, no interface.
	DefaultProfile = "headless"
	// DefaultPreset has the whole tool set.
	DefaultPreset = "standard"

	// OwnPatchName is the patch file that only dsh reads. DeepSeek Harness reads patchName too, and cannot start with
	// dsh's rows in it.
	OwnPatchName = "dsh.patch.yml"

	patchName = "cordis.patch.yml"
)

// Selection says which layers to compose.
type Selection struct {
	Home         string
	Profile      string
	Preset       string
	Patches      []string // files
	DefaultsOnly bool     // leave out the user's layers
}

// Compose applies, in order: the profile's bundles, the preset, the profile's
// plugins and its patch files, the home's patch files, and each of Patches.
func Compose(s Selection) (*Composition, error) {
	profile := cmp.Or(s.Profile, DefaultProfile)
	dir := filepath.Join(s.Home, "profiles", profile)
	theirs := &upstream{}
	bundles, err := bundlesOf(profile, dir, theirs)
	if err != nil {
		return nil, err
	}
	c := &Composition{}
	for _, bundle := range bundles {
		if err := c.applyBuiltin("bundle", bundle); err != nil {
			return nil, err
		}
	}
	if err := c.applyPreset(s.Home, cmp.Or(s.Preset, DefaultPreset)); err != nil || s.DefaultsOnly {
		return c, err
	}
	if err := c.applyInstalled(s.Home, profile); err != nil {
		return nil, err
	}
	for _, folder := range []string{dir, s.Home} {
		if err := c.applyPatchesIn(folder, theirs); err != nil {
			return nil, err
		}
	}
	for _, file := range s.Patches {
		text, err := ReadText(file)
		if err == nil {
			err = c.Apply(file, text)
		}
		if err != nil {
			return nil, err
		}
	}
	if exists(filepath.Join(s.Home, "settings.yaml")) {
		theirs.skipped = append(theirs.skipped, "settings.yaml")
	}
	if own := filepath.Join(s.Home, OwnPatchName); theirs.skipped != nil && !exists(own) {
		c.Warnings = append(c.Warnings, theirs.warning(own))
	}
	return c, nil
}

func (c *Composition) applyPatchesIn(folder string, theirs *upstream) error {
	for _, name := range []string{patchName, OwnPatchName} {
		file := filepath.Join(folder, name)
		text, err := ReadText(file)
		switch misnamed := strings.TrimSuffix(file, ".yml") + ".yaml"; {
		case errors.Is(err, fs.ErrNotExist) && exists(misnamed):
			return fmt.Errorf("%s would not be read: call it %s", misnamed, OwnPatchName)
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return err
		case name == patchName:
			text = theirs.filter(c, text)
		}
		if err := c.Apply(file, text); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// applyPreset prefers the user's own, which is a patch file.
func (c *Composition) applyPreset(home, name string) error {
	file := filepath.Join(home, "presets", name+".yml")
	if !filepath.IsLocal(name) {
		return fmt.Errorf("bad preset name %q", name)
	}
	text, err := ReadText(file)
	if err == nil {
		return c.Apply(file, text)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := c.applyBuiltin("preset", name); err != nil {
		return fmt.Errorf("%w, or write %s", err, file)
	}
	return nil
}

func (c *Composition) applyBuiltin(kind, name string) error {
	text, err := builtin.ReadFile(kind + "s/" + name + ".yml")
	if err != nil {
		entries, _ := builtin.ReadDir(kind + "s") // embedded
		var names []string
		for _, entry := range entries {
			names = append(names, strings.TrimSuffix(entry.Name(), ".yml"))
		}
		return fmt.Errorf("unknown %s %q: use %s", kind, name, strings.Join(names, " or "))
	}
	return c.Apply(name, text)
}

// bundlesOf reads the profile's package.json. A profile that lists none is built on the default one.
func bundlesOf(profile, dir string, theirs *upstream) ([]string, error) {
	defaults, builtIn := builtinProfiles[profile]
	if info, err := os.Stat(dir); !builtIn && (err != nil || !info.IsDir() || !filepath.IsLocal(profile)) {
		return nil, fmt.Errorf("unknown profile %q: use headless, tui, web or acp, or make the folder %s", profile, dir)
	}
	var manifest struct {
		Dsh struct{ Profile struct{ Bundles []string } }
	}
	file := filepath.Join(dir, "package.json")
	if text, err := ReadText(file); err == nil {
		if err := json.Unmarshal(text, &manifest); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	bundles := manifest.Dsh.Profile.Bundles
	if bundles == nil {
		return []string{baseLayer, cmp.Or(defaults, DefaultProfile)}, nil
	}
	// In a profile that DeepSeek Harness made, the list has npm packages: its own bundles, and the user's plugins.
	fromUpstream := slices.ContainsFunc(bundles, func(name string) bool {
		return strings.HasPrefix(name, upstreamScope)
	})
	var own []string
	for _, name := range bundles {
		switch short := strings.TrimPrefix(path.Base(name), "dsh-"); {
		case short == "web-app":
			own = append(own, builtinProfiles[WebProfile])
		case !fromUpstream || slices.Contains([]string{baseLayer, DefaultProfile, builtinProfiles[WebProfile]}, short):
			own = append(own, short)
		default:
			theirs.skipped = append(theirs.skipped, name)
		}
	}
	return own, nil
}
