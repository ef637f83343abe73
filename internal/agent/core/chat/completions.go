package chat

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// completions is OpenAI's chat completions API, in one of the dialects that servers speak.
type completions struct{ dialect string }

func (completions) address(base *url.URL, _ string) *url.URL {
	return base.JoinPath("chat/completions")
}

func (completions) authorize(header http.Header, key string) { bearer(header, key) }

// shortField marks, in a block's replay, reasoning that came as "reasoning" and not as "reasoning_content".
const shortField = "asReasoning"

type chatSettings struct {
	Model               string     `json:"model"`
	Stream              bool       `json:"stream"`
	StreamOptions       object     `json:"stream_options"`
	Thinking            object     `json:"thinking,omitempty"`
	Effort              string     `json:"reasoning_effort,omitempty"`
	Reasoning           object     `json:"reasoning,omitempty"`
	CacheControl        object     `json:"cache_control,omitempty"`
	Temperature         *float64   `json:"temperature,omitempty"`
	MaxTokens           int        `json:"max_tokens,omitempty"`
	MaxCompletionTokens int        `json:"max_completion_tokens,omitempty"`
	Stop                []string   `json:"stop,omitempty"`
	Tools               []chatTool `json:"tools,omitempty"`
}

type chatTool struct {
	Type     string              `json:"type"`
	Function sessionlog.ToolSpec `json:"function"`
}

type chatMessage struct {
	Role             string          `json:"role"`
	ToolCallID       string          `json:"tool_call_id,omitempty"`
	Content          any             `json:"content"` // a string, or parts
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	Details          json.RawMessage `json:"reasoning_details,omitempty"`
	ToolCalls        []chatCall      `json:"tool_calls,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"` // Gemini's signature
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image object `json:"image_url,omitempty"`
}

func (c completions) head(p *sessionlog.Preamble, _ string) (any, string, []any) {
	config := p.Config
	s := chatSettings{
		Model: config.Model, Stream: true, StreamOptions: object{"include_usage": true},
		Temperature: config.Temperature, MaxTokens: config.MaxTokens, Stop: config.Stop,
	}
	switch effort := config.ReasoningEffort; {
	case c.dialect == DeepSeek && effort == "off":
		s.Thinking = object{"type": "disabled"}
	case c.dialect == DeepSeek:
		s.Thinking = object{"type": "enabled"}
		s.Effort = effort
	case c.dialect == OpenRouter && effort != "":
		s.Reasoning = object{"effort": openAIEffort(effort)}
	case effort != "off":
		s.Effort = effort
	}
	if c.dialect == OpenRouter && strings.Contains(config.Model, "anthropic/") {
		s.CacheControl = ephemeral
	}
	// OpenAI's reasoning models refuse max_tokens. Other models keep it, since Ollama knows no other name.
	if c.dialect == OpenAI && openAIReasons(config.Model) {
		s.MaxTokens = 0
		s.MaxCompletionTokens = config.MaxTokens
	}
	for _, spec := range p.Tools {
		s.Tools = append(s.Tools, chatTool{"function", spec})
	}
	if p.System == "" {
		return s, "messages", nil
	}
	return s, "messages", c.user("system", p.System, nil)
}

func (completions) user(role, text string, images []image) []any {
	return append([]any{chatMessage{Role: role, Content: text}}, chatImages(images)...)
}

func (completions) results(results []result, images []image) (items []any) {
	for _, r := range results {
		items = append(items, chatMessage{Role: "tool", ToolCallID: r.id, Content: r.text})
	}
	return append(items, chatImages(images)...)
}

// chatImages is a user message, since no other kind can hold images.
func chatImages(images []image) []any {
	if images == nil {
		return nil
	}
	return []any{chatMessage{Role: "user", Content: imageParts(images,
		func(text string) any { return chatPart{Type: "text", Text: text} },
		func(i image) any { return chatPart{Type: "image_url", Image: object{"url": i.dataURL()}} },
	)}}
}

func (c completions) reply(config sessionlog.ModelConfig, blocks []pastBlock) []any {
	m := chatMessage{Role: "assistant"}
	var text, reasoning string
	var thought pastBlock
	for _, b := range blocks {
		switch b.Type {
		case sessionlog.TextBlock:
			text += b.Text
		case sessionlog.ReasoningBlock:
			reasoning += b.Text
			thought = b
		case sessionlog.CallBlock:
			call := chatCall{ID: b.ID, Type: "function", Extra: b.replay["extra_content"]}
			call.Function.Name = b.Name
			call.Function.Arguments = b.Arguments
			if call.Extra == nil && m.ToolCalls == nil && c.dialect == OpenAI && needsSignature(config.Model) {
				call.Extra = json.RawMessage(`{"google":{"thought_signature":` + unsigned + `}}`)
			}
			m.ToolCalls = append(m.ToolCalls, call)
		}
	}
	m.Content = text
	// Reasoning goes back under the name that it came with: Groq refuses the one that Kimi demands.
	switch {
	case c.dialect == DeepSeek && (reasoning != "" || config.ReasoningEffort != "off"):
		m.ReasoningContent = &reasoning
	case thought.replay["reasoning_details"] != nil:
		m.Details = thought.replay["reasoning_details"]
	case thought.replay[shortField] != nil:
		m.Reasoning = reasoning
	case c.dialect == OpenAI && thought.own && reasoning != "":
		m.ReasoningContent = &reasoning
	}
	return []any{m}
}

