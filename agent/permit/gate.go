// Package permit decides whether a call may run, and how much it may write.
package permit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/sandbox"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// Approval says whether the user may be asked.
type Approval string

// Under Never, whatever would need asking is rejected.
const (
	AskUser Approval = "ask"
	Never   Approval = "never"
)

// AllowedOnce is the logged outcome of an approval that was given.
const AllowedOnce = "allowed-once"

// Request is a question for the user.
type Request struct {
	Call   *tool.Call
	Reason string
}

// Approver asks the user. A front end supplies it.
type Approver func(context.Context, Request) (allowed bool, err error)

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
}

// Check is a tool gate. It sets the call's policy, or refuses the call.
func (g *Gate) Check(ctx context.Context, call *tool.Call) error {
	call.Policy = g.Policy
	if path := call.Subject.Path; path != "" && !call.Subject.Mode.WiderThan(g.Policy.Mode) && slices.ContainsFunc(g.Names(path), g.Policy.Hides) {
		return sessionlog.Fail("FS_SANDBOX_DENIED", "the %s sandbox hides %s, which may hold secrets", g.Policy.Mode, path)
	}
	var reasons []string
	switch g.decide(call.Subject, call.Tool.Name) {
	case Deny:
		return sessionlog.Fail("PERMISSION_DENIED", "the user's rules forbid this call. Do not look for a way round them.")
	case Ask:
		reasons = append(reasons, "a rule asks for approval")
	}
	if call.Doubt != "" {
		reasons = append(reasons, call.Doubt)
	}
	if call.Tool.Unconfined && g.Policy.Mode == sandbox.ReadOnly {
		reasons = append(reasons, "the session is read-only, and this tool may change things outside the sandbox")
	}
	if wanted := call.Subject.Escalation; wanted.Mode.WiderThan(g.Policy.Mode) {
		if strings.TrimSpace(wanted.Justification) == "" {
			return sessionlog.Fail(tool.InvalidArgs, "sandbox_permissions needs a justification")
		}
		reasons = append(reasons, fmt.Sprintf("run once with %s: %s", wanted.Mode, wanted.Justification))
		call.Policy.Mode = wanted.Mode
	}
	if reasons == nil {
		return nil
	}
	return g.approve(ctx, Request{call, strings.Join(reasons, "; ")})
}

// Readable reports whether the sandbox and the rules let a file be read without asking. Searches leave out the others.
func (g *Gate) Readable(path string) bool {
	return !g.Policy.Hides(path) && g.Rules.decide(query{tools: []string{"read"}, root: g.Workspace, path: path}) == Allow
}

func (g *Gate) decide(subject tool.Subject, name string) Action {
	q := query{tools: []string{name, cmp.Or(subject.Like, name)}, root: g.Workspace}
	switch {
	case len(g.Rules) == 0:
		return Allow
	case subject.Command != "":
		return g.Rules.decideScript(q, subject.Command)
	case subject.Path == "":
		return g.Rules.decide(q)
	}
	verdict := Allow
	for _, q.path = range g.Names(subject.Path) {
		verdict = stricter(verdict, g.Rules.decide(q))
	}
	return verdict
}

func (g *Gate) approve(ctx context.Context, r Request) error {
	g.asking.Lock()
	defer g.asking.Unlock()
	id := sessionlog.NewID()
	asked := map[string]string{"id": id, "toolName": r.Call.Tool.Name, "callId": r.Call.ID, "reason": r.Reason}
	if err := g.Log.Add(sessionlog.ApprovalAsked, asked); err != nil {
		return err
	}
	outcome, refusal := g.ask(ctx, r)
	if err := g.Log.Add(sessionlog.ApprovalDecided, map[string]string{"id": id, "outcome": outcome}); err != nil {
		return err
	}
	if refusal != "" {
		return sessionlog.Fail("APPROVAL_"+strings.ToUpper(outcome), "not run: it needs approval (%s), and %s", r.Reason, refusal)
	}
	return g.Log.Sync()
}

func (g *Gate) ask(ctx context.Context, r Request) (outcome, refusal string) {
	if g.Approval == Never {
		return "rejected", "this session never asks"
	}
	if g.Approver == nil {
		return "unavailable", "there is nobody to ask"
	}
	switch allowed, err := g.Approver(ctx, r); {
	case err != nil:
		return "cancelled", "the question was not answered"
	case !allowed:
		return "rejected", "the user said no"
	}
	return AllowedOnce, ""
}

// Notices tells the model where it works and what it may do there.
func (g *Gate) Notices() []loop.Notice {
	text := fmt.Sprintf("Working directory: %s\nSandbox: %s. %s", g.Workspace, g.Policy.Mode, map[sandbox.Mode]string{
		sandbox.ReadOnly:       "No file can be changed.",
		sandbox.WorkspaceWrite: "Files can be changed only in the working directory and temporary folders.",
		sandbox.FullAccess:     "Any file can be changed.",
	}[g.Policy.Mode])
	if g.Policy.Mode != sandbox.FullAccess && (g.Approval == Never || g.Approver == nil) {
		text += " Nobody can approve more, so do not set sandbox_permissions."
	}
	return []loop.Notice{{Topic: "permissions", Text: text, Standing: true, Notes: []sessionlog.Draft{
		{Type: sessionlog.SandboxMode, Data: map[string]any{"mode": g.Policy.Mode}},
		{Type: sessionlog.ApprovalPolicy, Data: map[string]any{"policy": g.Approval}},
	}}}
}
