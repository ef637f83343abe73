package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// chatAPI is chat completions.
var chatAPI = api{
	key: bearer, parse: (*Request).parseChat, stream: streamChat,
	wrongKey: func(key string) Reply {
		return Error(http.StatusUnauthorized, "Authentication failed for Bearer "+key)
	},
	tooLong: func(_, window int) Reply {
		return Error(http.StatusBadRequest, fmt.Sprintf("This model's maximum context length is %d tokens", window))
	},
	invalid: func(message string) Reply { return Error(http.StatusBadRequest, message) },
}

func (r *Request) parseChat() error {
	if err := decodeStrictly(r.Body, r); err != nil {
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
		wellNamed := toolName.MatchString(f.Name) && slices.Index(r.ToolNames(), f.Name) == i
		if t.Type != "function" || !wellNamed || f.Parameters["type"] != "object" {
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
	thinks := r.Thinking != nil && r.Thinking.Type == "enabled"
	var awaited []string // the calls that have no result yet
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
		case m.Role == "assistant" && (m.ToolCalls != nil || r.Tools != nil) && m.Reasoning == nil && thinks:
			return fmt.Errorf("message %d lacks the reasoning_content that thinking mode needs beside tools", i)
		}
		for _, call := range m.ToolCalls {
			hasOwnID := call.ID != "" && !slices.Contains(awaited, call.ID)
			if !hasOwnID || call.Type != "function" || call.Function.Name == "" || call.Function.Arguments == nil {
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

func streamChat(r Reply, request *Request, send func(Args)) {
	output := 0
	sendDelta := func(delta Args, tokens int) {
		send(Args{"choices": []Args{{"index": 0, "delta": delta, "finish_reason": nil}}})
		output += tokens
	}
	sendDelta(Args{"role": "assistant", "content": nil, "reasoning_content": ""}, 0)
	for _, delta := range request.reasoningDeltas(r.Reasoning) {
		sendDelta(delta, deltaRunes/4)
	}
	for _, piece := range pieces(r.Text) {
		sendDelta(Args{"content": piece}, deltaRunes/4)
	}
	reason := "stop"
	for i, call := range r.Calls {
		reason = "tool_calls"
		start := Args{
			"index": i, "id": fmt.Sprintf("call_%d_%d", request.Number, i), "type": "function",
			"function": Args{"name": call.Name, "arguments": ""},
		}
		if request.host == Kimi {
			start["id"] = fmt.Sprintf("functions.%s:%d", call.Name, i)
		} else if request.host == Google && i == 0 {
			start["extra_content"] = Args{"google": Args{"thought_signature": request.sign("")}}
		}
		sendDelta(Args{"tool_calls": []Args{start}}, 0)
		for _, piece := range pieces(call.arguments()) {
			sendDelta(Args{"tool_calls": []Args{{"index": i, "function": Args{"arguments": piece}}}}, deltaRunes/4)
		}
	}
	if r.Cut || r.Hang {
		return
	}
	send(Args{
		"choices": []Args{{"index": 0, "delta": Args{}, "finish_reason": cmp.Or(r.Finish, reason)}},
		"usage":   request.chatUsage(output),
	})
}
