package chat

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// responses is OpenAI's Responses API. OpenAI is asked to store nothing, so each request has the whole conversation.
type responses struct{}

func (responses) address(base *url.URL, _ string) *url.URL { return base.JoinPath("responses") }

func (responses) authorize(header http.Header, key string) { bearer(header, key) }

// openAIReasons reports whether the name is that of one of OpenAI's reasoning models: o1 and later, and GPT-5 and
// later.
func openAIReasons(model string) bool {
	return (model >= "o1" && model < "o:") || (model >= "gpt-5" && model < "gpt-:") // a colon sorts just after 9
}

func openAIEffort(effort string) string {
	if effort == "off" {
		return "none"
	}
	return effort
}

func (responses) head(p *sessionlog.Preamble, cacheKey string) (any, string, []any) {
	config := p.Config
	s := object{"model": config.Model, "stream": true, "store": false}
	optional(s, "prompt_cache_key", cacheKey)
	optional(s, "instructions", p.System)
	optional(s, "temperature", config.Temperature)
	optional(s, "max_output_tokens", config.MaxTokens)
	if config.ReasoningEffort != "" || openAIReasons(config.Model) {
		reasoning := object{"summary": "auto"}
		optional(reasoning, "effort", openAIEffort(config.ReasoningEffort))
		s["reasoning"] = reasoning
		s["include"] = []string{"reasoning.encrypted_content"}
	}
	var tools []object
	for _, t := range p.Tools {
		// A strict schema, which is the default here, would make every optional argument required.
		tools = append(tools, object{
			"type": "function", "name": t.Name, "description": t.Description, "parameters": t.Parameters,
			"strict": false,
		})
		s["tools"] = tools
	}
	return s, "input", nil
}

func (responses) user(role, text string, images []image) []any {
	return append([]any{object{"type": "message", "role": role, "content": text}}, responsesImages(images)...)
}

func (responses) results(results []result, images []image) (items []any) {
	for _, r := range results {
		items = append(items, object{"type": "function_call_output", "call_id": r.id, "output": r.text})
	}
	return append(items, responsesImages(images)...)
}

func responsesImages(images []image) []any {
	if images == nil {
		return nil
	}
	return []any{object{"type": "message", "role": "user", "content": imageParts(images,
		func(text string) any { return object{"type": "input_text", "text": text} },
		func(i image) any { return object{"type": "input_image", "image_url": i.dataURL(), "detail": "auto"} },
	)}}
}

func (responses) reply(_ sessionlog.ModelConfig, blocks []pastBlock) (items []any) {
	// OpenAI refuses an item with its id if the reasoning that came before it is missing. So once some reasoning cannot
	// be sent back, the later items go without their ids.
	identified := true
	for _, b := range blocks {
		if !identified {
			delete(b.replay, "id")
		}
		switch {
		case b.Type == sessionlog.ReasoningBlock && b.replay["encrypted_content"] != nil:
			items = append(items, b.withReplay(object{"type": "reasoning", "summary": []any{}}))
		case b.Type == sessionlog.ReasoningBlock:
			identified = false
		case b.Type == sessionlog.TextBlock:
			content := []object{{"type": "output_text", "text": b.Text, "annotations": []any{}}}
			items = append(items, b.withReplay(object{"type": "message", "role": "assistant", "content": content}))
		case b.Type == sessionlog.CallBlock:
			call := object{"type": "function_call", "call_id": b.ID, "name": b.Name, "arguments": b.Arguments}
			items = append(items, b.withReplay(call))
		}
	}
	return items
}

type responsesEvent struct {
	Type         string
	OutputIndex  int `json:"output_index"`
	SummaryIndex int `json:"summary_index"`
	Delta        json.RawMessage
	Item         responsesItem
	Response     struct {
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      *struct {
			Input  int           `json:"input_tokens"`
			Output int           `json:"output_tokens"`
			In     inputDetails  `json:"input_tokens_details"`
			Out    outputDetails `json:"output_tokens_details"`
		}
	}
}

type responsesItem struct {
	Type, Name                            string
	CallID                                string `json:"call_id"`
	ID, Status, Phase, Summary, Arguments json.RawMessage
	Encrypted                             json.RawMessage `json:"encrypted_content"`
}

type inputDetails struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

type outputDetails struct {
	Reasoning int `json:"reasoning_tokens"`
}

// openAIUsage takes figures in which the input includes what was cached.
func openAIUsage(input, output int, in inputDetails, out outputDetails) *sessionlog.Usage {
	return &sessionlog.Usage{
		Input: max(0, input-in.Cached-in.Written), CacheRead: in.Cached, CacheWrite: in.Written,
		Output: output, Reasoning: out.Reasoning,
	}
}

func (responses) decode(a *assembler, data []byte) error {
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	if u := e.Response.Usage; u != nil {
		a.usage = openAIUsage(u.Input, u.Output, u.In, u.Out)
	}
	switch strings.TrimPrefix(e.Type, "response.") {
	case "output_item.added":
		if e.Item.Type == "function_call" {
			a.addCall(a.start(sessionlog.CallBlock, e.OutputIndex), e.Item.CallID, e.Item.Name, nil)
		}
	case "output_text.delta", "refusal.delta":
		a.addText(sessionlog.TextBlock, e.OutputIndex, e.Delta)
	case "reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			a.addText(sessionlog.ReasoningBlock, e.OutputIndex, json.RawMessage(`"\n\n"`))
		}
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		a.addText(sessionlog.ReasoningBlock, e.OutputIndex, e.Delta)
	case "function_call_arguments.delta":
		a.addCall(a.part(sessionlog.CallBlock, e.OutputIndex), "", "", e.Delta)
	case "output_item.done":
		takeItem(a, e.OutputIndex, e.Item)
	case "completed":
		a.reason = "stop"
	case "incomplete":
		a.reason = cmp.Or(e.Response.Incomplete.Reason, "incomplete")
		if a.reason == "max_output_tokens" {
			a.reason = "length"
		}
	case "failed":
		return streamFailure(e.Response.Error)
	case "error":
		return streamFailure(data)
	}
	return nil
}

// takeItem keeps what a finished item has beside its text, which has been streamed.
func takeItem(a *assembler, index int, item responsesItem) {
	var p *part
	switch item.Type {
	case "reasoning":
		p = a.part(sessionlog.ReasoningBlock, index)
		if !present(item.Encrypted) {
			return
		}
		a.keep(p, "encrypted_content", item.Encrypted)
		a.keep(p, "summary", item.Summary)
	case "message":
		p = a.part(sessionlog.TextBlock, index)
		a.keep(p, "status", item.Status)
		a.keep(p, "phase", item.Phase)
	case "function_call":
		p = a.part(sessionlog.CallBlock, index)
		if p.text.Len() == 0 {
			a.addCall(p, item.CallID, item.Name, item.Arguments)
		}
		a.keep(p, "status", item.Status)
	default:
		return
	}
	a.keep(p, "id", item.ID)
}
