package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// geminiAPI is Google's streamGenerateContent.
var geminiAPI = api{
	key:    func(header http.Header) string { return header.Get("X-Goog-Api-Key") },
	parse:  parseGemini,
	stream: streamGemini,
	wrongKey: func(string) Reply {
		return GoogleError(http.StatusBadRequest, "INVALID_ARGUMENT",
			"API key not valid. Please pass a valid API key.",
			Args{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"})
	},
	tooLong: func(tokens, window int) Reply {
		const format = "The input token count (%d) exceeds the maximum number of tokens allowed (%d)."
		return geminiInvalid(fmt.Sprintf(format, tokens, window))
	},
	invalid: geminiInvalid,
}

// GoogleError is a failure in that API's shape.
func GoogleError(code int, status, message string, details ...Args) Reply {
	problem := Args{"code": code, "message": message, "status": status, "details": details}
	return Reply{Status: code, Raw: mustJSON(Args{"error": problem})}
}

func geminiInvalid(message string) Reply {
	return GoogleError(http.StatusBadRequest, "INVALID_ARGUMENT", message)
}

type geminiRequest struct {
	SystemInstruction geminiContent
	Contents          []geminiContent
	GenerationConfig  struct {
		Temperature     *float64
		MaxOutputTokens *int
		ThinkingConfig  struct {
			IncludeThoughts bool
			ThinkingBudget  *int
			ThinkingLevel   string
		}
	}
	Tools []struct {
		FunctionDeclarations []struct {
			Name, Description string
			Schema            map[string]any `json:"parametersJsonSchema"`
		}
	}
}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             *string
		Thought          bool
		ThoughtSignature string
		InlineData       *struct{ MimeType, Data string }
		FunctionCall     *struct {
			ID, Name string
			Args     map[string]any
		}
		FunctionResponse *struct {
			ID, Name string
			Response struct{ Output, Error string }
		}
	}
}

func parseGemini(r *Request) error {
	var body geminiRequest
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	r.Model, _, _ = strings.Cut(strings.TrimPrefix(r.path, "/v1beta/models/"), ":")
	thinking := body.GenerationConfig.ThinkingConfig
	r.Effort = strings.ToLower(thinking.ThinkingLevel)
	r.MaxTokens = body.GenerationConfig.MaxOutputTokens
	switch {
	case r.Effort != "" && (thinking.ThinkingBudget != nil || strings.HasPrefix(r.Model, "gemini-2")):
		return errors.New("thinking level is not supported for this model, or beside a budget")
	case len(body.Contents) == 0 || body.Contents[len(body.Contents)-1].Role != "user":
		return errors.New("please ensure that requests end with a user role")
	}
	for _, tool := range body.Tools {
		for _, f := range tool.FunctionDeclarations {
			if err := r.addTool(f.Name, f.Schema); err != nil {
				return err
			}
		}
	}
	for _, part := range body.SystemInstruction.Parts {
		r.add("system", *part.Text)
	}
	var awaited []string
	for i, content := range body.Contents {
		called, answered, err := r.takeGeminiContent(content)
		if err != nil {
			return fmt.Errorf("contents[%d]: %w", i, err)
		}
		if !slices.Equal(answered, awaited) {
			return errors.New("the function response parts must be those of the function call turn before them")
		}
		awaited = called
	}
	return nil
}

func (r *Request) takeGeminiContent(content geminiContent) (called, answered []string, _ error) {
	role := map[string]string{"user": "user", "model": "assistant"}[content.Role]
	if role == "" || len(content.Parts) == 0 {
		return nil, nil, errors.New("needs parts, and the role user or model")
	}
	for _, part := range content.Parts {
		firstCall := part.FunctionCall != nil && called == nil
		if err := r.checkThoughtSignature(part.ThoughtSignature, firstCall); err != nil {
			return nil, nil, err
		}
		switch call, response := part.FunctionCall, part.FunctionResponse; {
		case call != nil && role == "assistant" && toolName.MatchString(call.Name):
			r.add(role, "")
			called = append(called, call.ID+" "+call.Name)
		case response != nil && role == "user":
			r.add("tool", response.Response.Output+response.Response.Error)
			answered = append(answered, response.ID+" "+response.Name)
		case part.InlineData != nil:
			r.add(role, "").Images = []string{"data:" + part.InlineData.MimeType + ";base64," + part.InlineData.Data}
		case part.Text != nil && (*part.Text != "" || part.ThoughtSignature != ""):
			r.add(role, *part.Text)
		default:
			return nil, nil, errors.New("a part has no valid data")
		}
	}
	return called, answered, nil
}

// checkThoughtSignature holds Gemini 3 to its rule that the first call of each reply comes back signed.
func (r *Request) checkThoughtSignature(signature string, firstCall bool) error {
	switch signature {
	case "":
		if firstCall && !strings.Contains(r.Model, "gemini-2") {
			return errors.New("function call is missing a thought_signature in functionCall parts")
		}
	case r.sign(""):
		r.Replayed++
	case "skip_thought_signature_validator":
	default:
		return stale("Corrupted thought signature.")
	}
	return nil
}

func streamGemini(r Reply, request *Request, send func(Args)) {
	event := func(parts ...Args) Args {
		return Args{"candidates": []Args{{"content": Args{"role": "model", "parts": parts}, "index": 0}}}
	}
	for _, piece := range pieces(r.Reasoning) {
		send(event(Args{"text": piece, "thought": true}))
	}
	for _, piece := range pieces(r.Text) {
		send(event(Args{"text": piece}))
	}
	// The first call is signed or, with none, an empty text at the end.
	last := Args{"text": "", "thoughtSignature": request.sign("")}
	for i, call := range r.Calls {
		args := json.RawMessage(cmp.Or(call.arguments(), "{}"))
		part := Args{"functionCall": Args{"name": call.Name, "args": args}}
		if i == 0 {
			part["thoughtSignature"] = request.sign("")
			last = Args{"text": ""}
		}
		send(event(part))
	}
	if r.Cut || r.Hang {
		return
	}
	end := event(last)
	end["candidates"].([]Args)[0]["finishReason"] = cmp.Or(r.Finish, "STOP")
	end["usageMetadata"] = Args{
		"promptTokenCount": request.Tokens(), "cachedContentTokenCount": request.Cached,
		"candidatesTokenCount": OutputTokens - reasoningTokens, "thoughtsTokenCount": reasoningTokens,
	}
	send(end)
}
