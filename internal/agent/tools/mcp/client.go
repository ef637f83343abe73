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
	link *link
}

// link is one connection, and the process behind it.
type link struct {
	session *sdk.ClientSession
	// life ends when the server has gone. Ending it kills the process, or cuts off the requests.
	life    context.Context
	end     context.CancelFunc
	cmd     *exec.Cmd
	stderr  *shell.Tail
	listing Listing
	// accepted is set once the HTTP server has taken in a message of the work under way.
	accepted atomic.Bool
}

func (c *Client) use(ctx context.Context, limit time.Duration, do func(context.Context, *link) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	accepted := false
	err := c.try(ctx, limit, func(ctx context.Context, l *link) error {
		l.accepted.Store(false)
		defer func() { accepted = l.accepted.Load() }()
		return do(ctx, l)
	})
	// A session can also expire while an answer is being resumed. That call has run, and must not run again.
	if !accepted && errors.Is(err, sdk.ErrSessionMissing) {
		if c.link != nil {
			c.drop()
		}
		err = c.try(ctx, limit, do)
	}
	return err
}

func (c *Client) try(ctx context.Context, limit time.Duration, do func(context.Context, *link) error) error {
	if c.link != nil && c.link.life.Err() != nil {
		c.drop()
	}
	var err error
	if c.link == nil {
		c.link = &link{stderr: new(shell.Tail)}
		c.link.life, c.link.end = context.WithCancel(context.Background())
		err = c.link.within(ctx, c.StartTimeout, c.connect)
	}
	l := c.link
	if err == nil {
		// A call that was refused or cancelled is no reason to take away what the server remembers.
		if err = l.within(ctx, limit, func(ctx context.Context) error { return do(ctx, l) }); err == nil || l.answers() {
			return err
		}
	}
	c.drop()
	if l.stderr.String() != "" {
		return fmt.Errorf("%w (it last printed: %s)", err, strings.TrimSpace(l.stderr.String()))
	}
	return err
}

func (l *link) answers() bool {
	err := l.within(l.life, 2*exitDelay, func(ctx context.Context) error {
		if l.session.InitializeResult().ProtocolVersion <= lastWithHandshake {
			return l.session.Ping(ctx, nil)
		}
		_, err := l.session.Discover(ctx, nil) // later versions have no ping
		return err
	})
	// A refusal is an answer too. The SDK's own errors have higher codes.
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return err == nil || ok && refusal.Code <= jsonrpc.CodeInvalidRequest
}

// within ends the link if do outstays its time, since a server that does not read would hold up a write for ever.
func (l *link) within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(exitDelay):
			l.end()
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
	l := c.link
	err := l.open(ctx, &sdk.StreamableClientTransport{
		Endpoint: c.URL, DisableStandaloneSSE: true,
		HTTPClient: &http.Client{Transport: courier{c.Headers, l}, CheckRedirect: config.HTTPClient.CheckRedirect},
	}, "")
	if err == nil {
		_, err = l.tools(ctx) // the SDK learns from this which arguments go in Mcp-Param headers
	}
	return err
}

func (c *Client) startServer(ctx context.Context) error {
	l := c.link
	process := func() sdk.Transport {
		l.cmd = shell.Apart(l.life, c.Argv[0], c.Argv[1:]...)
		l.cmd.Dir, l.cmd.Env, l.cmd.Stderr = c.Dir, c.Env, l.stderr
		return &sdk.CommandTransport{Command: l.cmd, TerminateDuration: exitDelay}
	}
	unanswered := false
	// When the probe fails, the SDK falls back to initialize.
	err := l.open(ctx, process(), "", func(send sdk.MethodHandler) sdk.MethodHandler {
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
	if err == nil || ctx.Err() != nil || l.cmd.Process == nil || refused && !unanswered {
		return err
	}
	_ = l.cmd.Cancel() // whatever it left in its group
	l.stderr = new(shell.Tail)
	if refused {
		return l.open(ctx, process(), "") // it may be a newer server that is slow to start
	}
	return l.open(ctx, process(), lastWithHandshake) // some older ones exit unless initialize comes first
}

// open probes for the latest version, unless it is given one.
func (l *link) open(ctx context.Context, transport sdk.Transport, version string, middleware ...sdk.Middleware) (err error) {
	// No roots are offered: some servers would take them in place of the folders that the user allowed.
	client := sdk.NewClient(&sdk.Implementation{Name: "dsh", Version: "1"}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{}, MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // see finish
	})
	client.AddSendingMiddleware(middleware...)
	if l.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		return err
	}
	go func() {
		_ = l.session.Wait() // the next call starts another, whatever ended this one
		l.end()
	}()
	return nil
}

func (c *Client) drop() {
	l := c.link
	c.link = nil
	if l.session != nil {
		defer time.AfterFunc(2*exitDelay, l.end).Stop()
		_ = l.session.Close() // its exit status changes nothing
	}
	l.end()
	if l.cmd != nil && l.cmd.Process != nil {
		_ = l.cmd.Cancel() // whatever it left in its group
	}
}

// Close ends the connection, and the server if this client started it.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil {
		c.drop()
	}
}

// courier adds the user's headers, and lets no request outlive its link.
type courier struct {
	headers map[string]string
	*link
}

func (c courier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(c.life)
	context.AfterFunc(request.Context(), cancel)
	request = request.Clone(ctx)
	for name, value := range c.headers {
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
		c.accepted.Store(true)
	}
	return response, err
}
