package app

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

type permissionSettings struct {
	Mode     sandbox.Mode
	Approval permit.Approval
	Writable []string
	Hidden   []string
	Sockets  []string
	Rules    permit.Rules
}

func (c permissionSettings) Check() error {
	if c.Approval != "" && c.Approval != permit.AskUser && c.Approval != permit.Never {
		return errors.New("approval must be ask or never")
	}
	for _, dir := range slices.Concat(c.Writable, c.Hidden, c.Sockets) {
		if !strings.HasPrefix(dir, "/") && !filepath.IsAbs(tool.ExpandHome(dir)) {
			return fmt.Errorf("the path %q must start with / or ~/", dir)
		}
	}
	return cmp.Or(c.Mode.Check(), c.Rules.Check())
}

func applyPermissions(s *kernel.Scope, l *Launch, c permissionSettings) error {
	log := kernel.Use(s, LogKey)
	service := kernel.Use(s, FilesKey)
	c.Mode = l.narrowed(c.Mode, loggedMode(log.Past))
	if l.parent != nil {
		c.Mode = l.Mode
		c.Approval = permit.Never
	}
	if c.Approval == "" && c.Mode == sandbox.FullAccess {
		c.Approval = permit.Never
	}
	for i := range c.Rules {
		c.Rules[i].Path = tool.ExpandHome(c.Rules[i].Path)
	}
	// names returns a path as it is shown and, last, with its symlinks resolved.
	names := func(path string) []string {
		target, err := service.Resolve(path)
		if err != nil {
			return []string{path}
		}
		return []string{target.Display, target.Key}
	}
	real := func(paths ...string) []string {
		for i, path := range paths {
			both := names(tool.ExpandHome(path))
			paths[i] = both[len(both)-1]
		}
		return paths
	}
	if control, err := identity.RuntimeDir(); err == nil {
		c.Sockets = append(c.Sockets, control) // for the dshfs command
	}

	workspace := service.Dir()
	projectSessions := filepath.Dir(filepath.Dir(log.Path()))
	private := append(config.Private(l.Home),
		Store(l.Home).Root, Drafts(l.Home), filepath.Join(l.Home, config.OwnPatchName))
	policy := sandbox.Policy{
		Mode: c.Mode, Protected: real(l.Home)[0], Roots: real(append(c.Writable, workspace, os.TempDir())...),
		Hidden: real(slices.Concat(c.Hidden, private)...), Shown: real(projectSessions)[0],
		Sockets: real(c.Sockets...), Services: sandbox.Services(l.Env),
	}
	_, policy.GitDir = sandbox.GitDirs(config.ProjectPath(workspace)[0])
	gate := &permit.Gate{
		Policy: policy, Approval: cmp.Or(c.Approval, permit.AskUser), Rules: c.Rules,
		Workspace: workspace, Names: names, Approver: l.Approver, Log: log,
	}
	kernel.Use(s, ToolsKey).Unattended = l.Approver == nil
	s.Defer(kernel.Use(s, ToolsKey).Gates.Add(gate.Check))
	addNotices(s, gate.Notices)
	return kernel.Provide(s, GateKey, gate)
}

// ModeAfter returns the permission mode in which a session would be resumed, given the last mode in its log.
// It is empty if the configuration has no permissions, or a fault that Start will report.
func (l Launch) ModeAfter(earlier sandbox.Mode) sandbox.Mode {
	l.Warn = func(string) {} // Start warns
	composition, err := l.Compose()
	if err != nil {
		return ""
	}
	for _, row := range composition.Rows {
		if row.Name != "permissions" || row.Disabled {
			continue
		}
		var settings permissionSettings
		if err := composition.Decode(row, &settings); err == nil {
			return l.narrowed(settings.Mode, earlier)
		}
	}
	return ""
}

// narrowed returns the mode for a resumed session. One that ran as read-only stays so, although the configuration
// allows more, unless the user chooses a mode with the flag or the variable.
func (l *Launch) narrowed(configured, earlier sandbox.Mode) sandbox.Mode {
	chosen := l.Mode != "" || l.Env["DSH_PERMISSION_MODE"] != ""
	if !chosen && earlier.Check() == nil && configured.WiderThan(earlier) {
		return earlier
	}
	return configured
}

func loggedMode(events []sessionlog.Event) sandbox.Mode {
	for _, e := range slices.Backward(events) {
		if e.Type != sessionlog.SandboxMode {
			continue
		}
		if data, err := sessionlog.Decode[struct{ Mode sandbox.Mode }](e); err == nil && data.Mode.Check() == nil {
			return data.Mode
		}
	}
	return ""
}
