// Package chat speaks the streaming chat completions API of DeepSeek, and of
// any server compatible with OpenAI's.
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
	"time"

	"github.com/dshfs/dshfs/agent/endpoint"
	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// Options configure a Client.
type Options struct {
	model.Info
	Dialect     string
	BaseURL     string
	Key         string // may be empty, for a local server
	IdleTimeout time.Duration
	Attachments sessionlog.Attachments
}

// Client is a model.Client.
type Client struct {
	Encoder
	options  Options
	endpoint *url.URL
}

// keepAliveRounds is for how many idle timeouts keep-alives alone can hold a request open.
const keepAliveRounds = 6

// New checks the options. It makes no connection.
func New(o Options) (*Client, error) {
	base, err := endpoint.Parse(o.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("the model's base URL %w", err)
	}
	return &Client{Encoder{Dialect: o.Dialect, Attachments: o.Attachments}, o, base.JoinPath("chat/completions")}, nil
}

// Info implements model.Client.
func (c *Client) Info() model.Info { return c.options.Info }

// Send implements model.Client.
func (c *Client) Send(ctx context.Context, body model.Body, onChunk func(sessionlog.Chunk)) (model.Reply, error) {
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	idle := time.AfterFunc(c.options.IdleTimeout, cancel)
	defer idle.Stop()

	reply := &assembler{emit: onChunk}
	err := c.exchange(attempt, body, reply, idle)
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
	response, err := c.post(ctx, body)
	if err != nil {
		return transportFailure(c.endpoint.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || isDocument(response.Header.Get("Content-Type")) {
		return responseFailure(response)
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

func (c *Client) post(ctx context.Context, body model.Body) (*http.Response, error) {
	open := func() (io.ReadCloser, error) {
		parts := net.Buffers(slices.Clone(body.Parts))
		return io.NopCloser(&parts), nil
	}
	content, _ := open()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), content)
	if err != nil {
		return nil, err
	}
	request.ContentLength, request.GetBody = int64(body.Receipt.Bytes), open
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("User-Agent", "dsh")
	if c.options.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Key)
	}
	return endpoint.Client.Do(request)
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
