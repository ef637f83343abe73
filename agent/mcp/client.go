package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/agent/endpoint"
	"github.com/dshfs/dshfs/agent/shell"
)

// exitDelay is how long a server has to exit once its input is closed.
const exitDelay = 500 * time.Millisecond

// Client talks to one server. It connects at first use, and again after the server has died or hung.
type Client struct {
	Name string
	// Argv starts a server on stdio. Without it, URL is one that speaks streamable HTTP.
	Argv, Env []string
	Dir       string
	URL       string
	Headers   map[string]string

	Timeout, StartTimeout time.Duration

	mu   sync.Mutex // held for a whole call
	link *link
}

// link is one connection, and the process behind it.
type link struct {
	session *sdk.ClientSession
	// life ends when the server has gone. Ending it kills the process, or cuts off the requests.
	life   context.Context
	end    context.CancelFunc
	cmd    *exec.Cmd
	stderr shell.Tail
}

func (c *Client) use(ctx context.Context, limit time.Duration, do func(context.Context, *sdk.ClientSession) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.try(ctx, limit, do)
	if errors.Is(err, sdk.ErrSessionMissing) { // the server had ended the session, and so took nothing in
		err = c.try(ctx, limit, do)
	}
	return err
}

func (c *Client) try(ctx context.Context, limit time.Duration, do func(context.Context, *sdk.ClientSession) error) error {
	if c.link != nil && c.link.life.Err() != nil {
		c.drop()
	}
	var err error
	if c.link == nil {
		c.link = &link{}
		c.link.life, c.link.end = context.WithCancel(context.Background())
		err = c.link.within(ctx, c.StartTimeout, c.connect)
	}
	l := c.link
	if err == nil {
		// A call that was refused or cancelled is no reason to take away what the server remembers.
		if err = l.within(ctx, limit, func(ctx context.Context) error { return do(ctx, l.session) }); err == nil || l.answers() {
			return err
		}
	}
	if c.drop(); l.stderr.String() != "" {
		return fmt.Errorf("%w (it last printed: %s)", err, strings.TrimSpace(l.stderr.String()))
	}
	return err
}

func (l *link) answers() bool {
	err := l.within(l.life, 2*exitDelay, func(ctx context.Context) error { return l.session.Ping(ctx, nil) })
	// Later versions of the protocol have no ping, but saying so is an answer too. The SDK's own errors have higher codes.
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

func (c *Client) connect(ctx context.Context) (err error) {
	l := c.link
	var transport sdk.Transport = &sdk.StreamableClientTransport{
		Endpoint: c.URL, MaxRetries: -1, DisableStandaloneSSE: true,
		HTTPClient: &http.Client{Transport: courier{c.Headers, l.life}, CheckRedirect: endpoint.Client.CheckRedirect},
	}
	if c.Argv != nil {
		l.cmd = shell.Apart(l.life, c.Argv[0], c.Argv[1:]...)
		l.cmd.Dir, l.cmd.Env, l.cmd.Stderr = c.Dir, c.Env, &l.stderr
		transport = &sdk.CommandTransport{Command: l.cmd, TerminateDuration: exitDelay}
	}
	// No roots are offered: some servers would take them in place of the folders that the user allowed.
	client := sdk.NewClient(&sdk.Implementation{Name: "dsh", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	if l.session, err = client.Connect(ctx, transport, nil); err != nil {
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
	if c.link = nil; l.session != nil {
		defer time.AfterFunc(2*exitDelay, l.end).Stop()
		_ = l.session.Close() // its exit status changes nothing
	}
	if l.end(); l.cmd != nil && l.cmd.Process != nil {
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
	life    context.Context
}

func (c courier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(c.life)
	context.AfterFunc(request.Context(), cancel)
	request = request.Clone(ctx)
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	return endpoint.Client.Transport.RoundTrip(request)
}
