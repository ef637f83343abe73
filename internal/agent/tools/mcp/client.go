package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
)

// exitDelay is how long a server has to exit once its input is closed.
const exitDelay = 500 * time.Millisecond

// maxProbe is how long a server on stdio has to answer server/discover, which some older ones ignore.
const maxProbe = 3 * time.Second

// lastWithHandshake is the latest version of the protocol that begins with initialize.
const lastWithHandshake = "2025-11-25"

// Client talks to one server. It connects at first use, and again after the server has died or hung.
type Client struct {
	Name string
	// Argv starts a server on stdio. Without it, URL is one that speaks streamable HTTP.
	Argv, Env []string
	Dir       string
	URL       string
	Headers   map[string]string
	// TrustReadOnly believes the server when it marks a tool read-only.
	TrustReadOnly bool

	Timeout, StartTimeout time.Duration

	mu   sync.Mutex // held for a whole call
	conn *connection
}

// connection is one session with the server, and the process behind it.
type connection struct {
	session *sdk.ClientSession
	// alive ends when the server has gone. Ending it kills the process, or cuts off the requests.
	alive   context.Context
	end     context.CancelFunc
	cmd     *exec.Cmd
	stderr  *shell.Tail
	listing Listing
	// accepted is set once the HTTP server has taken in a message of the work under way.
	accepted atomic.Bool
}

// use calls do with a live connection. If an HTTP session turns out to have expired, it starts another and calls again.
func (c *Client) use(ctx context.Context, limit time.Duration, do func(context.Context, *connection) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	accepted := false
	err := c.try(ctx, limit, func(ctx context.Context, conn *connection) error {
		conn.accepted.Store(false)
		defer func() { accepted = conn.accepted.Load() }()
		return do(ctx, conn)
	})
	// A session can also expire while an answer is being resumed. That call has run, and must not run again.
	if !accepted && errors.Is(err, sdk.ErrSessionMissing) {
		if c.conn != nil {
			c.drop()
		}
		err = c.try(ctx, limit, do)
	}
	return err
}

// try connects if need be, and calls do once. It drops a connection whose server no longer answers.
func (c *Client) try(ctx context.Context, limit time.Duration, do func(context.Context, *connection) error) error {
	if c.conn != nil && c.conn.alive.Err() != nil {
		c.drop()
	}
	var err error
	if c.conn == nil {
		c.conn = &connection{stderr: new(shell.Tail)}
		c.conn.alive, c.conn.end = context.WithCancel(context.Background())
		err = c.conn.within(ctx, c.StartTimeout, c.connect)
	}
	conn := c.conn
	if err == nil {
		err = conn.within(ctx, limit, func(ctx context.Context) error { return do(ctx, conn) })
		if err == nil {
			return nil
		}
		// If the call was only refused or cancelled, the server keeps running, with whatever state it holds.
		if conn.isResponsive() {
			return err
		}
	}
	c.drop()
	if conn.stderr.String() != "" {
		return fmt.Errorf("%w (it last printed: %s)", err, strings.TrimSpace(conn.stderr.String()))
	}
	return err
}

func (conn *connection) isResponsive() bool {
	err := conn.within(conn.alive, 2*exitDelay, func(ctx context.Context) error {
		if conn.session.InitializeResult().ProtocolVersion <= lastWithHandshake {
			return conn.session.Ping(ctx, nil)
		}
		_, err := conn.session.Discover(ctx, nil) // later versions have no ping
		return err
	})
	// A refusal is an answer too. The SDK's own errors have higher codes.
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return err == nil || ok && refusal.Code <= jsonrpc.CodeInvalidRequest
}

// within gives do a time limit. If do has not returned soon after that, it ends the connection: a write to a server
// that does not read its input would otherwise block for ever.
func (conn *connection) within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(exitDelay):
			conn.end()
		}
	})()
	err := do(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer within %s", limit)
	}
	return err
}

