package scripted

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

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
