//go:build linux

package dsh_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// zed is an editor, on the protocol's own client library. It has no files or terminals to offer.
type zed struct {
	acp.Client
	conn   *acp.ClientSideConnection
	u      *user
	hangUp func()

	mu     sync.Mutex
	heard  []string // as JSON
	choice string   // the name of the option to take
}

func (u *user) zed() *zed {
	r := u.command("acp")
	r.Stdout = nil
	stdin, err := r.StdinPipe()
	u.check(err)
	stdout, err := r.StdoutPipe()
	u.check(err)
	u.check(r.Start())
	z := &zed{u: u, choice: "Allow once", hangUp: func() { stdin.Close(); r.exits(0) }}
	z.conn = acp.NewClientSideConnection(z, stdin, stdout)
	hello, err := z.conn.Initialize(u.t.Context(), acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	u.check(err)
	if !hello.AgentCapabilities.LoadSession {
		u.t.Error("loadSession is not announced")
	}
	return z
}

func (z *zed) hear(v any) {
	text, _ := json.Marshal(v)
	z.mu.Lock()
	defer z.mu.Unlock()
	z.heard = append(z.heard, string(text))
}

func (z *zed) all() string {
	z.mu.Lock()
	defer z.mu.Unlock()
	return strings.Join(z.heard, "\n")
}

func (z *zed) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	z.hear(n.Update)
	return nil
}

func (z *zed) RequestPermission(_ context.Context, r acp.RequestPermissionRequest) (response acp.RequestPermissionResponse, _ error) {
	z.hear(r)
	response.Outcome.Cancelled = &acp.RequestPermissionOutcomeCancelled{}
	for _, option := range r.Options {
		if option.Name == z.choice {
			response.Outcome = acp.RequestPermissionOutcome{Selected: &acp.RequestPermissionOutcomeSelected{OptionId: option.OptionId}}
		}
	}
	return response, nil
}

func (z *zed) open(servers ...acp.McpServer) acp.SessionId {
	session, err := z.conn.NewSession(z.u.t.Context(), acp.NewSessionRequest{Cwd: z.u.dir, McpServers: append([]acp.McpServer{}, servers...)})
	z.u.check(err)
	return session.SessionId
}

// prompt returns the stop reason, or the error.
func (z *zed) prompt(id acp.SessionId, blocks ...acp.ContentBlock) string {
	response, err := z.conn.Prompt(z.u.t.Context(), acp.PromptRequest{SessionId: id, Prompt: blocks})
	if err != nil {
		return err.Error()
	}
	return string(response.StopReason)
}

func TestEditorStory(t *testing.T) {
	s := newStory(t)
	z := s.zed()
	id, first := z.open(), make(chan string)
	go func() { first <- z.prompt(id, acp.TextBlock("first try")) }()
	mounttest.Eventually(t, "the reply streams", func() bool { return strings.Contains(z.all(), "of it") })
	s.check(z.conn.Cancel(t.Context(), acp.CancelNotification{SessionId: id}))
	expect(t, []string{<-first, z.prompt(id, acp.TextBlock("see"), acp.ResourceLinkBlock("notes", "file://"+s.path("notes.txt")))}, "^cancelled$", "^end_turn$")
	s.expectFile("notes.txt", bothEdits)
	const turn = `approved-42.*Refused: [^\n]*alice[^\n]*\+FIVE[^\n]*"failed".*"newText":"ONE\\ntwo[^\n]*"oldText":"one[^\n]*/notes.txt".*All finished`
	live := z.all()
	expect(t, []string{live, live, live, s.told()}, `agent_thought_chunk.*"allow_once".*"reject_once"`, turn, "!user_message_chunk", "see @/.*/notes.txt")
	z.hangUp()

	z = s.zed()
	defer z.hangUp()
	listed, err := z.conn.ListSessions(t.Context(), acp.ListSessionsRequest{Cwd: &s.dir})
	s.check(err)
	if len(listed.Sessions) != 1 || *listed.Sessions[0].Title != "first try" {
		t.Fatalf("listed %+v", listed)
	}
	_, err = z.conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: id, Cwd: s.dir, McpServers: []acp.McpServer{}})
	s.check(err)
	expect(t, []string{z.all(), z.all(), z.prompt(id, acp.TextBlock("more")), s.told()},
		"first try[^\n]*user_message_chunk", turn, "end_turn", "first try.*more")
}

