// Package permit decides whether a call may run, and how much it may write. Start with [Gate.Check], which applies the
// user's [Rules] and then, if need be, asks the user.
package permit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// Gate applies a session's permissions to each call.
type Gate struct {
	Policy    sandbox.Policy
	Approval  Approval
	Rules     Rules
	Workspace string
	// Names returns a path as an absolute one and, if that differs, as a real one. Rules apply to both.
	Names    func(path string) []string
	Approver Approver // nil if there is nobody to ask
	Log      *sessionlog.Log

	asking sync.Mutex // one question at a time
	grants kernel.List[*Grant]
}

// Check is a tool gate. It sets the call's policy, or refuses the call.
func (g *Gate) Check(ctx context.Context, call *tool.Call) error {
	call.Policy = g.Policy
	call.Policy.Roots = slices.Concat(g.Policy.Roots, g.openFolders())
	path := call.Subject.Path
	asksForMore := call.Subject.Mode.WiderThan(g.Policy.Mode)
	if path != "" && !asksForMore && slices.ContainsFunc(g.Names(path), g.Policy.Hides) {
		return sessionlog.Fail("FS_SANDBOX_DENIED",
			"the %s sandbox hides %s, which may hold secrets", g.Policy.Mode, path)
	}
	var reasons []string
	switch g.decide(call.Subject, call.Tool.Name) {
	case Deny:
		return sessionlog.Fail("PERMISSION_DENIED",
			"the user's rules forbid this call. Do not look for a way round them.")
	case Ask:
		reasons = append(reasons, "a rule asks for approval")
	}
	if call.AskReason != "" {
		reasons = append(reasons, call.AskReason)
	}
	if call.Tool.Unconfined && g.Policy.Mode == sandbox.ReadOnly {
		reasons = append(reasons, "the session is read-only, and this tool may change things outside the sandbox")
	}
	if asksForMore {
		wanted := call.Subject.Escalation
		if strings.TrimSpace(wanted.Justification) == "" {
			return sessionlog.Fail(tool.InvalidArgs, "sandbox_permissions needs a justification")
		}
		reasons = append(reasons, fmt.Sprintf("run once with %s: %s", wanted.Mode, wanted.Justification))
		call.Policy.Mode = wanted.Mode
	}
	if reasons == nil {
		return nil
	}
	return g.approve(ctx, call, strings.Join(reasons, "; "))
}

// Readable reports whether the sandbox and the rules let a file be read without asking. Searches leave out the others.
func (g *Gate) Readable(path string) bool {
	q := query{tools: []string{"read"}, root: g.Workspace, path: path}
	return !g.Policy.Hides(path) && g.Rules.decide(q) == Allow
}

// AllowsHost reports whether the rules let a tool contact a host without asking.
func (g *Gate) AllowsHost(name, host string) bool {
	return g.decide(tool.Subject{Host: host}, name) == Allow
}

func (g *Gate) decide(subject tool.Subject, name string) Action {
	q := query{tools: []string{name, cmp.Or(subject.Like, name)}, root: g.Workspace, host: subject.Host}
	switch {
	case len(g.Rules) == 0:
		return Allow
	case subject.Command != "":
		return g.Rules.decideScript(q, subject.Command)
	case subject.Path == "":
		return g.Rules.decide(q)
	}
	verdict := Allow
	for _, path := range g.Names(subject.Path) {
		q.path = path
		verdict = stricter(verdict, g.Rules.decide(q))
	}
	return verdict
}

// Notices tells the model where it works and what it may do there.
func (g *Gate) Notices() []loop.Notice {
	text := fmt.Sprintf("Working directory: %s\nSandbox: %s. %s", g.Workspace, g.Policy.Mode, map[sandbox.Mode]string{
		sandbox.ReadOnly:       "No file can be changed.",
		sandbox.WorkspaceWrite: "Files can be changed only in the working directory and temporary folders.",
		sandbox.FullAccess:     "Any file can be changed.",
	}[g.Policy.Mode])
	if dirs := g.openFolders(); dirs != nil && g.Policy.Mode == sandbox.WorkspaceWrite {
		text += " Also in " + strings.Join(dirs, ", ") + "."
	}
	if g.Policy.Mode != sandbox.FullAccess && (g.Approval == Never || g.Approver == nil) {
		text += " Nobody can approve more."
	}
	return []loop.Notice{{Topic: "permissions", Text: text, Standing: true, Notes: []sessionlog.Draft{
		{Type: sessionlog.SandboxMode, Data: map[string]any{"mode": g.Policy.Mode}},
		{Type: sessionlog.ApprovalPolicy, Data: map[string]any{"policy": g.Approval}},
	}}}
}
