//go:build linux

package acp

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/test/support/scripted"
)

// editor is connected to an agent in this process.
type editor struct {
	sdk.Client
	*sdk.ClientSideConnection
	t     *testing.T
	dir   string
	model *scripted.Server
	heard chan sdk.SessionUpdate
}

func newEditor(t *testing.T, replies ...scripted.Reply) *editor {
	e := &editor{t: t, dir: t.TempDir(), model: scripted.Start(t, scripted.Steps(replies...)), heard: make(chan sdk.SessionUpdate, 1000)}
	launch := app.Launch{
		Selection: config.Selection{Home: t.TempDir(), Profile: config.EditorProfile},
		Env:       config.Env{"DEEPSEEK_API_KEY": scripted.Key, "DEEPSEEK_BASE_URL": e.model.URL, "PATH": os.Getenv("PATH")},
	}
	agentIn, editorOut := io.Pipe()
	editorIn, agentOut := io.Pipe()
	served := make(chan error)
	go func() { served <- Serve(t.Context(), launch, "1", agentIn, agentOut) }()
	t.Cleanup(func() {
		e.check(<-served)
		editorOut.Close()
		agentOut.Close()
	})
	e.ClientSideConnection = sdk.NewClientSideConnection(e, editorOut, editorIn)
	_, err := e.Initialize(t.Context(), sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	e.check(err)
	return e
}

func (e *editor) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *editor) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	e.heard <- n.Update
	return nil
}

func (e *editor) RequestPermission(_ context.Context, r sdk.RequestPermissionRequest) (response sdk.RequestPermissionResponse, _ error) {
	e.heard <- sdk.UpdateToolCall(r.ToolCall.ToolCallId)
	response.Outcome.Selected = &sdk.RequestPermissionOutcomeSelected{OptionId: r.Options[0].OptionId}
	return response, nil
}

func (e *editor) open(servers ...sdk.McpServer) sdk.SessionId {
	session, err := e.NewSession(e.t.Context(), sdk.NewSessionRequest{Cwd: e.dir, McpServers: append([]sdk.McpServer{}, servers...)})
	e.check(err)
	return session.SessionId
}

func (e *editor) load(id sdk.SessionId) *sdk.SessionModeState {
	loaded, err := e.LoadSession(e.t.Context(), sdk.LoadSessionRequest{SessionId: id, Cwd: e.dir, McpServers: []sdk.McpServer{}})
	e.check(err)
	return loaded.Modes
}

// say returns the stop reason, or the error.
func (e *editor) say(id sdk.SessionId) string {
	response, err := e.Prompt(e.t.Context(), sdk.PromptRequest{SessionId: id, Prompt: []sdk.ContentBlock{sdk.TextBlock("task")}})
	if err != nil {
		return err.Error()
	}
	return string(response.StopReason)
}

var endless = scripted.Reply{Text: "so", Hang: true}

// begin returns once the reply streams.
func (e *editor) begin(id sdk.SessionId) <-chan string {
	ended := make(chan string, 1)
	go func() { ended <- e.say(id) }()
	for (<-e.heard).AgentMessageChunk == nil {
	}
	return ended
}

func TestServersWithLikeNamesAreAllUsed(t *testing.T) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	tools.AddTool(&mcp.Tool{Name: "t", InputSchema: map[string]any{"type": "object"}}, nil)
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(remote.Close)
	var servers []sdk.McpServer
	for _, name := range []string{"文件", "搜索", "a b", "a.b", "a-b-2"} {
		servers = append(servers, sdk.McpServer{Http: &sdk.McpServerHttpInline{Name: name, Url: remote.URL, Headers: []sdk.HttpHeader{}}})
	}
	e := newEditor(t, scripted.Say("done"))
	e.say(e.open(servers...))
	offered := slices.DeleteFunc(e.model.Requests()[0].ToolNames(), func(name string) bool { return !strings.HasPrefix(name, "mcp__") })
	if len(offered) != len(servers) {
		t.Error(offered)
	}
}

func TestCallsStayApartWhenTheModelReusesAnID(t *testing.T) {
	question := scripted.Reply{Raw: `data: {"choices":[{"finish_reason":"tool_calls","delta":` +
		`{"tool_calls":[{"index":0,"id":"same","function":{"name":"ask_user_question",` +
		`"arguments":"{\"questions\":[{\"id\":\"q\",\"question\":\"Which?\",` +
		`\"options\":[{\"label\":\"a\"},{\"label\":\"b\"}]}]}"}}]}}]}` + "\n\ndata: [DONE]\n\n"}
	e := newEditor(t, question, question, scripted.Say("done"))
	id := e.open()
	started := func() (ids []sdk.ToolCallId) {
		for len(e.heard) > 0 {
			if u := <-e.heard; u.ToolCall != nil {
				ids = append(ids, u.ToolCall.ToolCallId)
			} else if u.ToolCallUpdate != nil && len(ids) > 0 && u.ToolCallUpdate.ToolCallId != ids[len(ids)-1] {
				t.Errorf("%s was updated after %v", u.ToolCallUpdate.ToolCallId, ids)
			}
		}
		return ids
	}
	end, live := e.say(id), started()
	e.load(id)
	if replayed := started(); len(live) != 2 || live[0] == live[1] || !slices.Equal(live, replayed) {
		t.Errorf("%s after %v, replayed as %v", end, live, replayed)
	}
}

func TestListFollowsTheEditorsSpellingOfAFolder(t *testing.T) {
	e := newEditor(t, scripted.Say("done"))
	link := filepath.Join(t.TempDir(), "link")
	e.check(os.Symlink(e.dir, link))
	e.dir = link
	e.say(e.open())
	for dir, want := range map[string]int{link: 1, link + "/gone": 0} {
		list, err := e.ListSessions(t.Context(), sdk.ListSessionsRequest{Cwd: &dir})
		if err != nil || len(list.Sessions) != want || want > 0 && list.Sessions[0].Cwd != dir {
			t.Errorf("%s: %+v, %v", dir, list, err)
		}
	}
}

func TestSessionWithoutAFolderIsNotListed(t *testing.T) {
	home := t.TempDir()
	dir := filepath.Join(app.Store(home).Root, "project", "session-damaged")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(dir+"/session.jsonl", []byte("damaged\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	a := &agent{launch: app.Launch{Selection: config.Selection{Home: home}}}
	if list, err := a.ListSessions(t.Context(), sdk.ListSessionsRequest{}); err != nil || len(list.Sessions) > 0 {
		t.Errorf("%+v, %v", list, err)
	}
}

func TestPromptDuringATurnTakesItsPlace(t *testing.T) {
	e := newEditor(t, endless, scripted.Say("done"))
	id := e.open()
	first := e.begin(id)
	if second, first := e.say(id), <-first; first != "cancelled" || second != "end_turn" {
		t.Errorf("%s, then %s", first, second)
	}
}

func TestLoadReportsTheModeOfTheNextTurn(t *testing.T) {
	e := newEditor(t, endless)
	id := e.open()
	ended, widest := e.begin(id), sdk.SessionModeId(sandbox.FullAccess)
	_, err := e.SetSessionMode(t.Context(), sdk.SetSessionModeRequest{SessionId: id, ModeId: widest})
	e.check(err)
	e.check(e.Cancel(t.Context(), sdk.CancelNotification{SessionId: id}))
	<-ended
	if e.load(id).CurrentModeId != widest {
		t.Error("the earlier mode is reported")
	}
}
