// Package sandbox confines a command: where it may write, and which secrets and programs it may reach. The network
// stays open. Start with [Policy], and with [System.Wrap], which picks one of the backends: Landlock, bwrap or
// Seatbelt.
package sandbox

import (
	"fmt"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/sessionlog"
)

// Sandbox turns a command line into one that runs confined.
type Sandbox interface {
	Wrap(policy Policy, argv []string) ([]string, error)
}

type backend struct {
	name  string
	probe func() error
	wrap  func(policy Policy, argv []string) []string
	// canExcept is set if it can keep a path closed inside a writable root.
	canExcept bool
}

var backends = map[string]backend{
	"landlock": {probe: probeLandlock, wrap: wrapLandlock},
	"bwrap":    {probe: probeBwrap, wrap: wrapBwrap, canExcept: true},
	"seatbelt": {probe: probeSeatbelt, wrap: wrapSeatbelt, canExcept: true},
}

// System is the Sandbox of the operating system.
type System struct {
	// Mask, if set, is asked before each command. It returns the zero Mask if no file needs one.
	Mask func() (Mask, error)
	// Unmasked is told of a file that no working backend can mask.
	Unmasked func(path string)

	backends []backend
}

// New returns a sandbox that uses the first of the named backends that can enforce a policy. It probes each at first
// use.
func New(names []string) (*System, error) {
	s := &System{}
	for _, name := range names {
		b, ok := backends[name]
		if !ok {
			return nil, fmt.Errorf("unknown sandbox backend %q: use landlock, bwrap or seatbelt", name)
		}
		b.name = name
		b.probe = sync.OnceValue(b.probe)
		s.backends = append(s.backends, b)
	}
	return s, nil
}

// Wrap implements Sandbox.
func (s *System) Wrap(policy Policy, argv []string) ([]string, error) {
	if policy.Mode == FullAccess {
		return argv, nil
	}
	if s.Mask != nil {
		var err error
		if policy.mask, err = s.Mask(); err != nil {
			return nil, err
		}
	}
	if policy.mask.Path != "" {
		for _, b := range s.backends {
			if !b.canExcept {
				continue
			}
			if err := b.probe(); err == nil {
				return b.wrap(policy, argv), nil
			}
		}
		if withinAny(policy.Writable(), policy.mask.Path) {
			s.Unmasked(policy.mask.Path)
		}
	}
	exception := policy.exception()
	reasons := []string{"no sandbox works here, so the command did not run"}
	for _, b := range s.backends {
		err := b.probe()
		if err == nil && exception != "" && !b.canExcept {
			err = fmt.Errorf("it cannot protect %s inside a writable folder: start dsh in a project's own folder",
				exception)
		}
		if err == nil {
			return b.wrap(policy, argv), nil
		}
		reasons = append(reasons, b.name+": "+err.Error())
	}
	return nil, sessionlog.Fail("SANDBOX_UNAVAILABLE", "%s", strings.Join(reasons, "; "))
}