func (c *Client) connect(ctx context.Context) error {
	if c.Argv != nil {
		return c.startServer(ctx)
	}
	conn := c.conn
	err := conn.open(ctx, &sdk.StreamableClientTransport{
		Endpoint: c.URL, DisableStandaloneSSE: true,
		HTTPClient: &http.Client{
			Transport: headerTransport{c.Headers, conn}, CheckRedirect: config.HTTPClient.CheckRedirect,
		},
	}, "")
	if err == nil {
		_, err = conn.tools(ctx) // the SDK learns from this which arguments go in Mcp-Param headers
	}
	return err
}

func (c *Client) startServer(ctx context.Context) error {
	conn := c.conn
	process := func() sdk.Transport {
		conn.cmd = shell.DetachedCommand(conn.alive, c.Argv[0], c.Argv[1:]...)
		conn.cmd.Dir, conn.cmd.Env = c.Dir, c.Env
		conn.cmd.Stderr = conn.stderr
		return &sdk.CommandTransport{Command: conn.cmd, TerminateDuration: exitDelay}
	}
	unanswered := false
	// When the probe fails, the SDK falls back to initialize.
	err := conn.open(ctx, process(), "", func(send sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method != "server/discover" {
				return send(ctx, method, request)
			}
			ctx, cancel := context.WithTimeout(ctx, min(maxProbe, c.StartTimeout/4))
			defer cancel()
			result, err := send(ctx, method, request)
			unanswered = ctx.Err() != nil
			return result, err
		}
	})
	_, refused := errors.AsType[*jsonrpc.Error](err)
	neverStarted := conn.cmd.Process == nil
	refusedAtOnce := refused && !unanswered
	if err == nil || ctx.Err() != nil || neverStarted || refusedAtOnce {
		return err
	}
	_ = conn.cmd.Cancel() // kills whatever it left in its process group
	conn.stderr = new(shell.Tail)
	if refused {
		return conn.open(ctx, process(), "") // it may be a newer server that is slow to start
	}
	return conn.open(ctx, process(), lastWithHandshake) // some older ones exit unless initialize comes first
}

// open probes for the latest version, unless it is given one.
func (conn *connection) open(
	ctx context.Context, transport sdk.Transport, version string, middleware ...sdk.Middleware,
) (err error) {
	// No roots are offered: some servers would take them in place of the folders that the user allowed.
	client := sdk.NewClient(&sdk.Implementation{Name: "dsh", Version: "1"}, &sdk.ClientOptions{
		Capabilities:   &sdk.ClientCapabilities{},
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // see callUntilDone
	})
	client.AddSendingMiddleware(middleware...)
	conn.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		return err
	}
	go func() {
		_ = conn.session.Wait() // the next call starts another, whatever ended this one
		conn.end()
	}()
	return nil
}

func (c *Client) drop() {
	conn := c.conn
	c.conn = nil
	if conn.session != nil {
		defer time.AfterFunc(2*exitDelay, conn.end).Stop()
		_ = conn.session.Close() // its exit status changes nothing
	}
	conn.end()
	if conn.cmd != nil && conn.cmd.Process != nil {
		_ = conn.cmd.Cancel() // kills whatever it left in its process group
	}
}

// Close ends the connection, and the server if this client started it.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		c.drop()
	}
}

// headerTransport adds the user's headers, and lets no request outlive its connection.
type headerTransport struct {
	headers map[string]string
	*connection
}

func (h headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(h.alive)
	context.AfterFunc(request.Context(), cancel)
	request = request.Clone(ctx)
	for name, value := range h.headers {
		request.Header.Set(name, value)
	}
	response, err := config.HTTPClient.Transport.RoundTrip(request)
	switch {
	case err != nil:
	case response.StatusCode == http.StatusNotFound && request.Header.Get("Mcp-Session-Id") != "":
		// The session has expired. Some servers add an error, which the SDK would report in place of that.
		response.Body.Close()
		response.Body = http.NoBody
	case response.StatusCode < http.StatusMultipleChoices:
		h.accepted.Store(true)
	}
	return response, err
}