func TestEditorRefusalsAndErrors(t *testing.T) {
	u := newUser(t)
	escalate := Use("write", Args{"file_path": "f", "content": "x", "sandbox_permissions": "workspace-write", "justification": "needed"})
	u.script(escalate, Say("denied"), escalate, Error(401, "bad key"), Reply{Text: "long", Finish: "length"})
	z := u.zed()
	defer z.hangUp()
	_, relative := z.conn.NewSession(t.Context(), acp.NewSessionRequest{Cwd: "work", McpServers: []acp.McpServer{}})
	_, missing := z.conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: "none", Cwd: u.dir, McpServers: []acp.McpServer{}})
	id, hello := z.open(), acp.TextBlock("hello")
	_, badMode := z.conn.SetSessionMode(t.Context(), acp.SetSessionModeRequest{SessionId: id, ModeId: "all"})
	_, elsewhere := z.conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: id, Cwd: u.root, McpServers: []acp.McpServer{}})
	expect(t, []string{fmt.Sprint(relative), fmt.Sprint(missing), fmt.Sprint(elsewhere), fmt.Sprint(badMode),
		z.prompt("none", hello), z.prompt(id, acp.ImageBlock("", "image/png"))},
		"not an absolute path", "-32002.*no session", "belongs to .*/work", "unknown permission mode", "-32002.*not open", "no images")

	_, err := z.conn.SetSessionMode(t.Context(), acp.SetSessionModeRequest{SessionId: id, ModeId: "read-only"})
	u.check(err)
	z.choice = "Deny"
	expect(t, []string{z.prompt(id, hello), u.results()[0]}, "end_turn", "APPROVAL_REJECTED")
	z.choice = "none of them"
	expect(t, []string{z.prompt(id, hello), z.prompt(id, hello), z.prompt(id, hello)}, "cancelled", "AUTH", "max_tokens")
	u.expectFile("f", "(missing)")
	u.dsh("sessions", "verify", string(id)).prints("^ok", "")
}

func TestEditorIsShownWhatAnApprovalWouldReplace(t *testing.T) {
	u := newUser(t)
	u.inRepository(true)
	u.configure("- {id: permissions, config: {rules: [{tool: write, action: ask}]}}")
	u.write("f", "precious\n")
	u.script(write("f", "x"), write("f", "y"))
	z := u.zed()
	defer z.hangUp()
	expect(t, []string{z.prompt(z.open(), acp.TextBlock("task")), z.all()}, "end_turn", `"optionId":[^\n]*"newText":"x","oldText":"precious\\n"`)
	expect(t, u.results()[:1], "FS_NOT_OBSERVED") // showing it to the user did not show it to the model
}

func TestEditorIsAskedAboutCallsThatItKnows(t *testing.T) {
	u := newUser(t)
	u.script(question("Which colour?", false, "red"))
	z := u.zed()
	defer z.hangUp()
	z.choice = "red"
	expect(t, []string{z.prompt(z.open(), acp.TextBlock("task")), z.all()}, "end_turn", `"optionId":[^\n]*"toolCallId":"call_0_0"`)
}

