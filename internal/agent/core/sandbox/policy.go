package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// Mode is how much may be written.
type Mode string

// The modes, narrowest first.
const (
	ReadOnly       Mode = "read-only"
	WorkspaceWrite Mode = "workspace-write"
	FullAccess     Mode = "danger-full-access"
)

var modes = []Mode{ReadOnly, WorkspaceWrite, FullAccess}

// Check refuses a mode that does not exist.
func (m Mode) Check() error {
	if !slices.Contains(modes, m) {
		return fmt.Errorf("unknown permission mode %q: use %s, %s or %s", m, ReadOnly, WorkspaceWrite, FullAccess)
	}
	return nil
}

// WiderThan reports whether m allows more than other.
func (m Mode) WiderThan(other Mode) bool { return slices.Index(modes, m) > slices.Index(modes, other) }

// Policy says what one call may reach, by real paths. The zero Policy allows no write.
type Policy struct {
	Mode  Mode
	Roots []string // writable under WorkspaceWrite
	// GitDir is the repository's, which commands may write under WorkspaceWrite even if it is
	// outside the roots, as it is from a subfolder or a linked worktree. The file tools may not.
	GitDir string
	// Protected cannot be written even inside a root. It is dsh's own home.
	Protected string
	// Hidden can be neither read nor written.
	Hidden []string
	// Shown can be read though it is inside a hidden folder. It has this project's sessions.
	Shown string
	// Sockets are the Unix sockets, or folders of them, that may be connected to.
	// Any other could be of a program, such as tmux or docker, that runs what it is sent.
	Sockets []string
	// Services are the known sockets of such programs, for a backend that cannot close all the others.
	Services []string

	mask Mask
}

// Mask is a file that holds the API key, and a copy without it for commands to find in its place.
type Mask struct{ Path, StandIn string }

// Writable returns the folders that the mode opens to commands.
func (p Policy) Writable() []string {
	if p.Mode != WorkspaceWrite {
		return nil
	}
	gitDirClosed := Within(p.Protected, p.GitDir) || withinAny(p.Hidden, p.GitDir)
	if p.GitDir == "" || gitDirClosed || withinAny(p.Roots, p.GitDir) {
		return p.Roots
	}
	return append(slices.Clip(p.Roots), p.GitDir)
}

// Allows reports whether a real path may be written.
func (p Policy) Allows(path string) bool {
	if p.Mode != WorkspaceWrite {
		return p.Mode == FullAccess
	}
	closed := Within(p.Protected, path) || withinAny(p.Hidden, path) || gitControl.MatchString(filepath.ToSlash(path))
	return withinAny(p.Roots, path) && !closed
}

// Hides reports whether a real path may not be read.
func (p Policy) Hides(path string) bool {
	return p.Mode != FullAccess && withinAny(p.Hidden, path) && !Within(p.Shown, path)
}

// hiddenNow returns the hidden paths that exist.
func (p Policy) hiddenNow() []string {
	return slices.DeleteFunc(slices.Clone(p.Hidden), func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
}

// exception returns a path that must stay closed though it is inside a writable root, if there is one.
// The temporary folders do not count: a home that is kept there, as in a test, is one to throw away.
func (p Policy) exception() string {
	temporary, _ := filepath.EvalSymlinks(os.TempDir())
	isTemporary := func(root string) bool { return root == "/tmp" || root == temporary }
	roots := slices.DeleteFunc(slices.Clone(p.Writable()), isTemporary)
	for _, path := range append(given(p.Protected), p.hiddenNow()...) {
		if withinAny(roots, path) {
			return path
		}
	}
	return ""
}

// given leaves out the paths that are not set.
func given(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// Within reports whether path is dir or below it, going by the names alone.
func Within(dir, path string) bool {
	_, inside := identity.Within(dir, path)
	return inside
}

// withinAny takes clean paths. It compares their starts first, since grep asks it of every file.
func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return len(path) >= len(dir) && strings.EqualFold(path[:len(dir)], dir) && Within(dir, path)
	})
}
