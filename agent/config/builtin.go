package config

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// The profiles of the interactive front ends.
const (
	TerminalProfile = "tui"
	WebProfile      = "web"
	EditorProfile   = "acp"
)

// builtinProfiles gives, for each profile, the bundle that it applies after the base.
var builtinProfiles = map[string]string{
	DefaultProfile:  DefaultProfile,
	TerminalProfile: "interactive",
	WebProfile:      "interactive",
	EditorProfile:   "interactive",
}

// Presets returns the names of the built-in presets and the user's own.
func Presets(home string) (names []string) {
	for _, tree := range []fs.FS{builtin, os.DirFS(home)} {
		files, _ := fs.Glob(tree, "presets/*.yml") // it fails only for a malformed pattern
		for _, file := range files {
			names = append(names, strings.TrimSuffix(path.Base(file), ".yml"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
