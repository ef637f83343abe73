// Package chat speaks the streaming APIs of model providers: chat completions, OpenAI's Responses,
// Anthropic's Messages and Gemini's. They share the encoder, the assembler and the client, and each has
// a file for what differs. Start with [Client.Send] and the api interface.
//
// It encodes the protocols itself. A request must rebuild from the log byte for byte, which an SDK does not promise
// across versions, and the three makers' SDKs together would add about 18 MiB and 9 ms to each start.
package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// Options configure a Client.
type Options struct {
	model.Info
	Dialect     string
	BaseURL     string
	Key         Key // nil for a server that takes none
	IdleTimeout time.Duration
	Attachments sessionlog.Attachments
	Price       func(sessionlog.Usage) sessionlog.Usage // fills in the cost; may be nil
	Ollama      bool                                    // see checkOllama
	Warn        func(string)                            // may be nil
}

// Key is an API key that can be corrected while dsh runs.
type Key interface {
	// Get returns the key for the next request.
	Get() string
	// Refused notes that the server would not take this key, and tells the user where to correct it.
	Refused(key string) (advice string)
}

// FixedKey is a Key that cannot be corrected.
type FixedKey string

// Get implements Key.
func (k FixedKey) Get() string { return string(k) }

// Refused implements Key.
func (FixedKey) Refused(string) string { return "" }

// Client is a model.Client.
type Client struct {
	Encoder
	options  Options
	endpoint *url.URL
	window   atomic.Int64 // as the server has reported it, or 0
}

// keepAliveRounds is for how many idle timeouts keep-alives alone can hold a request open.
const keepAliveRounds = 6

// New checks the options. It makes no connection.
func New(o Options) (*Client, error) {
	base, err := config.ParseEndpoint(o.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("the model's base URL %w", err)
	}
	if o.Key == nil {
		o.Key = FixedKey("")
	}
	return &Client{
		Encoder: Encoder{Dialect: o.Dialect, Attachments: o.Attachments}, options: o,
		endpoint: apiOf(o.Dialect).address(base, o.Config.Model),
	}, nil
}

// Info implements model.Client.
func (c *Client) Info() model.Info {
	info := c.options.Info
	info.ContextWindow = cmp.Or(int(c.window.Load()), info.ContextWindow)
	return info
}

// Send implements model.Client.
func (c *Client) Send(ctx context.Context, body model.Body, onChunk func(sessionlog.Chunk)) (model.Reply, error) {
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	idle := time.AfterFunc(c.options.IdleTimeout, cancel)
	defer idle.Stop()

	reply := &assembler{api: apiOf(c.Dialect), emit: onChunk, price: c.options.Price}
	err := c.exchange(attempt, body, reply, idle)
	if err == nil && c.options.Ollama {
		err = c.checkOllama(ctx, body, reply.usage)
	}
	if err == nil {
		return reply.finish()
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if attempt.Err() != nil {
		err = sessionlog.Fail(model.Timeout, "%s sent no reply for %s or more", c.endpoint.Host, c.options.IdleTimeout)
	}
	return reply.withoutCalls(), err
}

func (c *Client) exchange(ctx context.Context, body model.Body, reply *assembler, idle *time.Timer) error {
	key := c.options.Key.Get()
	response, err := c.post(ctx, body, key)
	if err != nil {
		return transportFailure(c.endpoint.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || isDocument(response.Header.Get("Content-Type")) {
		return c.learnFrom(responseFailure(response), key)
	}

	progress := time.Now()
	err = readEvents(response.Body, func() {
		if time.Since(progress) < keepAliveRounds*c.options.IdleTimeout {
			idle.Reset(c.options.IdleTimeout)
		}
	}, func(data []byte) error {
		progress = time.Now()
		idle.Reset(c.options.IdleTimeout)
		return reply.take(data)
	})
	if err == nil {
		// Reading to the end lets the connection be used again, but is not worth a long wait.
		idle.Reset(50 * time.Millisecond)
		_, _ = io.Copy(io.Discard, response.Body)
	} else if _, ours := errors.AsType[*sessionlog.Failure](err); !ours {
		return transportFailure(c.endpoint.Host, err)
	}
	return err // with none, finish decides whether the reply is whole
}

// learnFrom makes the next request differ, if the refusal is of the key or of replayed reasoning.
func (c *Client) learnFrom(failure *sessionlog.Failure, key string) error {
	switch {
	case failure.Code == model.Auth:
		failure.Message = strings.TrimSpace(failure.Message + " " + c.options.Key.Refused(key))
	case refusesReplay(failure) && c.replayed > 0:
		failure.Code = model.StaleReplay
		c.dropReplay()
	}
	return failure
}

func (c *Client) post(ctx context.Context, body model.Body, key string) (*http.Response, error) {
	open := func() (io.ReadCloser, error) {
		parts := net.Buffers(slices.Clone(body.Parts))
		return io.NopCloser(&parts), nil
	}
	content, _ := open()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), content)
	if err != nil {
		return nil, err
	}
	request.ContentLength = int64(body.Receipt.Bytes)
	request.GetBody = open
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("User-Agent", "dsh")
	apiOf(c.Dialect).authorize(request.Header, key)
	return config.HTTPClient.Do(request)
}

func isDocument(contentType string) bool {
	return strings.HasPrefix(contentType, "application/json") || strings.HasPrefix(contentType, "text/html")
}

func transportFailure(host string, err error) error {
	err = cmp.Or(errors.Unwrap(err), err) // a url.Error repeats the whole address
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return sessionlog.Fail(model.Unreachable, "cannot reach %s: %v", host, op.Err)
	}
	return sessionlog.Fail(model.Transport, "%s: %v", host, err)
}
