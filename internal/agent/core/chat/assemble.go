package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// These limits cut off a stream that never ends. A model's longest reply is some 400,000 events and 2 MB.
const (
	maxReply  = 16 << 20
	maxEvents = 1_000_000
	maxParts  = 1000
	maxLabel  = 16 << 10 // some servers put a signature in the id
)

// assembler builds a reply from a stream. The API's decode method tells it what each event adds.
type assembler struct {
	api   api
	emit  func(sessionlog.Chunk)
	price func(sessionlog.Usage) sessionlog.Usage // may be nil
	parts []*part
	usage *sessionlog.Usage
	// reason is why the model stopped, in the words of chat completions where they have one for it.
	reason string
	// These are checked against the limits above. Each piece of a call counts as an event.
	events, size, longestLabel int
}

// part is a block that is still being streamed.
type part struct {
	kind      string
	index     int // among the reply's blocks
	wireIndex int // as the stream numbers it
	id, name  string
	text      strings.Builder
	held      []byte // the first half of a character, still JSON-encoded
	replay    object // see sessionlog.Block
}

// take handles the data of one event.
func (a *assembler) take(data []byte) error {
	a.events++
	if a.events > maxEvents {
		return sessionlog.Fail(model.Malformed, "the reply has over %d events", maxEvents)
	}
	err := a.api.decode(a, data)
	if _, ours := errors.AsType[*sessionlog.Failure](err); err != nil && !ours {
		return sessionlog.Fail(model.Malformed, "the stream holds %.200q: %v", data, err)
	}
	return cmp.Or(err, a.checkLimits())
}

func (a *assembler) checkLimits() error {
	switch {
	case len(a.parts) > maxParts || a.longestLabel > maxLabel:
		return sessionlog.Fail(model.Malformed,
			"the reply has over %d calls, or one whose id and name are over %d bytes", maxParts, maxLabel)
	case a.size > maxReply:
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

// addText extends a text or reasoning block by a JSON string. Strings stay raw until here; see (*part).extend.
func (a *assembler) addText(kind string, wireIndex int, value json.RawMessage) {
	encoded := inside(value)
	if len(encoded) == 0 {
		return
	}
	a.size += len(encoded)
	p := a.part(kind, wireIndex)
	if text := p.extend(encoded); text != "" {
		a.emit(sessionlog.Chunk{Type: kind + "-delta", Index: &p.index, Text: text})
	}
}

// addCall extends a call. Its arguments are a piece of their text as a JSON string, or the whole object.
func (a *assembler) addCall(p *part, id, name string, arguments json.RawMessage) {
	p.id = cmp.Or(p.id, id)
	p.name = cmp.Or(p.name, name)
	if bytes.HasPrefix(arguments, []byte("{")) {
		arguments, _ = json.Marshal(string(arguments))
	}
	a.events++
	a.size += len(arguments)
	a.longestLabel = max(a.longestLabel, len(id)+len(name))
	text := p.extend(inside(arguments))
	a.emit(sessionlog.Chunk{Type: "tool-call-delta", Index: &p.index, ID: new(p.id), Name: p.name, Arguments: &text})
}

// keep notes a value that the provider wants back with the block. It passes over an absent one.
func (a *assembler) keep(p *part, name string, value json.RawMessage) {
	if !present(value) {
		return
	}
	a.size += len(value)
	p.replay[name] = value
}

func present(value json.RawMessage) bool {
	return len(value) > 0 && string(value) != "null" && string(value) != `""`
}

// part returns the latest block of this kind and number, which it starts if there is none.
func (a *assembler) part(kind string, wireIndex int) *part {
	for _, p := range slices.Backward(a.parts) {
		if p.kind == kind && p.wireIndex == wireIndex {
			return p
		}
	}
	return a.start(kind, wireIndex)
}

func (a *assembler) start(kind string, wireIndex int) *part {
	p := &part{kind: kind, index: len(a.parts), wireIndex: wireIndex, replay: object{}}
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
	// This cannot fail, since the event that it came in was valid JSON.
	_ = json.Unmarshal(slices.Concat([]byte(`"`), encoded[:whole], []byte(`"`)), &text)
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

// withoutCalls returns what can be kept of a reply that is not whole: its text and reasoning. Signatures are dropped
// too, since a provider would refuse a part of what it had signed.
func (a *assembler) withoutCalls() model.Reply {
	if a.usage != nil && a.usage.Priced == 0 && a.price != nil {
		*a.usage = a.price(*a.usage)
	}
	reply := model.Reply{Usage: a.usage, Content: []sessionlog.Block{}}
	for _, p := range a.parts {
		if p.kind == sessionlog.CallBlock {
			continue
		}
		block := p.block()
		if p.replay[shortField] != nil {
			block.Replay, _ = sessionlog.Marshal(object{shortField: true})
		}
		reply.Content = append(reply.Content, block)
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
	case "model_context_window_exceeded":
		return reply, sessionlog.Fail(model.ContextFull, "the reply ran into the end of the model's context window")
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL":
		return reply, sessionlog.Fail(model.BrokenCall, "the model stopped with the reason %q", a.reason)
	case "aborted", "error", "network_error":
		return reply, sessionlog.Fail(model.Server, "the server broke off the reply")
	case "length":
		kind = "max-tokens"
		reply.CutOff = true
	case "stop", "tool_calls":
		calls := a.nameCalls()
		if calls > 0 {
			kind = "tool-calls"
		} else if err := checkAnswer(sessionlog.Join(reply.Content, sessionlog.TextBlock)); err != nil {
			return reply, err
		}
		reply.Content = nil
		for _, p := range a.parts {
			block := p.block()
			if len(p.replay) > 0 {
				block.Replay, _ = sessionlog.Marshal(p.replay) // it came from JSON
			}
			reply.Content = append(reply.Content, block)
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

// nameCalls gives every call a name and an id of its own, without which it could not be answered. It returns how many
// calls there are.
func (a *assembler) nameCalls() int {
	taken := map[string]bool{}
	for _, p := range a.parts {
		if p.kind != sessionlog.CallBlock {
			continue
		}
		if p.id == "" || taken[p.id] {
			p.id = "call_" + sessionlog.NewID()[:13]
		}
		p.name = cmp.Or(p.name, "unnamed")
		taken[p.id] = true
	}
	return len(taken)
}
