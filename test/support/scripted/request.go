package scripted

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// chatAPI is chat completions.
var chatAPI = api{
	key: bearer, parse: (*Request).parse, stream: streamChat,
	wrongKey: func(key string) Reply { return Error(http.StatusUnauthorized, "Authentication failed for Bearer "+key) },
	tooLong: func(_, window int) Reply {
		return Error(http.StatusBadRequest, fmt.Sprintf("This model's maximum context length is %d tokens", window))
	},
	invalid: func(message string) Reply { return Error(http.StatusBadRequest, message) },
}

// Request is a request as the server understood it. It shares no code with the client.
type Request struct {
	Number   int         `json:"-"` // from 0
	Body     []byte      `json:"-"`
	Header   http.Header `json:"-"`
	Arrived  time.Time   `json:"-"` // when the whole body had been read
	Cached   int         `json:"-"` // tokens of the request before, if this one extends it
	Replayed int         `json:"-"` // pieces of the model's reasoning that came back intact

	path, account string
	host          Host
	window        int
	encrypts      bool // the client asked for encrypted reasoning

	// The fields of chat completions. The other APIs fill in those that they have a counterpart to.
	Model         string
	Messages      []Message
	Stream        bool
	StreamOptions map[string]bool `json:"stream_options"`
	Thinking      *struct{ Type string }
	Effort        string `json:"reasoning_effort"`
	Temperature   *float64
	MaxTokens     *int `json:"max_tokens"`
	Stop          []string
	Tools         []Tool

	MaxCompletionTokens *int `json:"max_completion_tokens"`
	Reasoning           *struct{ Effort string }
	CacheControl        *cacheControl `json:"cache_control"`
}

// Tool is one on offer.
type Tool struct {
	Type     string
	Function struct {
		Name, Description string
		Parameters        map[string]any
	}
}

// Message is one message of a request.
type Message struct {
	Role       string
	Content    *string         `json:"-"` // its text
	Images     []string        `json:"-"` // their addresses
	Raw        json.RawMessage `json:"content"`
	Reasoning  *string         `json:"reasoning_content"`
	ToolCallID string          `json:"tool_call_id"`
	ToolCalls  []struct {
		ID, Type string
		Function struct {
			Name      string
			Arguments *string
		}
		Extra struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
	} `json:"tool_calls"`

	ShortReasoning *string `json:"reasoning"`
	Details        []Args  `json:"reasoning_details"`
}

// Results returns the tool results that follow the model's latest message.
func (r *Request) Results() []string { return r.latest("tool") }

// Told returns the user messages that follow the model's latest message, joined.
func (r *Request) Told() string { return strings.Join(r.latest("user"), "\n") }

func (r *Request) latest(role string) []string {
	var texts []string
	for _, m := range slices.Backward(r.Messages) {
		if m.Role == "assistant" {
			break
		} else if m.Role == role {
			texts = slices.Insert(texts, 0, *m.Content)
		}
	}
	return texts
}

// ToolNames lists the tools on offer.
func (r *Request) ToolNames() []string {
	var names []string
	for _, t := range r.Tools {
		names = append(names, t.Function.Name)
	}
	return names
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (r *Request) parse() error {
	if err := strictly(r.Body, r); err != nil {
		return err
	}
	switch {
	case r.Header.Get("Content-Type") != "application/json":
		return errors.New("the content type is not JSON")
	case r.Model == "" || !r.Stream:
		return errors.New("model and stream are required")
	case r.MaxTokens != nil && *r.MaxTokens < 1:
		return errors.New("max_tokens must be positive")
	case r.Tools != nil && len(r.Tools) == 0:
		return errors.New("tools is an empty array")
	case r.Thinking != nil && r.Thinking.Type != "enabled" && (r.Thinking.Type != "disabled" || r.Effort != ""):
		return errors.New("thinking must be enabled, or disabled with no reasoning_effort")
	}
	for i, t := range r.Tools {
		f := t.Function
		if t.Type != "function" || !toolName.MatchString(f.Name) || f.Parameters["type"] != "object" || slices.Index(r.ToolNames(), f.Name) != i {
			return fmt.Errorf("tool %d needs a valid, unique name and an object schema", i)
		}
	}
	for i := range r.Messages {
		if err := r.Messages[i].parseContent(); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	if err := r.checkMessages(); err != nil {
		return err
	}
	return r.checkHost()
}

// parseContent takes a string or, from the user, parts.
func (m *Message) parseContent() error {
	if m.Role != "user" || !bytes.HasPrefix(m.Raw, []byte("[")) {
		return json.Unmarshal(m.Raw, &m.Content)
	}
	var parts []struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
	}
	err := json.Unmarshal(m.Raw, &parts)
	m.Content = new("")
	for _, part := range parts {
		switch {
		case part.Type == "text":
			*m.Content += part.Text
		case part.Type == "image_url" && strings.HasPrefix(part.Image.URL, "data:image/"):
			m.Images = append(m.Images, part.Image.URL)
		default:
			return errors.New("a part must be text or an image")
		}
	}
	return err
}

func (r *Request) checkMessages() error {
	var awaited []string
	for i, m := range r.Messages {
		at := slices.Index(awaited, m.ToolCallID)
		switch {
		case !slices.Contains([]string{"system", "user", "assistant", "tool"}, m.Role) || m.Content == nil:
			return fmt.Errorf("message %d needs a known role and string content", i)
		case m.Role == "tool" && at < 0:
			return fmt.Errorf("message %d answers no open tool call", i)
		case m.Role == "tool":
			awaited = slices.Delete(awaited, at, at+1)
		case len(awaited) > 0:
			return fmt.Errorf("message %d comes before the result of call %s", i, awaited[0])
		case m.ToolCalls != nil && (len(m.ToolCalls) == 0 || m.Role != "assistant"):
			return fmt.Errorf("message %d has misplaced or empty tool_calls", i)
		case m.Role == "assistant" && (m.ToolCalls != nil || r.Tools != nil) && m.Reasoning == nil && r.Thinking != nil && r.Thinking.Type == "enabled":
			return fmt.Errorf("message %d lacks the reasoning_content that thinking mode needs beside tools", i)
		}
		for _, call := range m.ToolCalls {
			if call.ID == "" || slices.Contains(awaited, call.ID) || call.Type != "function" || call.Function.Name == "" || call.Function.Arguments == nil {
				return fmt.Errorf("message %d has a call with no name, arguments or id of its own", i)
			}
			awaited = append(awaited, call.ID)
		}
	}
	if len(awaited) > 0 {
		return fmt.Errorf("call %s has no result", awaited[0])
	}
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != "user" && r.Messages[n-1].Role != "tool" {
		return errors.New("the last message must be from the user or a tool")
	}
	return nil
}
