package chat

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/dshfs/dshfs/sessionlog"
)

// gemini is Google's streamGenerateContent API. It caches by itself.
type gemini struct{}

// unsigned is the signature that Google documents for a call which Gemini did not make.
const unsigned = `"skip_thought_signature_validator"`

// needsSignature reports whether the model refuses a reply whose first call has no signature.
func needsSignature(model string) bool {
	return strings.HasPrefix(model, "gemini-") && !strings.HasPrefix(model, "gemini-2")
}

func (gemini) address(base *url.URL, model string) *url.URL {
	address := versioned(base, "v1beta").JoinPath("models", url.PathEscape(model)+":streamGenerateContent")
	address.RawQuery = "alt=sse"
	return address
}

func (gemini) authorize(header http.Header, key string) {
	if key != "" {
		header.Set("X-Goog-Api-Key", key)
	}
}

func (gemini) head(p *sessionlog.Preamble, _ string) (any, string, []any) {
	config := p.Config
	generation := object{}
	optional(generation, "temperature", config.Temperature)
	optional(generation, "maxOutputTokens", config.MaxTokens)
	switch {
	case config.ReasoningEffort == "off":
		generation["thinkingConfig"] = object{"thinkingBudget": 0}
	case config.ThinkingTokens > 0:
		generation["thinkingConfig"] = object{"includeThoughts": true, "thinkingBudget": config.ThinkingTokens}
	case config.ReasoningEffort != "":
		level := strings.ToUpper(config.ReasoningEffort)
		generation["thinkingConfig"] = object{"includeThoughts": true, "thinkingLevel": level}
	}
	s := object{"generationConfig": generation}
	if p.System != "" {
		s["systemInstruction"] = object{"parts": []any{geminiText(p.System)}}
	}
	var functions []object
	for _, t := range p.Tools {
		// The older "parameters" takes only a part of JSON Schema.
		functions = append(functions, object{
			"name": t.Name, "description": t.Description, "parametersJsonSchema": t.Parameters,
		})
		s["tools"] = []object{{"functionDeclarations": functions}}
	}
	return s, "contents", nil
}

func geminiText(text string) any { return object{"text": text} }

// geminiContent leaves out a message with no parts, which would be refused.
func geminiContent(role string, parts []any) []any {
	if parts == nil {
		return nil
	}
	return []any{object{"role": role, "parts": parts}}
}

func geminiImages(images []image) []any {
	return imageParts(images, geminiText, func(i image) any {
		return object{"inlineData": object{"mimeType": i.mediaType, "data": i.base64}}
	})
}

func (gemini) user(_, text string, images []image) []any {
	if blank(text) {
		return geminiContent("user", geminiImages(images))
	}
	return geminiContent("user", append([]any{geminiText(text)}, geminiImages(images)...))
}

func (gemini) results(results []result, images []image) []any {
	var parts []any
	for _, r := range results {
		response := object{"output": r.text}
		if r.failed {
			response = object{"error": r.text}
		}
		parts = append(parts, object{"functionResponse": object{"id": r.id, "name": r.name, "response": response}})
	}
	return append(geminiContent("user", parts), geminiContent("user", geminiImages(images))...)
}

func (gemini) reply(config sessionlog.ModelConfig, blocks []pastBlock) []any {
	var parts []any
	mustSign := needsSignature(config.Model)
	for _, b := range blocks {
		switch signed := len(b.replay) > 0; {
		case b.Type == sessionlog.ReasoningBlock && signed:
			parts = append(parts, b.withReplay(object{"text": b.Text, "thought": true}))
		case b.Type == sessionlog.TextBlock && (signed || b.Text != ""):
			parts = append(parts, b.withReplay(object{"text": b.Text}))
		case b.Type == sessionlog.CallBlock:
			part := object{"functionCall": object{"id": b.ID, "name": b.Name, "args": json.RawMessage(b.Arguments)}}
			if mustSign {
				part["thoughtSignature"] = json.RawMessage(unsigned) // withReplay replaces it, if there is a real one
				mustSign = false
			}
			parts = append(parts, b.withReplay(part))
		}
	}
	return geminiContent("model", parts)
}

type geminiEvent struct {
	Candidates []struct {
		Content      struct{ Parts []geminiPart }
		FinishReason string
	}
	PromptFeedback struct{ BlockReason string }
	UsageMetadata  struct{ PromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int }
	Error          any
}

type geminiPart struct {
	Text, ThoughtSignature json.RawMessage
	Thought                bool
	FunctionCall           *struct {
		ID, Name string
		Args     json.RawMessage
	}
}

var geminiReasons = map[string]string{"STOP": "stop", "MAX_TOKENS": "length"}

func (gemini) decode(a *assembler, data []byte) error {
	var e geminiEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	if e.Error != nil {
		return streamFailure(data)
	}
	if u := e.UsageMetadata; u.PromptTokenCount > 0 {
		a.usage = &sessionlog.Usage{
			Input: u.PromptTokenCount - u.CachedContentTokenCount, CacheRead: u.CachedContentTokenCount,
			Output: u.CandidatesTokenCount + u.ThoughtsTokenCount, Reasoning: u.ThoughtsTokenCount,
		}
	}
	a.reason = cmp.Or(e.PromptFeedback.BlockReason, a.reason)
	if len(e.Candidates) == 0 {
		return nil
	}
	candidate := e.Candidates[0]
	a.reason = cmp.Or(geminiReasons[candidate.FinishReason], candidate.FinishReason, a.reason)
	for _, part := range candidate.Content.Parts {
		takePart(a, part)
		if err := a.checkLimits(); err != nil {
			return err
		}
	}
	return nil
}

// takePart takes a whole call, or some more text. The signature of a text comes last, often with no text beside it.
func takePart(a *assembler, part geminiPart) {
	kind := sessionlog.TextBlock
	if call := part.FunctionCall; call != nil {
		kind = sessionlog.CallBlock
		if !present(call.Args) {
			call.Args = json.RawMessage("{}")
		}
		a.addCall(a.start(kind, 0), call.ID, call.Name, call.Args)
	} else {
		if part.Thought {
			kind = sessionlog.ReasoningBlock
		}
		a.addText(kind, 0, part.Text)
	}
	if present(part.ThoughtSignature) {
		a.keep(a.part(kind, 0), "thoughtSignature", part.ThoughtSignature)
	}
}
