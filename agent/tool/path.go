package tool

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// ExpandHome turns a leading ~ into the user's home folder, as a shell does. A folder that is really called ~ is ./~.
func ExpandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return filepath.Clean(home) + path[1:]
}

// Display shortens a path for the model: one inside the workspace is relative to it.
func Display(workspace, path string) string {
	if rel, inside := identity.Within(workspace, path); inside {
		return rel
	}
	return path
}
