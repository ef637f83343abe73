package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// messagesAPI is Anthropic's.
var messagesAPI = api{
	key:    func(header http.Header) string { return header.Get("X-Api-Key") },
	parse:  parseMessages,
	stream: streamMessages,
	wrongKey: func(string) Reply {
		return AnthropicError(http.StatusUnauthorized, "authentication_error", "invalid x-api-key")
	},
	tooLong: func(tokens, window int) Reply {
		return anthropicInvalid(fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window))
	},
	invalid: anthropicInvalid,
}

// AnthropicError is a failure in that API's shape.
func AnthropicError(status int, kind, message string) Reply {
	return Reply{Status: status, Raw: mustJSON(Args{"type": "error", "error": Args{"type": kind, "message": message}})}
}

func anthropicInvalid(message string) Reply {
	return AnthropicError(http.StatusBadRequest, "invalid_request_error", message)
}

type cacheControl struct{ Type string }

type messagesRequest struct {
	Model        string
	Stream       bool
	MaxTokens    int `json:"max_tokens"`
	Temperature  *float64
	CacheControl *cacheControl `json:"cache_control"`
	System       []anthropicBlock
	Thinking     struct {
		Type, Display string
		Budget        int `json:"budget_tokens"`
	}
	OutputConfig struct{ Effort string } `json:"output_config"`
	Tools        []struct {
		Name, Description string
		Schema            map[string]any `json:"input_schema"`
	}
	Messages []struct {
		Role    string
		Content []anthropicBlock
	}
}

type anthropicBlock struct {
	Type, Text, Thinking, Signature, Data, ID, Name, Content string
	Input                                                    map[string]any
	ToolUseID                                                string        `json:"tool_use_id"`
	IsError                                                  bool          `json:"is_error"`
	CacheControl                                             *cacheControl `json:"cache_control"`
	Source                                                   struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	}
}

var (
	anthropicID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	// Models before Claude 4.6 think only on a budget.
	thinksOnBudget = regexp.MustCompile(`^claude-\w+-4(-[15])?(-\d{8})?$`)
)

func parseMessages(r *Request) error {
	var body messagesRequest
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.Effort, r.MaxTokens = body.Model, body.OutputConfig.Effort, &body.MaxTokens
	r.CacheControl = body.CacheControl
	thinking := body.Thinking
	old := thinksOnBudget.MatchString(body.Model)
	last := len(body.Messages) - 1
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case body.Model == "" || !body.Stream || body.MaxTokens < 1 || body.MaxTokens > 128_000:
		return errors.New("model, stream and a max_tokens of at most 128000 are required")
	case thinking.Type == "adaptive" && old || thinking.Type == "enabled" && !old:
		return fmt.Errorf("thinking.type.%s is not supported for this model", thinking.Type)
	case thinking.Type == "enabled" && (thinking.Budget < 1024 || thinking.Budget >= body.MaxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024, and less than max_tokens")
	case len(body.Messages) == 0 || body.Messages[0].Role != "user" || body.Messages[last].Role != "user":
		return errors.New("the first and the last message must be the user's")
	}
	for _, t := range body.Tools {
		if err := r.addTool(t.Name, t.Schema); err != nil {
			return err
		}
	}
	for _, b := range body.System {
		r.add("system", b.Text)
	}
	var calls callChecker
	for i, m := range body.Messages {
		if len(m.Content) == 0 || m.Role != "user" && m.Role != "assistant" {
			return fmt.Errorf("messages.%d: needs content, and the role user or assistant", i)
		}
		if m.Role == "assistant" {
			r.add("assistant", "")
		}
		owed := len(calls.awaited) > 0
		for j, b := range m.Content {
			if err := r.takeAnthropicBlock(m.Role, b, &calls); err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
		}
		if owed && len(calls.awaited) > 0 {
			return fmt.Errorf("messages.%d: tool_use ids were found without tool_result blocks immediately after", i)
		}
	}
	return nil
}

// callChecker checks that each call has an id of its own, and one result.
type callChecker struct{ used, awaited []string }

