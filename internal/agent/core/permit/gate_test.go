//go:build unix

package permit

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// newGate returns a gate for the workspace /me/work, in which "link" leads to db/prod. None of its paths exists.
func newGate(t *testing.T, rules ...Rule) *Gate {
	log, err := sessionlog.Store{Root: t.TempDir(), Plain: true}.Create(sessionlog.Header{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	return &Gate{
		Policy:    sandbox.Policy{Mode: sandbox.WorkspaceWrite, Roots: []string{"/me/work"}, Protected: "/me/.dsh", Hidden: []string{"/me/keys"}},
		Workspace: "/me/work", Approval: AskUser, Rules: rules, Log: log,
		Names: func(path string) []string {
			if path == "link" {
				return []string{"/me/work/link", "/me/work/db/prod"}
			}
			return []string{filepath.Join("/me/work", path)}
		},
	}
}

func bash(command string) *tool.Call {
	return &tool.Call{Tool: &tool.Tool{Name: "bash"}, Subject: tool.Subject{Command: command}}
}

func write(path string) *tool.Call {
	return &tool.Call{Tool: &tool.Tool{Name: "write"}, Subject: tool.Subject{Like: "write", Path: path}}
}

func escalated(call *tool.Call, justification string) *tool.Call {
	call.Subject.Escalation = tool.Escalation{Mode: sandbox.FullAccess, Justification: justification}
	return call
}

// With nobody to ask, a call that needs approval fails with this code.
const asks = "APPROVAL_UNAVAILABLE"

// expect checks the code with which the gate refuses a call. An empty one means that the call may run.
func expect(t *testing.T, g *Gate, call *tool.Call, want string) {
	t.Helper()
	got := ""
	if err := g.Check(t.Context(), call); err != nil {
		got = sessionlog.AsFailure(err).Code
	}
	if got != want {
		t.Errorf("%+v: got %q, want %q", call.Subject, got, want)
	}
}

// grantOnce has the user choose the widest offer for a call. After that there is nobody to ask.
func grantOnce(t *testing.T, g *Gate, call *tool.Call) {
	t.Helper()
	g.Approver = func(_ context.Context, r Request) (Decision, error) {
		return Decision{Allow: true, Grant: r.Offers[len(r.Offers)-1]}, nil
	}
	expect(t, g, call, "")
	g.Approver = nil
}

func TestCommandRules(t *testing.T) {
	g := newGate(t, Rule{Command: "git push *", Action: Deny}, Rule{Command: "git push --dry-run", Action: Allow}, Rule{Command: "rm *", Action: Ask})
	for command, want := range map[string]string{
		"git status":             "",
		"git pushy":              "",
		"echo git push":          "",
		"git push --dry-run":     "", // the last rule that matches wins
		"git push":               "PERMISSION_DENIED",
		`git  "push" origin`:     "PERMISSION_DENIED",
		"rm f; echo $(git push)": "PERMISSION_DENIED", // the strictest command wins
		"ls | rm f":              asks,
		"echo 'unclosed":         asks,
	} {
		expect(t, g, bash(command), want)
	}
}

func TestPathAndHostRules(t *testing.T) {
	g := newGate(t, Rule{Path: "*.pem", Action: Ask}, Rule{Path: "db/prod", Action: Deny}, Rule{Path: "me", Action: Deny},
		Rule{Tool: "bash", Path: "notes", Action: Deny}, Rule{Host: "*.example.com", Action: Deny})
	for path, want := range map[string]string{
		"notes":         "", // the rule is for another tool, and "me" is above the workspace
		"src/db/prod":   "",
		"deep/down.pem": asks,
		"db/prod/rows":  "PERMISSION_DENIED",
		"link":          "PERMISSION_DENIED",
		"../keys/id":    "FS_SANDBOX_DENIED",
	} {
		expect(t, g, write(path), want)
		if readable := g.Readable(g.realPath(path)); readable != (want == "") {
			t.Errorf("a search may read %s: %v", path, readable)
		}
	}
	if g.AllowsHost("web_fetch", "api.example.com") || !g.AllowsHost("web_fetch", "example.org") {
		t.Error("the host rule is not applied")
	}
}

func TestAnswers(t *testing.T) {
	for want, c := range map[string]struct {
		approval Approval
		decision Decision
		err      error
	}{
		"this session never asks":       {Never, Decision{Allow: true}, nil},
		"the user said no: use make":    {AskUser, Decision{Reason: " use make\n"}, nil},
		"the question was not answered": {AskUser, Decision{Allow: true}, errors.New("the terminal has gone")},
	} {
		g := newGate(t, Rule{Action: Ask})
		g.Approval = c.approval
		g.Approver = func(context.Context, Request) (Decision, error) { return c.decision, c.err }
		if err := g.Check(t.Context(), bash("ls")); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestEscalationWidensOneCall(t *testing.T) {
	g := newGate(t)
	expect(t, g, escalated(bash("ls"), " "), tool.InvalidArgs)
	expect(t, g, escalated(bash("ls"), "needed"), asks)
	approved, next := escalated(bash("ls"), "needed"), bash("ls")
	grantOnce(t, g, approved)
	expect(t, g, next, "")
	if approved.Policy.Mode != sandbox.FullAccess || next.Policy.Mode != sandbox.WorkspaceWrite {
		t.Errorf("the approved call has %s, and the next %s", approved.Policy.Mode, next.Policy.Mode)
	}
}

func TestGrantCoversNoMoreThanWasShown(t *testing.T) {
	g := newGate(t, Rule{Action: Ask}, Rule{Path: "db/prod", Action: Deny})
	grantOnce(t, g, bash("make"))
	expect(t, g, bash("make"), "")
	expect(t, g, bash("make install"), asks)
	expect(t, g, escalated(bash("make"), "needed"), asks)
	doubted := bash("make")
	doubted.AskReason = "a hook asks"
	expect(t, g, doubted, asks)

	grantOnce(t, g, write("db/a"))
	expect(t, g, write("db/deep/b"), "")
	expect(t, g, write("db2/c"), asks)
	expect(t, g, write("db/prod"), "PERMISSION_DENIED")
}

func TestOpenedFolderIsAllThatALaterCallMayWrite(t *testing.T) {
	g := newGate(t)
	grantOnce(t, g, escalated(write("../lib/a"), "needed"))
	later := escalated(write("../lib/b"), "needed")
	expect(t, g, later, "")
	if later.Policy.Mode != sandbox.WorkspaceWrite || !slices.Equal(later.Policy.Roots, []string{"/me/lib"}) {
		t.Errorf("the later call has %+v", later.Policy)
	}
	expect(t, g, escalated(write("../lib/.git/hooks/pre-commit"), "needed"), asks)
	for _, dir := range []string{"..", "../.dsh/sessions", "../keys"} {
		if err := g.OpenFolder(dir); err == nil {
			t.Errorf("%s was opened", dir)
		}
	}
}
