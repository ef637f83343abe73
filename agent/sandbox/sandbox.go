// Package sandbox confines where a command may write. Reads and the network stay open.
package sandbox

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/sessionlog"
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

// Policy says where one call may write. The zero Policy allows nothing.
type Policy struct {
	Mode  Mode
	Roots []string // real paths, writable under WorkspaceWrite
	// Shielded is a real path that the file tools keep out of even inside a root:
	// dsh's own configuration. Landlock cannot take a folder out of a root.
	Shielded string
}

// Writable returns the roots that the mode opens.
func (p Policy) Writable() []string {
	if p.Mode == WorkspaceWrite {
		return p.Roots
	}
	return nil
}

// Allows reports whether a real path may be written.
func (p Policy) Allows(path string) bool {
	inside := func(root string) bool { return Within(root, path) }
	return p.Mode == FullAccess || slices.ContainsFunc(p.Writable(), inside) && !inside(p.Shielded)
}

// Within reports whether path is dir or below it, going by the names alone.
func Within(dir, path string) bool {
	_, inside := identity.Within(dir, path)
	return inside
}

// Sandbox turns a command line into one that runs confined.
type Sandbox interface {
	Wrap(policy Policy, argv []string) ([]string, error)
}

type backend struct {
	probe func() error
	wrap  func(writable, argv []string) []string
}

var backends = map[string]backend{
	"landlock": {probeLandlock, wrapLandlock},
	"bwrap":    {probeBwrap, wrapBwrap},
}

// System is the Sandbox of the operating system.
type System struct {
	choose func() (backend, error)
}

// New returns a sandbox that uses the first of the named backends that works. It probes them at first use.
func New(names []string) (*System, error) {
	for _, name := range names {
		if _, ok := backends[name]; !ok {
			return nil, fmt.Errorf("unknown sandbox backend %q: use landlock or bwrap", name)
		}
	}
	return &System{sync.OnceValues(func() (backend, error) {
		reasons := []string{"no sandbox works here, so the command did not run"}
		for _, name := range names {
			err := backends[name].probe()
			if err == nil {
				return backends[name], nil
			}
			reasons = append(reasons, name+": "+err.Error())
		}
		return backend{}, sessionlog.Fail("SANDBOX_UNAVAILABLE", "%s", strings.Join(reasons, "; "))
	})}, nil
}

// Wrap implements Sandbox.
func (s *System) Wrap(policy Policy, argv []string) ([]string, error) {
	if policy.Mode == FullAccess {
		return argv, nil
	}
	chosen, err := s.choose()
	if err != nil {
		return nil, err
	}
	return chosen.wrap(policy.Writable(), argv), nil
}

func probeBwrap() error {
	argv := wrapBwrap(nil, []string{"true"})
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

func wrapBwrap(writable, argv []string) []string {
	// Without --cap-drop, root could mount the tree writable again.
	wrapped := []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL"}
	for _, root := range writable {
		wrapped = append(wrapped, "--bind-try", root, root)
	}
	return slices.Concat(wrapped, []string{"--"}, argv)
}