func (c *callChecker) call(id string) error {
	if slices.Contains(c.used, id) {
		return fmt.Errorf("the call id %q is not unique", id)
	}
	c.used = append(c.used, id)
	c.awaited = append(c.awaited, id)
	return nil
}

func (c *callChecker) answer(id string) error {
	at := slices.Index(c.awaited, id)
	if at < 0 {
		return fmt.Errorf("the result %q answers no call", id)
	}
	c.awaited = slices.Delete(c.awaited, at, at+1)
	return nil
}

func (r *Request) takeAnthropicBlock(role string, b anthropicBlock, calls *callChecker) error {
	if role == "user" && b.Type != "tool_result" && len(calls.awaited) > 0 {
		return errors.New("tool_result blocks must come first")
	}
	if b.Type == "text" && strings.TrimSpace(b.Text) == "" {
		return errors.New("text content blocks must contain non-whitespace text")
	}
	switch role + " " + b.Type {
	case "user text":
		r.add("user", b.Text)
	case "user image":
		r.add("user", "").Images = []string{"data:" + b.Source.MediaType + ";" + b.Source.Type + "," + b.Source.Data}
	case "user tool_result":
		r.add("tool", b.Content)
		return calls.answer(b.ToolUseID)
	case "assistant text":
		*r.Messages[len(r.Messages)-1].Content += b.Text
	case "assistant thinking":
		if b.Signature != r.sign(b.Thinking) {
			return stale("Invalid `signature` in `thinking` block")
		}
		r.Replayed++
	case "assistant redacted_thinking":
		if b.Data != r.sign("") {
			return stale("Invalid `data` in `redacted_thinking` block")
		}
	case "assistant tool_use":
		if !anthropicID.MatchString(b.ID) || b.Name == "" || b.Input == nil {
			return errors.New("tool_use needs an id of letters, digits, _ and -, a name, and an object as input")
		}
		return calls.call(b.ID)
	default:
		return fmt.Errorf("a message of the %s cannot hold %s", role, b.Type)
	}
	return nil
}

func streamMessages(r Reply, request *Request, send func(Args)) {
	const uncached = 3
	usage := Args{"input_tokens": request.Tokens(), "output_tokens": 1}
	if request.CacheControl != nil {
		usage["input_tokens"] = uncached
		usage["cache_read_input_tokens"] = request.Cached
		usage["cache_creation_input_tokens"] = request.Tokens() - request.Cached - uncached
	}
	send(Args{"type": "message_start", "message": Args{
		"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model,
		"content": []Args{}, "usage": usage,
	}})
	send(Args{"type": "ping"})
	index := 0
	block := func(start Args, deltaType, field, text string, last ...Args) {
		send(Args{"type": "content_block_start", "index": index, "content_block": start})
		for _, piece := range pieces(text) {
			send(Args{"type": "content_block_delta", "index": index, "delta": Args{"type": deltaType, field: piece}})
		}
		for _, delta := range last {
			send(Args{"type": "content_block_delta", "index": index, "delta": delta})
		}
		send(Args{"type": "content_block_stop", "index": index})
		index++
	}
	if r.Reasoning != "" {
		block(Args{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", r.Reasoning,
			Args{"type": "signature_delta", "signature": request.sign(r.Reasoning)})
		block(Args{"type": "redacted_thinking", "data": request.sign("")}, "", "", "")
	}
	if r.Text != "" {
		block(Args{"type": "text", "text": ""}, "text_delta", "text", r.Text)
	}
	reason := "end_turn"
	for i, call := range r.Calls {
		reason = "tool_use"
		id := fmt.Sprintf("toolu_%d_%d", request.Number, i)
		block(Args{"type": "tool_use", "id": id, "name": call.Name, "input": Args{}},
			"input_json_delta", "partial_json", call.arguments())
	}
	if r.Cut || r.Hang {
		return
	}
	delta := Args{"stop_reason": cmp.Or(r.Finish, reason)}
	send(Args{"type": "message_delta", "delta": delta, "usage": Args{"output_tokens": OutputTokens}})
	send(Args{"type": "message_stop"})
}
