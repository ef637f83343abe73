package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// streamEvent is one server-sent event. Its strings stay raw; see (*part).extend.
type streamEvent struct {
	Choices []struct {
		Delta struct {
			Content          json.RawMessage
			ReasoningContent json.RawMessage `json:"reasoning_content"`
			Reasoning        json.RawMessage // the same, as some compatible servers name it
			ToolCalls        []callDelta     `json:"tool_calls"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		CacheHit   int `json:"prompt_cache_hit_tokens"`
		In         struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
		Out struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	}
	Error any
}

type callDelta struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
}

// These end a reply that never would. A model's longest is some 400,000 events and 2 MB.
const (
	maxReply  = 16 << 20
	maxEvents = 1_000_000
	maxParts  = 1000
	maxLabel  = 16 << 10 // some servers put a signature in the id
)

// assembler builds a reply from a stream.
type assembler struct {
	emit   func(sessionlog.Chunk)
	parts  []*part
	usage  *sessionlog.Usage
	reason string
	// So far. Each piece of a call counts as an event.
	events, size int
}

// part is a block in the making.
type part struct {
	kind      string
	index     int // among the reply's blocks
	wireIndex int // among the stream's calls
	id, name  string
	text      strings.Builder
	held      []byte // the first half of a character, still JSON-encoded
}

func (a *assembler) take(data []byte) error {
	if a.events++; a.events > maxEvents {
		return sessionlog.Fail(model.Malformed, "the reply has over %d events", maxEvents)
	}
	var event streamEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return sessionlog.Fail(model.Malformed, "the stream holds %.200q: %v", data, err)
	}
	if event.Error != nil {
		code := classify(http.StatusOK, string(data))
		if code == model.Malformed {
			code = model.Server
		}
		return sessionlog.Fail(code, "%s", errorMessage(data))
	}
	if u := event.Usage; u != nil {
		cached := cmp.Or(u.In.Cached, u.CacheHit)
		a.usage = &sessionlog.Usage{Input: u.Prompt - cached, Output: u.Completion, CacheRead: cached, Reasoning: u.Out.Reasoning}
	}
	if len(event.Choices) == 0 {
		return nil
	}
	choice := event.Choices[0]
	a.reason = cmp.Or(choice.FinishReason, a.reason)
	reasoning := choice.Delta.ReasoningContent
	if len(inside(reasoning)) == 0 {
		reasoning = choice.Delta.Reasoning
	}
	a.takeText(sessionlog.ReasoningBlock, inside(reasoning))
	a.takeText(sessionlog.TextBlock, inside(choice.Delta.Content))
	for _, delta := range choice.Delta.ToolCalls {
		if a.takeCall(delta); len(a.parts) > maxParts || len(delta.ID)+len(delta.Function.Name) > maxLabel {
			return sessionlog.Fail(model.Malformed, "the reply has over %d calls, or one whose id and name are over %d bytes", maxParts, maxLabel)
		}
	}
	if a.size > maxReply {
		return sessionlog.Fail(model.Malformed, "the reply is over %d MiB", maxReply>>20)
	}
	return nil
}

// inside returns what is between the quotes of a JSON string, and nothing for another value.
func inside(value json.RawMessage) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	return value[1 : len(value)-1]
}

func (a *assembler) takeText(kind string, encoded []byte) {
	if len(encoded) == 0 {
		return
	}
	a.size += len(encoded)
	p := a.findOrStart(kind, func(*part) bool { return true })
	if text := p.extend(encoded); text != "" {
		a.emit(sessionlog.Chunk{Type: kind + "-delta", Index: &p.index, Text: text})
	}
}

func (a *assembler) takeCall(delta callDelta) {
	// Some servers number every call 0, and only a new id and name tell them apart.
	p := a.findOrStart(sessionlog.CallBlock, func(p *part) bool {
		another := delta.ID != "" && p.id != "" && delta.ID != p.id && delta.Function.Name != ""
		return p.wireIndex == delta.Index && !another
	})
	p.wireIndex, p.id, p.name = delta.Index, cmp.Or(p.id, delta.ID), cmp.Or(p.name, delta.Function.Name)
	arguments := delta.Function.Arguments
	if bytes.HasPrefix(arguments, []byte("{")) { // some servers send the object, and not its text
		arguments, _ = json.Marshal(string(arguments))
	}
	a.events, a.size = a.events+1, a.size+len(arguments)
	text := p.extend(inside(arguments))
	a.emit(sessionlog.Chunk{Type: "tool-call-delta", Index: &p.index, ID: new(p.id), Name: p.name, Arguments: &text})
}

func (a *assembler) findOrStart(kind string, matches func(*part) bool) *part {
	for _, p := range slices.Backward(a.parts) {
		if p.kind == kind && matches(p) {
			return p
		}
	}
	p := &part{kind: kind, index: len(a.parts)}
	a.parts = append(a.parts, p)
	a.emit(sessionlog.Chunk{Type: "block-start", Index: &p.index, BlockType: kind})
	return p
}

// extend decodes the inside of a JSON string and adds it. A server may cut a
// character between two events, and decoding each half alone would destroy it.
func (p *part) extend(encoded []byte) string {
	encoded = append(p.held, encoded...)
	whole := len(encoded) - unfinished(encoded)
	var text string
	_ = json.Unmarshal(slices.Concat([]byte(`"`), encoded[:whole], []byte(`"`)), &text) // valid, as its event was
	p.held = bytes.Clone(encoded[whole:])
	p.text.WriteString(text)
	return text
}

// unfinished measures a trailing part of a UTF-8 sequence, or first half of a surrogate pair.
func unfinished(encoded []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(encoded); n++ {
		if tail := encoded[len(encoded)-n:]; utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) {
			return n
		}
	}
	const escapeLen = len(`\ud83d`)
	if at := len(encoded) - escapeLen; at >= 0 {
		escape := strings.ToLower(string(encoded[at:]))
		backslashesBefore := at - len(bytes.TrimRight(encoded[:at], `\`))
		if escape >= `\ud800` && escape <= `\udbff` && backslashesBefore%2 == 0 {
			return escapeLen
		}
	}
	return 0
}

func (a *assembler) withoutCalls() model.Reply {
	reply := model.Reply{Usage: a.usage, Content: []sessionlog.Block{}}
	for _, p := range a.parts {
		if p.kind != sessionlog.CallBlock {
			reply.Content = append(reply.Content, p.block())
		}
	}
	return reply
}

func (p *part) block() sessionlog.Block {
	if p.kind == sessionlog.CallBlock {
		return sessionlog.Block{Type: p.kind, ID: p.id, Name: p.name, Arguments: p.text.String()}
	}
	return sessionlog.Block{Type: p.kind, Text: p.text.String()}
}

// finish judges the stream once it has ended. Calls count only if the model itself ended its reply.
func (a *assembler) finish() (model.Reply, error) {
	reply := a.withoutCalls()
	kind := "stop"
	switch a.reason {
	case "":
		return reply, sessionlog.Fail(model.StreamClosed, "the stream ended before the reply did")
	case "insufficient_system_resource":
		return reply, sessionlog.Fail(model.Server, "the server ran out of resources during the reply")
	case "aborted":
		return reply, sessionlog.Fail(model.Server, "the server broke off the reply")
	case "length":
		kind, reply.CutOff = "max-tokens", true
	case "stop", "tool_calls":
		if a.nameCalls() > 0 {
			kind = "tool-calls"
		} else if strings.TrimSpace(sessionlog.Join(reply.Content, sessionlog.TextBlock)) == "" {
			return reply, sessionlog.Fail(model.EmptyResponse, "the model replied with no text and no call")
		}
		reply.Content = nil
		for _, p := range a.parts {
			reply.Content = append(reply.Content, p.block())
		}
	default:
		return reply, sessionlog.Fail(strings.ToUpper(a.reason), "the model stopped with the reason %q", a.reason)
	}
	for _, p := range a.parts {
		a.emit(sessionlog.Chunk{Type: "block-end", Index: &p.index, Block: new(p.block())})
	}
	if a.usage != nil {
		a.emit(sessionlog.Chunk{Type: "usage", Usage: a.usage})
	}
	a.emit(sessionlog.Chunk{Type: "finish", Reason: &sessionlog.FinishReason{Kind: kind}})
	return reply, nil
}

// nameCalls gives every call a name and an id of its own, without which it could not be answered.
func (a *assembler) nameCalls() int {
	taken := map[string]bool{}
	for _, p := range a.parts {
		if p.kind != sessionlog.CallBlock {
			continue
		}
		if p.id == "" || taken[p.id] {
			p.id = "call_" + sessionlog.NewID()[:13]
		}
		p.name, taken[p.id] = cmp.Or(p.name, "unnamed"), true
	}
	return len(taken)
}
