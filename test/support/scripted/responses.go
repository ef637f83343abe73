package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// responsesAPI is OpenAI's Responses.
var responsesAPI = api{
	key:    bearer,
	parse:  parseResponses,
	stream: streamResponses,
	wrongKey: func(string) Reply {
		return OpenAIError(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
	},
	// This error comes inside the stream.
	tooLong: func(int, int) Reply {
		problem := Args{
			"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model.",
		}
		event := Args{"type": "response.failed", "response": Args{"error": problem}}
		return Reply{Raw: "event: response.failed\ndata: " + mustJSON(event) + "\n\n"}
	},
	invalid: func(message string) Reply { return OpenAIError(http.StatusBadRequest, "invalid_value", message) },
}

// OpenAIError is a failure in that API's shape.
func OpenAIError(status int, code, message string) Reply {
	problem := Args{"message": message, "type": "invalid_request_error", "param": nil, "code": code}
	return Reply{Status: status, Raw: mustJSON(Args{"error": problem})}
}

type responsesRequest struct {
	Model, Instructions string
	Stream              bool
	Store               *bool
	Include             []string
	Temperature         *float64
	MaxTokens           *int   `json:"max_output_tokens"`
	CacheKey            string `json:"prompt_cache_key"`
	Reasoning           *struct{ Effort, Summary string }
	Tools               []struct {
		Type, Name, Description string
		Parameters              map[string]any
		Strict                  *bool
	}
	Input []responsesItem
}

type responsesItem struct {
	Type, ID, Role, Status, Phase, Name, Output string
	Arguments                                   *string
	CallID                                      string `json:"call_id"`
	Encrypted                                   string `json:"encrypted_content"`
	Summary                                     []struct{ Type, Text string }
	Content                                     json.RawMessage
}

func parseResponses(r *Request) error {
	var body responsesRequest
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.MaxTokens = body.Model, body.MaxTokens
	r.encrypts = slices.Contains(body.Include, "reasoning.encrypted_content")
	if body.Reasoning != nil {
		r.Effort = body.Reasoning.Effort
	}
	switch {
	case body.Model == "" || !body.Stream || len(body.Input) == 0 || len(body.CacheKey) > 64:
		return errors.New("model, stream and input are required, and prompt_cache_key has at most 64 characters")
	case body.Store == nil || *body.Store:
		return errors.New("this organization has zero data retention: store must be false")
	case strings.HasPrefix(body.Model, "gpt-4") && (body.Reasoning != nil || r.encrypts):
		return errors.New("unsupported parameter: 'reasoning' is not supported with this model")
	case r.Effort == "off":
		return errors.New("invalid value 'off' for reasoning.effort")
	}
	for _, t := range body.Tools {
		if t.Type != "function" || t.Strict == nil || *t.Strict {
			return errors.New("a strict function must require every property")
		}
		if err := r.addTool(t.Name, t.Parameters); err != nil {
			return err
		}
	}
	r.add("system", body.Instructions)
	var calls callChecker
	var reasoned []string // the replies whose reasoning has come
	for i, item := range body.Input {
		// This server's ids are KIND_REPLY_ITEM, with an r after the number of a reply that had reasoning.
		if fields := strings.Split(item.ID, "_"); len(fields) == 3 && item.Type == "reasoning" {
			reasoned = append(reasoned, fields[1])
		} else if len(fields) == 3 && strings.HasSuffix(fields[1], "r") && !slices.Contains(reasoned, fields[1]) {
			return fmt.Errorf("item '%s' was provided without its required 'reasoning' item", item.ID)
		}
		if item.Type == "reasoning" && (i+1 == len(body.Input) || body.Input[i+1].Role == "user") {
			return fmt.Errorf("item '%s' of type 'reasoning' was provided without its required following item", item.ID)
		}
		if err := r.takeResponsesItem(item, &calls); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	if len(calls.awaited) > 0 {
		return fmt.Errorf("no tool output found for function call %s", calls.awaited[0])
	}
	return nil
}

func (r *Request) takeResponsesItem(item responsesItem, calls *callChecker) error {
	switch item.Type {
	case "message":
		return r.takeResponsesMessage(item)
	case "reasoning":
		if item.Encrypted == "" || item.Summary == nil {
			return fmt.Errorf("item with id '%s' not found: items are not persisted when store is false", item.ID)
		} else if item.Encrypted != r.sign(item.ID) {
			return stale("The encrypted content for item %s could not be verified.", item.ID)
		}
		r.Replayed++
	case "function_call":
		if len(item.CallID) > 64 || !toolName.MatchString(item.Name) || item.Arguments == nil {
			return errors.New("a function call needs a call_id of at most 64 characters, a valid name and arguments")
		}
		r.add("assistant", "")
		return calls.call(item.CallID)
	case "function_call_output":
		r.add("tool", item.Output)
		return calls.answer(item.CallID)
	default:
		return fmt.Errorf("invalid type %q", item.Type)
	}
	return nil
}

func (r *Request) takeResponsesMessage(item responsesItem) error {
	m := r.add(item.Role, "")
	if json.Unmarshal(item.Content, m.Content) == nil {
		return nil
	}
	var parts []struct {
		Type, Text, Detail string
		Image              string `json:"image_url"`
		Annotations        []any
	}
	err := decodeStrictly(item.Content, &parts)
	for _, part := range parts {
		switch item.Role + " " + part.Type {
		case "user input_text", "assistant output_text":
			*m.Content += part.Text
		case "user input_image":
			m.Images = append(m.Images, part.Image)
		default:
			return fmt.Errorf("a message of the %s cannot hold %s", item.Role, part.Type)
		}
	}
	return err
}

func streamResponses(r Reply, request *Request, send func(Args)) {
	created := Args{"id": "resp_1", "status": "in_progress", "usage": nil, "error": nil}
	send(Args{"type": "response.created", "response": created})
	index := 0
	reply := fmt.Sprint(request.Number)
	if r.Reasoning != "" {
		reply += "r"
	}
	id := func(kind string) string { return fmt.Sprintf("%s_%s_%d", kind, reply, index) }
	stream := func(item Args, deltaType, text string, whole Args) {
		send(Args{"type": "response.output_item.added", "output_index": index, "item": item})
		for _, piece := range pieces(text) {
			send(Args{
				"type":         "response." + deltaType + ".delta",
				"output_index": index, "item_id": item["id"], "delta": piece,
			})
		}
		maps.Copy(item, whole)
		send(Args{"type": "response.output_item.done", "output_index": index, "item": item})
		index++
	}
	if r.Reasoning != "" {
		whole := Args{"summary": []Args{{"type": "summary_text", "text": r.Reasoning}}}
		if request.encrypts {
			whole["encrypted_content"] = request.sign(id("rs"))
		}
		stream(Args{"type": "reasoning", "id": id("rs"), "summary": []Args{}},
			"reasoning_summary_text", r.Reasoning, whole)
	}
	if r.Text != "" {
		content := []Args{{"type": "output_text", "text": r.Text}}
		stream(Args{"type": "message", "id": id("msg"), "role": "assistant", "content": []Args{}},
			"output_text", r.Text, Args{"status": "completed", "phase": "commentary", "content": content})
	}
	for _, call := range r.Calls {
		stream(Args{"type": "function_call", "id": id("fc"), "call_id": id("call"), "name": call.Name, "arguments": ""},
			"function_call_arguments", call.arguments(), Args{"status": "completed", "arguments": call.arguments()})
	}
	if r.Cut || r.Hang {
		return
	}
	response := Args{"id": "resp_1", "status": "completed", "error": nil, "incomplete_details": nil, "usage": Args{
		"input_tokens": request.Tokens(), "input_tokens_details": Args{"cached_tokens": request.Cached},
		"output_tokens": OutputTokens, "output_tokens_details": Args{"reasoning_tokens": reasoningTokens},
	}}
	if r.Finish != "" {
		response["status"] = "incomplete"
		response["incomplete_details"] = Args{"reason": r.Finish}
	}
	send(Args{"type": fmt.Sprint("response.", response["status"]), "response": response})
}
