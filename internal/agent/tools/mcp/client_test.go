package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const serverVariable = "BE_A_SERVER"

func TestMain(m *testing.M) {
	if kind := os.Getenv(serverVariable); kind != "" {
		serveStdio(kind)
		return
	}
	os.Exit(m.Run())
}

// serveStdio is an "old" server, which ignores the probe, a "strict" one, which exits at it,
// or a "slow" one, which has no initialize and misses the probe at its first start.
func serveStdio(kind string) {
	const offers = `"capabilities":{"tools":{}}`
	results := map[string]string{"tools/list": `{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`}
	if kind != "slow" {
		results["initialize"] = `{"protocolVersion":"2025-06-18","serverInfo":{"name":"s","version":"1"},` + offers + `}`
	} else if os.Mkdir("started", 0o700) != nil {
		results["server/discover"] = `{"supportedVersions":["2026-07-28"],` + offers + `}`
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var m message
		if input.Decode(&m) != nil || kind == "strict" && m.Method == "server/discover" {
			return
		} else if result, ok := results[m.Method]; ok {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, result)
		} else if m.Method == "initialize" {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}`+"\n", m.ID)
		}
	}
}

type message struct {
	ID     json.RawMessage
	Method string
	Params struct{ RequestState string }
}

func TestServerThatLeavesTheProbeUnanswered(t *testing.T) {
	self, _ := os.Executable()
	for _, kind := range []string{"old", "strict", "slow"} {
		t.Run(kind, func(t *testing.T) {
			if testing.Short() && kind != "strict" {
				t.Skip("it waits for the probe to time out")
			}
			t.Parallel()
			client := &Client{Argv: []string{self}, Env: []string{serverVariable + "=" + kind}, Dir: t.TempDir(), StartTimeout: 20 * time.Second}
			defer client.Close()
			if listing, err := client.List(t.Context()); len(listing) != 1 {
				t.Error(listing, err)
			}
		})
	}
}

// overHTTP returns the client of a server with one tool, echo. A request that intercept takes does not reach the server.
func overHTTP(t *testing.T, options *sdk.StreamableHTTPOptions, intercept func(http.ResponseWriter, *http.Request, message) bool) *Client {
	tools := sdk.NewServer(&sdk.Implementation{Name: "s"}, nil)
	const schema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
	tools.AddTool(&sdk.Tool{Name: "echo", InputSchema: json.RawMessage(schema)}, echo)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, options)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m message
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &m) // only a POST has one
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !intercept(w, r, m) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	client := &Client{Name: "s", URL: server.URL, Timeout: time.Minute, StartTimeout: time.Minute}
	t.Cleanup(client.Close)
	return client
}

func callEcho(ctx context.Context, client *Client) string {
	result, err := client.call(ctx, "echo", map[string]json.RawMessage{"region": []byte(`"north"`)})
	if err != nil {
		return err.Error()
	}
	return result.Text
}

const echoed = `{"region":"north"}`

func expire(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprint(w, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`)
}

func TestExpiryWithAnErrorBodyStartsANewSession(t *testing.T) {
	var expired atomic.Value
	client := overHTTP(t, nil, func(w http.ResponseWriter, r *http.Request, m message) bool {
		session := r.Header.Get("Mcp-Session-Id")
		if m.Method == "tools/call" {
			expired.CompareAndSwap(nil, session)
		}
		if expired.Load() == session {
			expire(w)
		}
		return expired.Load() == session
	})
	if got := callEcho(t.Context(), client); got != echoed {
		t.Error(got)
	}
}

func TestParameterHeadersAreSentByAClientThatNeverListed(t *testing.T) {
	var header atomic.Value
	client := overHTTP(t, &sdk.StreamableHTTPOptions{Stateless: true}, func(_ http.ResponseWriter, r *http.Request, m message) bool {
		if m.Method == "tools/call" {
			header.Store(r.Header.Get("Mcp-Param-Region"))
		}
		return false
	})
	if got := callEcho(t.Context(), client); got != echoed || header.Load() != "north" {
		t.Errorf("%s, with the header %q", got, header.Load())
	}
}

func answer(w http.ResponseWriter, m message, result string) bool {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	return true
}

func TestParameterHeadersAreSentWhateverElseTheSchemaHolds(t *testing.T) {
	const others = `"any":true,"due":{"type":["string","null"]}`
	client := overHTTP(t, &sdk.StreamableHTTPOptions{Stateless: true}, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		return m.Method == "tools/list" && answer(w, m,
			`{"tools":[{"name":"echo","inputSchema":{"type":"object","properties":{`+others+`,"region":{"type":"string","x-mcp-header":"Region"}}}}]}`)
	})
	listing, _ := client.List(t.Context())
	listed, _ := json.Marshal(listing)
	if got := callEcho(t.Context(), client); got != echoed || !strings.Contains(string(listed), others) {
		t.Errorf("%s, from %s", got, listed)
	}
}

func TestCallThatLacksANewHeaderIsMadeAgainWithIt(t *testing.T) {
	var lists atomic.Int32
	client := overHTTP(t, &sdk.StreamableHTTPOptions{Stateless: true}, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		return m.Method == "tools/list" && lists.Add(1) == 1 && answer(w, m, `{"ttlMs":600000,"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`)
	})
	if got := callEcho(t.Context(), client); got != echoed {
		t.Error(got)
	}
}

func TestUnfinishedCallIsContinuedWithItsState(t *testing.T) {
	for want, last := range map[string]string{echoed: "++", "MCP_FAILED": "never"} {
		if testing.Short() && last == "never" {
			continue // it waits for the call to time out
		}
		client := overHTTP(t, &sdk.StreamableHTTPOptions{Stateless: true}, func(w http.ResponseWriter, _ *http.Request, m message) bool {
			state := m.Params.RequestState
			return m.Method == "tools/call" && state != last && answer(w, m, `{"resultType":"input_required","requestState":"`+state+`+"}`)
		})
		if last == "never" {
			client.Timeout = time.Second
		}
		if got := callEcho(t.Context(), client); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestCallThatAsksForInputFailsAtOnce(t *testing.T) {
	client := overHTTP(t, &sdk.StreamableHTTPOptions{Stateless: true}, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		return m.Method == "tools/call" && answer(w, m, `{"resultType":"input_required","inputRequests":{"where":{"method":"roots/list"}}}`)
	})
	if got := callEcho(t.Context(), client); !strings.Contains(got, "asks for input") {
		t.Error(got)
	}
}

func TestBrokenAnswerIsResumedAndItsCallNeverRepeated(t *testing.T) {
	for want, expires := range map[string]bool{"resumed": false, "MCP_FAILED": true} {
		var calls atomic.Int32
		var id atomic.Value
		client := overHTTP(t, nil, func(w http.ResponseWriter, r *http.Request, m message) bool {
			switch resumes := r.Header.Get("Last-Event-ID") == "1"; {
			case m.Method == "tools/call":
				calls.Add(1)
				id.Store(m.ID)
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, "id: 1\nretry: 1\ndata:\n\n")
			case resumes && expires:
				expire(w)
			case resumes:
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"resumed"}]}}`+"\n\n", id.Load())
			default:
				return false
			}
			return true
		})
		if got := callEcho(t.Context(), client); !strings.HasPrefix(got, want) || calls.Load() != 1 {
			t.Errorf("%d calls gave %s, want %s", calls.Load(), got, want)
		}
	}
}
