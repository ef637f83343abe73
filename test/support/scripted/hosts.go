package scripted

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// Host is whose rules the chat completions endpoint follows.
type Host string

// The hosts. Each has the rules of the format, and those in (*Request).checkHost.
const (
	DeepSeek   Host = ""
	OpenAI     Host = "openai"
	Google     Host = "google"
	OpenRouter Host = "openrouter"
	Groq       Host = "groq"
	Kimi       Host = "kimi"
	// Ollama takes no key, drops what is over the server's Window, and has llama.cpp's rules too.
	Ollama Host = "ollama"
)

func (r *Request) checkHost() error {
	switch reasons := strings.HasPrefix(r.Model, "gpt-5"); {
	case r.host != DeepSeek && r.Thinking != nil,
		r.host != OpenRouter && (r.CacheControl != nil || r.Reasoning != nil),
		r.host != OpenAI && r.MaxCompletionTokens != nil:
		return errors.New("the request has a setting of another host's")
	case r.host == OpenAI && reasons && r.MaxTokens != nil:
		return errors.New("unsupported parameter: 'max_tokens' is not supported with this model. " +
			"Use 'max_completion_tokens' instead")
	case r.host == Ollama && bytes.Contains(r.Body, []byte(`"items":true`)):
		return errors.New("JSON schema conversion failed: Unrecognized schema: true")
	}
	for i, m := range r.Messages {
		if m.Role != "assistant" {
			continue
		}
		if err := r.checkReply(m); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	return nil
}

func (r *Request) checkReply(m Message) error {
	switch {
	case m.Reasoning != nil && r.host != DeepSeek && r.host != Kimi:
		return errors.New("property 'reasoning_content' is unsupported")
	case m.ShortReasoning != nil && r.host != Groq && r.host != Ollama && r.host != OpenRouter:
		return errors.New("property 'reasoning' is unsupported")
	case m.Details != nil && r.host != OpenRouter:
		return errors.New("property 'reasoning_details' is unsupported")
	case m.Details != nil:
		text, _ := m.Details[0]["text"].(string)
		if !reflect.DeepEqual(m.Details, r.details(text)) {
			return stale("Invalid `signature` in `thinking` block")
		}
		r.Replayed++
	case m.Reasoning != nil && *m.Reasoning != "" || m.ShortReasoning != nil:
		r.Replayed++
	}
	for i, call := range m.ToolCalls {
		switch {
		case r.host == Ollama && !isObject(*call.Function.Arguments):
			return errors.New("invalid tool call arguments")
		case r.host == Google:
			if err := r.checkThoughtSignature(call.Extra.Google.Signature, i == 0); err != nil {
				return err
			}
		case call.Extra.Google.Signature != "":
			return errors.New("property 'extra_content' is unsupported")
		}
	}
	return nil
}

func isObject(text string) bool {
	var object map[string]any
	err := json.Unmarshal([]byte(text), &object)
	return err == nil && object != nil
}

// details are OpenRouter's reasoning_details, once their pieces are put together.
func (r *Request) details(reasoning string) []Args {
	return []Args{
		{"type": "reasoning.text", "index": 0.0, "text": reasoning, "signature": r.sign(reasoning)},
		{"type": "reasoning.encrypted", "index": 1.0, "data": r.sign("")},
	}
}

// reasoningDeltas are how the host streams reasoning.
func (r *Request) reasoningDeltas(reasoning string) (deltas []Args) {
	for _, piece := range pieces(reasoning) {
		switch r.host {
		case DeepSeek, Kimi:
			deltas = append(deltas, Args{"reasoning_content": piece, "content": nil})
		case Groq, Ollama:
			deltas = append(deltas, Args{"reasoning": piece})
		case OpenRouter:
			detail := Args{"type": "reasoning.text", "index": 0, "text": piece, "signature": nil}
			deltas = append(deltas, Args{"reasoning": piece, "reasoning_details": []Args{detail}})
		case OpenAI, Google:
		}
	}
	if r.host == OpenRouter && reasoning != "" {
		last := r.details(reasoning)
		delete(last[0], "text")
		deltas = append(deltas, Args{"reasoning_details": last})
	}
	return deltas
}

// OpenRouterCost is what OpenRouter says that each request cost, in dollars.
const OpenRouterCost = 0.0125

func (r *Request) chatUsage(output int) Args {
	prompt := r.Tokens()
	if r.host == DeepSeek {
		return Args{"prompt_tokens": prompt, "completion_tokens": output, "prompt_cache_hit_tokens": prompt / 2}
	}
	cached := Args{"cached_tokens": r.Cached}
	usage := Args{"prompt_tokens": prompt, "completion_tokens": OutputTokens, "prompt_tokens_details": cached}
	if r.host == OpenRouter {
		usage["cost"] = OpenRouterCost
		if strings.HasPrefix(r.Model, "anthropic/") && r.CacheControl == nil {
			cached["cached_tokens"] = 0
		}
	}
	if r.host == Ollama && r.window > 0 && prompt > r.window {
		usage["prompt_tokens"] = r.window * 3 / 4
		cached["cached_tokens"] = 0
	}
	return usage
}
