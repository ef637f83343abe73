package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/agent/tool"
)

// remote is a server over HTTP, and dsh's side of it.
type remote struct {
	*sdk.Server
	sessions atomic.Int32
	tools    tool.Registry
}

func serve(t *testing.T, handlers map[string]sdk.ToolHandler) (*remote, error) {
	r := &remote{}
	r.Server = sdk.NewServer(&sdk.Implementation{Name: "s"}, &sdk.ServerOptions{
		InitializedHandler: func(context.Context, *sdk.InitializedRequest) { r.sessions.Add(1) },
	})
	schema := map[string]any{"type": "object", "properties": map[string]any{
		"due": map[string]any{"type": []string{"string", "null"}}, "id": map[string]any{"type": "integer"},
	}}
	for name, handler := range handlers {
		r.AddTool(&sdk.Tool{Name: name, InputSchema: schema}, handler)
	}
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.Server }, nil))
	t.Cleanup(server.Close)
	client := &Client{Name: "s", URL: server.URL, Timeout: time.Minute, StartTimeout: time.Minute}
	t.Cleanup(client.Close)
	listing, err := client.List(t.Context())
	tools, _ := client.Tools(listing)
	for _, one := range tools {
		r.tools.Tools.Add(one)
	}
	return r, err
}

func (r *remote) call(ctx context.Context, name, arguments string) string {
	result, failure := r.tools.Run(ctx, r.tools.Prepare("1", "mcp__s__"+name, arguments))
	return result.Outcome(failure)
}

func echo(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(request.Params.Arguments)}}}, nil
}

func TestArgumentsArriveAsWritten(t *testing.T) {
	r, _ := serve(t, map[string]sdk.ToolHandler{"echo": echo})
	for written, want := range map[string]string{
		`{"due":null,"id":1234567890123456789}`: `{"due":null,"id":1234567890123456789}`, `{"id":null}`: `{}`, "": "{}", "null": "{}",
	} {
		if got := r.call(t.Context(), "echo", written); got != want {
			t.Errorf("%s arrived as %s", written, got)
		}
	}
}

func TestSessionOutlivesARefusalAndACancellation(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	told := make(chan struct{})
	r, _ := serve(t, map[string]sdk.ToolHandler{
		"echo": echo,
		"refuse": func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: -32000, Message: "not today"}
		},
		"slow": func(call context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			cancel()
			select {
			case <-call.Done():
				close(told)
			case <-t.Context().Done():
			}
			return nil, call.Err()
		},
	})
	got := r.call(ctx, "refuse", "") + r.call(ctx, "slow", "") + r.call(t.Context(), "echo", `{"id":1}`)
	if !strings.Contains(got, "not today") || !strings.HasSuffix(got, `{"id":1}`) || r.sessions.Load() != 1 {
		t.Errorf("%d sessions gave %s", r.sessions.Load(), got)
	}
	select {
	case <-told:
	case <-time.After(20 * time.Second):
		t.Error("the server was not told of the cancellation")
	}
}

func TestExpiredSessionIsStartedAgain(t *testing.T) {
	r, _ := serve(t, map[string]sdk.ToolHandler{"echo": echo})
	for session := range r.Sessions() {
		session.Close()
	}
	if got := r.call(t.Context(), "echo", `{"id":1}`); got != `{"id":1}` || r.sessions.Load() != 2 {
		t.Errorf("%d sessions gave %s", r.sessions.Load(), got)
	}
}

func TestToolsAreNotAskedOfAServerThatOffersNone(t *testing.T) {
	if _, err := serve(t, nil); err == nil || !strings.Contains(err.Error(), "offers no tools") {
		t.Error(err)
	}
}

func TestStructuredContentIsShownOnce(t *testing.T) {
	for _, c := range []struct{ text, data, want string }{
		{"Found 2.", `{"ids":[4,7]}`, "Found 2.\n" + `{"ids":[4,7]}`},
		{`{"b": 2, "a": 1}`, `{"a":1,"b":2}`, `{"b": 2, "a": 1}`},
		{"plain", `{"result":"plain"}`, "plain"},
		{"plain", `null`, "plain"},
		{"Sent.", `{"id":9007199254740993}`, "Sent.\n" + `{"id":9007199254740993}`},
		{`{"id": 9007199254740993}`, `{"id":9007199254740993}`, `{"id": 9007199254740993}`},
		{`7 found`, `{"count":7}`, "7 found\n" + `{"count":7}`},
	} {
		r, _ := serve(t, map[string]sdk.ToolHandler{"find": func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: c.text}}, StructuredContent: json.RawMessage(c.data)}, nil
		}})
		if got := r.call(t.Context(), "find", ""); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
