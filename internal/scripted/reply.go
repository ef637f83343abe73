package scripted

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
)

// Reply is what the server sends for one request.
type Reply struct {
	Reasoning, Text string
	Calls           []Call
	Finish          string // by default stop, or tool_calls if there are calls

	Before func() // runs first: something that happens while the model thinks
	After  func() // runs just before the last byte is sent
	Cut    bool   // end the stream without a finish reason
	Hang   bool   // send the content, then wait for the client to leave

	Status int // other than 0: send Raw with this status instead of a stream
	Header http.Header
	Raw    string // if set, the whole body, sent a byte at a time
}

// Call is a tool call. Args is marshalled unless it is a string.
type Call struct {
	Name string
	Args any
}

// Args are a call's arguments.
type Args = map[string]any

// Say is a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply with one call.
func Use(name string, args any) Reply { return Reply{Calls: []Call{{name, args}}} }

// Together is one reply with the calls of several.
func Together(replies ...Reply) Reply {
	var all Reply
	for _, r := range replies {
		all.Calls = append(all.Calls, r.Calls...)
	}
	return all
}

// Error is a failure in the API's own shape.
func Error(status int, message string) Reply {
	return Reply{Status: status, Raw: mustJSON(Args{"error": Args{"message": message, "type": "error"}})}
}

// Once returns the reply with something that happens just before it.
func (r Reply) Once(before func()) Reply {
	r.Before = before
	return r
}

// deltaRunes is small, so that all but the shortest texts arrive in pieces.
const deltaRunes = 16

func (r Reply) write(w http.ResponseWriter, hr *http.Request, request *Request) {
	if r.Before != nil {
		r.Before()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
	}
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	flush := w.(http.Flusher).Flush
	if r.Raw != "" {
		for i := range len(r.Raw) {
			_, _ = io.WriteString(w, r.Raw[i:i+1])
			flush()
		}
		return
	}

	fmt.Fprint(w, ": keep-alive\n\n")
	send := func(event Args) { fmt.Fprintf(w, "data: %s\n\n", mustJSON(event)) }
	output := r.stream(request.Number, func(delta Args) {
		send(Args{"choices": []Args{{"index": 0, "delta": delta, "finish_reason": nil}}})
	})
	if r.Hang {
		flush()
		<-hr.Context().Done()
	}
	if r.Cut || r.Hang {
		return
	}
	if r.Calls != nil {
		r.Finish = cmp.Or(r.Finish, "tool_calls")
	}
	prompt := len(request.Body) / 4
	send(Args{
		"choices": []Args{{"index": 0, "delta": Args{}, "finish_reason": cmp.Or(r.Finish, "stop")}},
		"usage":   Args{"prompt_tokens": prompt, "completion_tokens": output, "prompt_cache_hit_tokens": prompt / 2},
	})
	fmt.Fprint(w, "data: [DONE]\n\n")
	if r.After != nil {
		r.After()
	}
}

// stream sends the content as deltas, and returns its tokens.
func (r Reply) stream(number int, send func(delta Args)) (tokens int) {
	pieces := func(text string, wrap func(string) Args) {
		for piece := range slices.Chunk([]rune(text), deltaRunes) {
			send(wrap(string(piece)))
			tokens += deltaRunes / 4
		}
	}
	send(Args{"role": "assistant", "content": nil, "reasoning_content": ""})
	pieces(r.Reasoning, func(s string) Args { return Args{"reasoning_content": s, "content": nil} })
	pieces(r.Text, func(s string) Args { return Args{"content": s} })
	for i, call := range r.Calls {
		arguments, literal := call.Args.(string)
		if !literal {
			arguments = mustJSON(call.Args)
		}
		send(Args{"tool_calls": []Args{{
			"index": i, "id": fmt.Sprintf("call_%d_%d", number, i), "type": "function",
			"function": Args{"name": call.Name, "arguments": ""},
		}}})
		pieces(arguments, func(s string) Args {
			return Args{"tool_calls": []Args{{"index": i, "function": Args{"arguments": s}}}}
		})
	}
	return tokens
}
