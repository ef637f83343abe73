package permit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// Grant approves later calls too, until the session is closed. None overrides a rule that denies, or a hook that asks.
type Grant struct {
	// Label says what it covers. It may hold a path or a host that the model chose.
	Label string

	action action
	folder string // if set, it covers the action on any file below, in place of action.path
	opens  bool   // the folder also becomes writable in the sandbox
}

// action is what the user is asked about. Two calls with one action need only one answer.
type action struct {
	tool, command, dir, path, host string
	mode                           sandbox.Mode
}

func (g *Gate) actionOf(call *tool.Call) action {
	s := call.Subject
	a := action{
		tool: cmp.Or(s.Like, call.Tool.Name), command: s.Command, dir: s.Dir, host: s.Host, mode: call.Policy.Mode,
	}
	if a.tool == "edit" {
		a.tool = "write" // either can make a file hold anything
	}
	if s.Path != "" {
		a.path = g.realPath(s.Path)
	}
	return a
}

func (g *Gate) realPath(path string) string {
	names := g.Names(path)
	return names[len(names)-1]
}

// offers returns the grants that the user may choose from, narrowest first.
func (g *Gate) offers(call *tool.Call) []*Grant {
	if call.AskReason != "" {
		return nil
	}
	a := g.actionOf(call)
	offer := func(format string, args ...any) *Grant {
		return &Grant{Label: "Allow " + fmt.Sprintf(format, args...) + " for this session", action: a}
	}
	switch {
	case a.command != "":
		return []*Grant{offer("this command")}
	case a.host != "":
		return []*Grant{offer("%s", a.host)}
	case a.path == "":
		return []*Grant{offer("%s", a.tool)}
	}
	what := a.tool
	if what == "write" {
		what = "changes"
	}
	file := offer("%s in %s", what, tool.Display(g.Workspace, a.path))
	if call.Subject.Like == "" {
		// A search's path may be a folder itself, whose parent is more than the user was shown.
		return []*Grant{file}
	}
	dir := filepath.Dir(a.path)
	folder := offer("%s in %s%c", what, tool.Display(g.Workspace, dir), filepath.Separator)
	folder.folder = dir
	folder.opens = a.mode != g.Policy.Mode
	if folder.opens && (g.checkOpenable(dir) != nil || !g.confinedTo(dir).Allows(a.path)) {
		return []*Grant{file}
	}
	return []*Grant{file, folder}
}

// applyGrant reports whether a grant covers the call. If that is because the user has opened a folder, it confines the
// call to that folder, although the call asked for full access.
func (g *Gate) applyGrant(call *tool.Call) bool {
	if call.AskReason != "" {
		return false
	}
	a := g.actionOf(call)
	for grant := range g.grants.All() {
		inFolder := a.path != "" && sandbox.Within(grant.folder, a.path) && a.tool == grant.action.tool
		sameAction := grant.action == a || (inFolder && !grant.opens && a.mode == grant.action.mode)
		if sameAction {
			return true
		}
		opened := inFolder && grant.opens && g.confinedTo(grant.folder).Allows(a.path)
		if opened && g.decide(call.Subject, call.Tool.Name) == Allow {
			call.Policy = g.confinedTo(grant.folder)
			return true
		}
	}
	return false
}

func (g *Gate) confinedTo(dir string) sandbox.Policy {
	policy := g.Policy
	policy.Mode = sandbox.WorkspaceWrite
	policy.Roots = []string{dir}
	return policy
}

// checkOpenable refuses a folder such as ~, in which the sandbox could not keep the user's keys closed.
func (g *Gate) checkOpenable(dir string) error {
	for _, closed := range append([]string{g.Policy.Protected}, g.Policy.Hidden...) {
		if sandbox.Within(dir, closed) || sandbox.Within(closed, dir) {
			return fmt.Errorf("%s cannot be opened, since the sandbox protects %s", dir, closed)
		}
	}
	return nil
}

// OpenFolder lets the session change what is in a folder, as if the user had chosen that when asked.
func (g *Gate) OpenFolder(dir string) error {
	dir = g.realPath(dir)
	if err := g.checkOpenable(dir); err != nil {
		return err
	}
	label := fmt.Sprintf("Allow changes in %s%c for this session", tool.Display(g.Workspace, dir), filepath.Separator)
	g.grants.Add(&Grant{Label: label, action: action{tool: "write"}, folder: dir, opens: true})
	return nil
}

// Grants returns what the user has approved for the session, oldest first.
func (g *Gate) Grants() []*Grant { return slices.Collect(g.grants.All()) }

func (g *Gate) openFolders() (dirs []string) {
	for grant := range g.grants.All() {
		if grant.opens {
			dirs = append(dirs, grant.folder)
		}
	}
	return dirs
}