func TestEditorIsToldThatPlanningOnIsARefusal(t *testing.T) {
	u := newUser(t)
	u.script(Say("planning"), Use("exit_plan_mode", Args{"plan": "# Paint it"}))
	u.dsh("--plan", "task")
	z := u.zed()
	defer z.hangUp()
	z.choice = "Keep planning"
	id := acp.SessionId(filepath.Base(filepath.Dir(u.logPath())))
	_, err := z.conn.ResumeSession(t.Context(), acp.ResumeSessionRequest{SessionId: id, Cwd: u.dir})
	u.check(err)
	expect(t, []string{z.prompt(id, acp.TextBlock("go on")), z.all()}, "end_turn", `"kind":"reject_once","name":"Keep planning"[^\n]*"toolCallId":"call_1_0"`)
}

func TestEditorsServersAndTheUsersPluginsAreUsed(t *testing.T) {
	u := newUser(t)
	self, err := os.Executable()
	u.check(err)
	u.dsh("plugin", "add", "s", "--", self, mcpServerArg)
	u.script(Use("mcp__editor-my-server__pid", Args{}), call("pid"))
	z := u.zed()
	defer z.hangUp()
	id := z.open(acp.McpServer{Stdio: &acp.McpServerStdio{
		Name: "my server", Command: "sh", Args: []string{"-c", `exec "${SELF}" ` + mcpServerArg}, Env: []acp.EnvVariable{{Name: "SELF", Value: self}},
	}})
	expect(t, append([]string{z.prompt(id, acp.TextBlock("task"))}, u.results()...), "end_turn", `^\d+$`, `^\d+$`)
}

func TestEditorNarrowsTheModeDuringATurn(t *testing.T) {
	u := newUser(t)
	u.script(Reply{Text: "thinking aloud", Hang: true}, write("f", "x"))
	z := u.zed()
	defer z.hangUp()
	id, first := z.open(), make(chan string)
	go func() { first <- z.prompt(id, acp.TextBlock("one")) }()
	mounttest.Eventually(t, "the reply streams", func() bool { return strings.Contains(z.all(), "agent_message_chunk") })
	_, err := z.conn.SetSessionMode(t.Context(), acp.SetSessionModeRequest{SessionId: id, ModeId: "read-only"})
	u.check(err)
	expect(t, []string{<-first, z.prompt(id, acp.TextBlock("two")), u.results()[0]}, "cancelled", "end_turn", "FS_SANDBOX_DENIED")
}

func TestEditorIsGivenEverySession(t *testing.T) {
	const sessions = 101
	u := newUser(t)
	for range sessions {
		log, err := sessionlog.Store{Root: u.home + "/sessions"}.Create(sessionlog.Header{Cwd: u.dir})
		u.check(err)
		u.check(errors.Join(log.Add("test/event", Args{}), log.Close()))
	}
	z := u.zed()
	defer z.hangUp()
	seen := map[acp.SessionId]bool{}
	for request, more := (acp.ListSessionsRequest{}), true; more; more = request.Cursor != nil {
		page, err := z.conn.ListSessions(t.Context(), request)
		u.check(err)
		for _, session := range page.Sessions {
			seen[session.SessionId] = true
		}
		request.Cursor = page.NextCursor
	}
	if len(seen) != sessions {
		t.Errorf("%d were listed", len(seen))
	}
}

func TestEditorGetsGrantsAndLiveOutputAndItsStopEndsJobs(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: permissions, config: {rules: [{tool: write, action: ask}]}}")
	u.script(write("db/a", "a"), write("db/b", "b"), inBackground, bash("echo live-$((6*7)); sleep 100"))
	z := u.zed()
	defer z.hangUp()
	z.choice = "Allow changes in db/ for this session"
	id, ended := z.open(), make(chan string)
	go func() { ended <- z.prompt(id, acp.TextBlock("task")) }()
	mounttest.Eventually(t, "the output streams", func() bool { return strings.Contains(z.all(), "live-42") })
	u.waitFor("job")
	u.check(z.conn.Cancel(t.Context(), acp.CancelNotification{SessionId: id}))
	expect(t, []string{<-ended, u.read("db/b"), z.all(), z.all()},
		"cancelled", "^b$", "allow_always.*Ended job bash-1", "!reject_once.*reject_once")
	u.expectStill("job")
}
