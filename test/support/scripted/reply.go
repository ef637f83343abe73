package scripted

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

// Reply is what the server sends for one request.
type Reply struct {
	Reasoning, Text string
	Calls           []Call
	Finish          string // in the API's own words; by default its usual one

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

// Once returns the reply with Before set: it is sent once that function has run.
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
	protocol, _ := apiAt(hr)
	protocol.stream(r, request, func(event Args) {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", mustJSON(event))
	})
	if r.Hang {
		flush()
		<-hr.Context().Done()
	}
	if r.Cut || r.Hang {
		return
	}
	if strings.HasSuffix(hr.URL.Path, "/chat/completions") {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
	if r.After != nil {
		r.After()
	}
}
