package sessionlog

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Message is one item of model history. A tool's result has the role "user".
type Message struct {
	ID      string  `json:"id"`
	Role    string  `json:"role"`
	Content []Block `json:"content"`
	Source  Source  `json:"source"`
}

// Source says where a message came from.
type Source struct {
	Kind         string `json:"kind"`
	Provider     string `json:"provider,omitempty"`
	Model        string `json:"model,omitempty"`
	CallID       string `json:"callId,omitempty"`
	Plugin       string `json:"plugin,omitempty"`
	CompactionID string `json:"compactionId,omitempty"`
}

// UnmarshalJSON passes over a field of another type: a kind that we do not know may use these names otherwise.
func (s *Source) UnmarshalJSON(raw []byte) error {
	type fields Source
	err := json.Unmarshal(raw, (*fields)(s))
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil
	}
	return err
}

// Kinds of Source. The set is open.
const (
	FromUser   = "user"
	FromModel  = "model"
	FromTool   = "tool"
	FromPlugin = "plugin"
)

// Block is a part of a message. Type decides which fields count.
type Block struct {
	Type string `json:"type"`
	// Replay is what the provider wants back with a block of its model's, such as a signature. Only that model is sent
	// it.
	Replay     json.RawMessage `json:"replay,omitempty"`
	Text       string          `json:"text,omitempty"`
	ID         string          `json:"id,omitempty"`
	Name       string          `json:"name,omitempty"`
	Arguments  string          `json:"arguments,omitempty"`
	ToolCallID string          `json:"toolCallId,omitempty"`
	Content    []Block         `json:"content,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
	Attachment json.RawMessage `json:"attachment,omitempty"`
}

// Types of Block.
const (
	TextBlock      = "text"
	ReasoningBlock = "reasoning"
	CallBlock      = "tool-call"
	ResultBlock    = "tool-result"
)

// MarshalJSON writes the fields that the block's type requires even when they are empty.
func (b Block) MarshalJSON() ([]byte, error) {
	type fields Block
	switch b.Type {
	case TextBlock, ReasoningBlock:
		return Marshal(struct {
			fields
			Text string `json:"text"`
		}{fields(b), b.Text})
	case CallBlock:
		return Marshal(struct {
			fields
			Arguments string `json:"arguments"`
		}{fields(b), b.Arguments})
	}
	return Marshal(fields(b))
}

// NewID returns a fresh identifier for a message, an approval or the like.
func NewID() string { return uuid.NewString() }

// Text is content that consists of one text block.
func Text(text string) []Block { return []Block{{Type: TextBlock, Text: text}} }

// HumanMessage is something that a person typed.
func HumanMessage(text string) Message {
	return Message{ID: NewID(), Role: "user", Content: Text(text), Source: Source{Kind: FromUser}}
}

// PluginMessage is something that the harness tells the model.
func PluginMessage(plugin, text string) Message {
	return Message{ID: NewID(), Role: "user", Content: Text(text), Source: Source{Kind: FromPlugin, Plugin: plugin}}
}

// ResultMessage answers a tool call.
func ResultMessage(callID, text string, isError bool) Message {
	return Message{
		ID: NewID(), Role: "user", Source: Source{Kind: FromTool, CallID: callID},
		Content: []Block{{Type: ResultBlock, ToolCallID: callID, Content: Text(text), IsError: isError}},
	}
}

// Text joins the message's text, or the text inside its tool result.
func (m *Message) Text() string {
	if len(m.Content) == 1 && m.Content[0].Type == ResultBlock {
		return Join(m.Content[0].Content, TextBlock)
	}
	return Join(m.Content, TextBlock)
}

// Calls returns the message's tool calls, in order.
func (m *Message) Calls() []Block {
	var calls []Block
	for _, b := range m.Content {
		if b.Type == CallBlock {
			calls = append(calls, b)
		}
	}
	return calls
}

// Join concatenates the text of the blocks of one type.
func Join(blocks []Block, blockType string) string {
	var parts []string
	for _, b := range blocks {
		if b.Type == blockType {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "")
}

// framingTokens is what a provider adds around each block and each message.
const framingTokens = 4

// EstimateText guesses a token count, at four characters a token.
func EstimateText(text string) int { return (utf8.RuneCountInString(text) + 3) / 4 }

// Estimate guesses the tokens of a message with this content.
func Estimate(content []Block) int {
	tokens := framingTokens
	for _, b := range content {
		tokens += framingTokens + EstimateText(b.Text) + EstimateText(b.Name) + EstimateText(b.Arguments)
		if b.Content != nil {
			tokens += Estimate(b.Content)
		}
	}
	return tokens
}

// Estimate guesses the tokens of the system prompt and tools.
func (p *Preamble) Estimate() int {
	if p == nil {
		return 0
	}
	tokens := EstimateText(p.System)
	for _, t := range p.Tools {
		tokens += EstimateText(t.Name + t.Description + string(t.Parameters))
	}
	return tokens
}
