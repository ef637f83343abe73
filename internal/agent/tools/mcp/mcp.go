// Package mcp gives the model the tools of a Model Context Protocol server.
//
// Start with mcp.go, which turns a listing into tools. client.go keeps the connection.
package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

const maxTools = 1000

// Listing is a server's tools.
type Listing []*sdk.Tool

// List asks the server for its tools.
func (c *Client) List(ctx context.Context) (listing Listing, _ error) {
	err := c.use(ctx, c.StartTimeout, func(ctx context.Context, conn *connection) (err error) {
		listing, err = conn.tools(ctx)
		return err
	})
	return listing, err
}

// tools asks once for each connection.
func (conn *connection) tools(ctx context.Context) (listing Listing, _ error) {
	if conn.listing != nil {
		return conn.listing, nil
	} else if offered := conn.session.InitializeResult().Capabilities; offered == nil || offered.Tools == nil {
		return nil, errors.New("it offers no tools")
	}
	for t, err := range conn.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		listing = append(listing, t)
		if len(listing) > maxTools {
			return nil, fmt.Errorf("it has over %d tools", maxTools)
		}
	}
	conn.listing = listing
	return listing, nil
}

// Tools returns the listed tools. The error names those that had to be left out.
func (c *Client) Tools(listing Listing) (tools []*tool.Tool, problems error) {
	for _, listed := range listing {
		schema, _ := listed.InputSchema.(map[string]any)
		harmless := c.TrustReadOnly && listed.Annotations != nil && listed.Annotations.ReadOnlyHint
		t, err := tool.Described(tool.Tool{
			Name: toolName(c.Name, listed.Name), Description: listed.Description,
			ReadOnly: harmless, Unconfined: !harmless, Foreign: true,
		}, schema, func(ctx context.Context, call *tool.Call, args map[string]any) (tool.Result, error) {
			return c.call(ctx, listed.Name, asWritten(args, call.Arguments))
		})
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("its tool %s is left out: %w", listed.Name, err))
			continue
		}
		tools = append(tools, t)
	}
	return tools, problems
}

// asWritten gives each argument in the caller's own spelling, since a long id does not survive being a float64.
func asWritten(args map[string]any, written string) map[string]json.RawMessage {
	exact := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(written), &exact) // they have been checked, and may be empty
	kept := make(map[string]json.RawMessage, len(args))
	for name := range args {
		kept[name] = exact[name]
	}
	return kept
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// toolName ends with a hash whenever the name had to change, so that two tools stay two.
func toolName(server, name string) string {
	full := "mcp__" + server + "__" + name
	clean := notInName.ReplaceAllString(full, "_")
	if clean == full && len(full) <= 64 {
		return full
	}
	return fmt.Sprintf("%.51s_%.6x", clean, sha256.Sum256([]byte(server+"\x00"+name)))
}

func (c *Client) call(ctx context.Context, name string, args map[string]json.RawMessage) (tool.Result, error) {
	var result *sdk.CallToolResult
	err := c.use(ctx, c.Timeout, func(ctx context.Context, conn *connection) (err error) {
		result, err = conn.callUntilDone(ctx, name, args)
		return err
	})
	if err != nil {
		failure := sessionlog.Fail("MCP_FAILED", "the server %s: %v. The call may have taken effect", c.Name, err)
		return tool.Result{}, cmp.Or[error](ctx.Err(), failure)
	}
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, textOf(content))
	}
	data := result.StructuredContent
	if data != nil && !slices.ContainsFunc(parts, func(text string) bool { return repeats(text, data) }) {
		if encoded, _ := sessionlog.Marshal(data); string(encoded) != "null" { // it came from JSON
			parts = append(parts, string(encoded))
		}
	}
	text := strings.Join(parts, "\n")
	if result.IsError {
		return tool.Result{}, sessionlog.Fail("MCP_TOOL_ERROR", "%s", text)
	}
	return tool.Result{Text: text}, nil
}

// callUntilDone calls a tool again for as long as the server answers that it is unfinished.
// The SDK can do that too, but would try only ten times, with no pause.
func (conn *connection) callUntilDone(
	ctx context.Context, name string, args map[string]json.RawMessage,
) (*sdk.CallToolResult, error) {
	state := ""
	for pause := time.Duration(0); ; pause = min(2*pause+50*time.Millisecond, time.Second) {
		params := &sdk.CallToolParams{Name: name, Arguments: args, RequestState: state}
		result, err := conn.session.CallTool(ctx, params)
		if err != nil || !result.NeedsInput() {
			return result, err
		} else if len(result.InputRequests) > 0 {
			return nil, errors.New("it asks for input, which dsh has not offered")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
			state = result.RequestState
		}
	}
}

// repeats reports whether text says all that data does. Servers wrap a plain value in an object with one field.
func repeats(text string, data any) bool {
	var parsed any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // as in data
	err := decoder.Decode(&parsed)
	isJSON := err == nil && json.Valid([]byte(text)) // the decoder alone would take "7 found" for 7
	if data == text || isJSON && reflect.DeepEqual(parsed, data) {
		return true
	}
	if fields, _ := data.(map[string]any); len(fields) == 1 {
		for _, only := range fields {
			return repeats(text, only)
		}
	}
	return false
}

func textOf(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ResourceLink:
		return c.URI
	case *sdk.EmbeddedResource:
		if c.Resource != nil && c.Resource.Text != "" {
			return c.Resource.Text
		}
	}
	return "[content that is not text is left out]"
}
