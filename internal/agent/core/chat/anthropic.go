package chat

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// messages is Anthropic's Messages API.
type messages struct{}

const (
	// defaultMaxTokens is for a model of which nothing is known. This API requires a limit.
	defaultMaxTokens  = 32_000
	minThinkingTokens = 1024
)

var ephemeral = object{"type": "ephemeral"}

func (messages) address(base *url.URL, _ string) *url.URL {
	return versioned(base, "v1").JoinPath("messages")
}

// versioned adds the API's version to a base URL that lacks it.
func versioned(base *url.URL, version string) *url.URL {
	if strings.HasSuffix(strings.TrimSuffix(base.Path, "/"), "/"+version) {
		return base
	}
	return base.JoinPath(version)
}

func (messages) authorize(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

func (messages) head(p *sessionlog.Preamble, _ string) (any, string, []any) {
	config := p.Config
	maxTokens := cmp.Or(config.MaxTokens, defaultMaxTokens)
	// The cache_control at the top level caches each request whole. The one on the system prompt lets new sessions and
	// summaries use the cache too.
	s := object{"model": config.Model, "stream": true, "max_tokens": maxTokens, "cache_control": ephemeral}
	if p.System != "" {
		s["system"] = []object{{"type": "text", "text": p.System, "cache_control": ephemeral}}
	}
	optional(s, "temperature", config.Temperature)
	switch budget := min(config.ThinkingTokens, maxTokens/2); {
	case config.ReasoningEffort == "off":
		s["thinking"] = object{"type": "disabled"}
	case budget >= minThinkingTokens:
		s["thinking"] = object{"type": "enabled", "budget_tokens": budget}
	case config.ReasoningEffort != "" && config.ThinkingTokens == 0:
		s["thinking"] = object{"type": "adaptive", "display": "summarized"}
		s["output_config"] = object{"effort": config.ReasoningEffort}
	}
	var tools []object
	for _, t := range p.Tools {
		tools = append(tools, object{"name": t.Name, "description": t.Description, "input_schema": t.Parameters})
		s["tools"] = tools
	}
	return s, "messages", nil
}

func anthropicText(text string) any { return object{"type": "text", "text": text} }

// anthropicMessage leaves out a message with no content, which would be refused.
func anthropicMessage(role string, content []any, images []image) []any {
	content = append(content, imageParts(images, anthropicText, func(i image) any {
		return object{"type": "image", "source": object{"type": "base64", "media_type": i.mediaType, "data": i.base64}}
	})...)
	if content == nil {
		return nil
	}
	return []any{object{"role": role, "content": content}}
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func (messages) user(_, text string, images []image) []any {
	if blank(text) {
		return anthropicMessage("user", nil, images)
	}
	return anthropicMessage("user", []any{anthropicText(text)}, images)
}

func (messages) results(results []result, images []image) []any {
	var content []any
	for _, r := range results {
		block := object{"type": "tool_result", "tool_use_id": r.id, "content": r.text}
		optional(block, "is_error", r.failed)
		content = append(content, block)
	}
	return anthropicMessage("user", content, images)
}

func (messages) reply(_ sessionlog.ModelConfig, blocks []pastBlock) []any {
	var content []any
	for _, b := range blocks {
		switch {
		case b.Type == sessionlog.ReasoningBlock && b.replay["signature"] != nil:
			content = append(content, b.withReplay(object{"type": "thinking", "thinking": b.Text}))
		case b.Type == sessionlog.ReasoningBlock && b.replay["data"] != nil:
			content = append(content, b.withReplay(object{"type": "redacted_thinking"}))
		case b.Type == sessionlog.TextBlock && !blank(b.Text):
			content = append(content, anthropicText(b.Text))
		case b.Type == sessionlog.CallBlock:
			input := json.RawMessage(b.Arguments)
			content = append(content, object{"type": "tool_use", "id": b.ID, "name": b.Name, "input": input})
		}
	}
	return anthropicMessage("assistant", content, nil)
}

type messagesEvent struct {
	Type    string
	Index   int
	Message struct{ Usage *messagesUsage }
	Usage   *messagesUsage
	Block   messagesPiece `json:"content_block"`
	Delta   messagesPiece
}

// messagesPiece is the start of a block, or an addition to a block or to the message.
type messagesPiece struct {
	Type, ID, Name                  string
	Text, Thinking, Signature, Data json.RawMessage
	Arguments                       json.RawMessage `json:"partial_json"`
	StopReason                      string          `json:"stop_reason"`
}

type messagesUsage struct {
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
	Read    int `json:"cache_read_input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
}

var anthropicReasons = map[string]string{
	"end_turn": "stop", "stop_sequence": "stop", "tool_use": "stop", "max_tokens": "length",
}

func (messages) decode(a *assembler, data []byte) error {
	var e messagesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	// The figures are running totals, and a later event may leave some out.
	if u := cmp.Or(e.Usage, e.Message.Usage); u != nil {
		old := cmp.Or(a.usage, &sessionlog.Usage{})
		a.usage = &sessionlog.Usage{
			Input: cmp.Or(u.Input, old.Input), Output: cmp.Or(u.Output, old.Output),
			CacheRead: cmp.Or(u.Read, old.CacheRead), CacheWrite: cmp.Or(u.Written, old.CacheWrite),
		}
	}
	switch e.Type {
	case "content_block_start":
		takePiece(a, e.Index, e.Block)
	case "content_block_delta":
		takePiece(a, e.Index, e.Delta)
	case "content_block_stop":
		// A call with no arguments has no text at all.
		if n := len(a.parts); n > 0 && a.parts[n-1].kind == sessionlog.CallBlock && a.parts[n-1].text.Len() == 0 {
			a.addCall(a.parts[n-1], "", "", json.RawMessage("{}"))
		}
	case "message_delta":
		a.reason = cmp.Or(anthropicReasons[e.Delta.StopReason], e.Delta.StopReason, a.reason)
	case "error":
		return streamFailure(data)
	}
	return nil
}

func takePiece(a *assembler, index int, piece messagesPiece) {
	switch piece.Type {
	case "text", "text_delta":
		a.addText(sessionlog.TextBlock, index, piece.Text)
	case "thinking", "thinking_delta", "signature_delta", "redacted_thinking":
		p := a.part(sessionlog.ReasoningBlock, index)
		a.addText(sessionlog.ReasoningBlock, index, piece.Thinking)
		a.keep(p, "signature", piece.Signature)
		a.keep(p, "data", piece.Data)
	case "tool_use", "input_json_delta":
		a.addCall(a.part(sessionlog.CallBlock, index), piece.ID, piece.Name, piece.Arguments)
	}
}