type chatEvent struct {
	Choices []struct {
		Delta struct {
			Content          json.RawMessage
			ReasoningContent json.RawMessage `json:"reasoning_content"`
			Reasoning        json.RawMessage
			Details          []json.RawMessage `json:"reasoning_details"`
			ToolCalls        []callDelta       `json:"tool_calls"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *chatUsage
	Error any
}

type callDelta struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
	Extra json.RawMessage `json:"extra_content"`
}

type chatUsage struct {
	Prompt     int             `json:"prompt_tokens"`
	Completion int             `json:"completion_tokens"`
	CacheHit   int             `json:"prompt_cache_hit_tokens"`
	In         inputDetails    `json:"prompt_tokens_details"`
	Out        outputDetails   `json:"completion_tokens_details"`
	Cost       json.RawMessage // what OpenRouter charged, in dollars
}

func (c completions) decode(a *assembler, data []byte) error {
	var event chatEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	if event.Error != nil {
		return streamFailure(data)
	}
	if u := event.Usage; u != nil {
		u.In.Cached = cmp.Or(u.In.Cached, u.CacheHit)
		a.usage = openAIUsage(u.Prompt, u.Completion, u.In, u.Out)
		var dollars float64
		_ = json.Unmarshal(u.Cost, &dollars) // most servers send no cost
		if c.dialect == OpenRouter && dollars > 0 {
			a.usage.Priced = a.usage.Total()
			a.usage.Cost = int64(math.Round(dollars * 1e9))
		}
	}
	if len(event.Choices) == 0 {
		return nil
	}
	a.reason = cmp.Or(event.Choices[0].FinishReason, a.reason)
	delta := event.Choices[0].Delta
	if len(inside(delta.ReasoningContent)) > 0 {
		a.addText(sessionlog.ReasoningBlock, 0, delta.ReasoningContent)
	} else if len(inside(delta.Reasoning)) > 0 {
		a.addText(sessionlog.ReasoningBlock, 0, delta.Reasoning)
		a.part(sessionlog.ReasoningBlock, 0).replay[shortField] = true
	}
	for _, detail := range delta.Details {
		if err := takeDetail(a, detail); err != nil {
			return err
		}
	}
	a.addText(sessionlog.TextBlock, 0, delta.Content)
	for _, call := range delta.ToolCalls {
		takeCall(a, call)
		if err := a.checkLimits(); err != nil {
			return err
		}
	}
	return nil
}

func takeCall(a *assembler, delta callDelta) {
	p := a.part(sessionlog.CallBlock, delta.Index)
	// Some servers number every call 0, and only a new id and name tell them apart.
	if delta.ID != "" && p.id != "" && delta.ID != p.id && delta.Function.Name != "" {
		p = a.start(sessionlog.CallBlock, delta.Index)
	}
	a.addCall(p, delta.ID, delta.Function.Name, delta.Function.Arguments)
	a.keep(p, "extra_content", delta.Extra)
}

// takeDetail collects OpenRouter's reasoning_details. The text of one comes in pieces, and is signed as a whole.
func takeDetail(a *assembler, raw json.RawMessage) error {
	var piece object
	if err := json.Unmarshal(raw, &piece); err != nil {
		return err
	}
	a.size += len(raw)
	maps.DeleteFunc(piece, func(_ string, value any) bool { return value == nil })
	p := a.part(sessionlog.ReasoningBlock, 0)
	details, _ := p.replay["reasoning_details"].([]*detail)
	kind, _ := piece["type"].(string)
	index, _ := piece["index"].(float64)
	textField := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[kind]
	n := len(details)
	continuesLast := n > 0 && textField != "" && details[n-1].textField == textField && details[n-1].index == index
	if !continuesLast {
		details = append(details, &detail{fields: object{}, textField: textField, index: index})
		p.replay["reasoning_details"] = details
	}
	last := details[len(details)-1]
	text, _ := piece[textField].(string)
	last.text.WriteString(text)
	maps.Copy(last.fields, piece)
	return nil
}

type detail struct {
	fields    object
	index     float64
	textField string // empty for one that comes whole
	text      strings.Builder
}

func (d *detail) MarshalJSON() ([]byte, error) {
	if d.textField != "" {
		d.fields[d.textField] = d.text.String()
	}
	return sessionlog.Marshal(d.fields)
}
