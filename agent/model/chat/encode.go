package chat

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// Dialects of the chat completions format.
const (
	// DeepSeek has a thinking switch, and wants reasoning on every message of the model's.
	DeepSeek = "deepseek"
	// OpenAI sends only what every compatible server knows.
	OpenAI = "openai"
)

// encodingVersion changes whenever the same log would give other bytes.
const encodingVersion = 2

// Encoder builds request bodies, and keeps what it has encoded. Each body is the
// last one plus the new messages, which is what a provider's prompt cache needs.
type Encoder struct {
	Dialect     string
	Attachments sessionlog.Attachments

	preamble *sessionlog.Preamble
	cursor   sessionlog.Cursor
	open     []byte      // the body without its closing brackets; only ever appended to
	digest   hash.Cloner // of open
	chain    sessionlog.Chain
	empty    bool       // no message yet
	awaited  []string   // calls that still need a result
	images   []wirePart // that follow those results
}

type wireMessage struct {
	Role       string     `json:"role"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	Content    any        `json:"content"` // a string, or parts
	Reasoning  *string    `json:"reasoning_content,omitempty"`
	ToolCalls  []wireCall `json:"tool_calls,omitempty"`
}

type wireCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type wireTool struct {
	Type     string              `json:"type"`
	Function sessionlog.ToolSpec `json:"function"`
}

// Encode implements part of model.Client. It refuses a history that no server would accept.
func (e *Encoder) Encode(preamble *sessionlog.Preamble, history []sessionlog.Entry) (model.Body, error) {
	if err := e.catchUp(preamble, history); err != nil {
		e.preamble = nil
		return model.Body{}, err
	}
	closing := []byte("]}")
	digest, err := e.digest.Clone()
	if err != nil {
		return model.Body{}, err
	}
	digest.Write(closing)
	return model.Body{
		Parts: [][]byte{slices.Clip(e.open), closing}, Preamble: e.preamble, Chain: e.chain,
		Receipt: model.Receipt{
			Version: encodingVersion, Dialect: e.Dialect,
			Bytes: len(e.open) + len(closing), SHA256: hex.EncodeToString(digest.Sum(nil)),
		},
	}, nil
}

func (e *Encoder) catchUp(preamble *sessionlog.Preamble, history []sessionlog.Entry) error {
	if preamble == nil {
		return sessionlog.Fail(model.Invariant, "no request header is logged")
	}
	fresh, restarted := e.cursor.Advance(history)
	if restarted || preamble != e.preamble {
		if err := e.start(preamble); err != nil {
			return err
		}
		fresh = history
	}
	for _, entry := range fresh {
		if err := e.add(entry); err != nil {
			return err
		}
	}
	if len(e.awaited) > 0 {
		return sessionlog.Fail(model.Invariant, "call %s has no result", e.awaited[0])
	}
	return nil
}

func (e *Encoder) thinks() bool {
	effort := e.preamble.Config.ReasoningEffort
	return e.Dialect == DeepSeek && effort != "off"
}

func (e *Encoder) start(p *sessionlog.Preamble) error {
	e.preamble, e.open, e.chain, e.empty, e.awaited, e.images = p, nil, 0, true, nil, nil
	e.digest = sha256.New().(hash.Cloner)

	head := struct {
		Model         string            `json:"model"`
		Stream        bool              `json:"stream"`
		StreamOptions map[string]bool   `json:"stream_options"`
		Thinking      map[string]string `json:"thinking,omitempty"`
		Effort        string            `json:"reasoning_effort,omitempty"`
		Temperature   *float64          `json:"temperature,omitempty"`
		MaxTokens     int               `json:"max_tokens,omitempty"`
		Stop          []string          `json:"stop,omitempty"`
		Tools         []wireTool        `json:"tools,omitempty"`
	}{
		Model: p.Config.Model, Stream: true, StreamOptions: map[string]bool{"include_usage": true},
		Temperature: p.Config.Temperature, MaxTokens: p.Config.MaxTokens, Stop: p.Config.Stop,
	}
	if p.Config.ReasoningEffort != "off" {
		head.Effort = p.Config.ReasoningEffort
	}
	if e.thinks() {
		head.Thinking = map[string]string{"type": "enabled"}
	} else if e.Dialect == DeepSeek {
		head.Thinking = map[string]string{"type": "disabled"}
	}
	for _, spec := range p.Tools {
		head.Tools = append(head.Tools, wireTool{"function", spec})
	}
	object, err := sessionlog.Marshal(head)
	if err != nil {
		return err
	}
	e.write(append(object[:len(object)-1], `,"messages":[`...))
	if p.System == "" {
		return nil
	}
	return e.writeMessage(wireMessage{Role: "system", Content: p.System})
}

func (e *Encoder) add(entry sessionlog.Entry) error {
	e.chain = e.chain.Next(entry.Seq)
	m := entry.Message
	if m.Role == "assistant" && len(m.Content) == 0 {
		return nil
	}
	wire := wireMessage{Role: m.Role, Content: m.Text()}
	if m.Source.Kind == sessionlog.FromTool {
		at := slices.Index(e.awaited, m.Source.CallID)
		if at < 0 {
			return sessionlog.Fail(model.Invariant, "event %d answers no call", entry.Seq)
		}
		e.awaited = slices.Delete(e.awaited, at, at+1)
		wire.Role, wire.ToolCallID, wire.Content = "tool", m.Source.CallID, cmp.Or(m.Text(), "(no output)")
	} else if len(e.awaited) > 0 {
		return sessionlog.Fail(model.Invariant, "event %d comes between call %s and its result", entry.Seq, e.awaited[0])
	}
	for _, block := range m.Calls() {
		call := wireCall{ID: block.ID, Type: "function"}
		call.Function.Name, call.Function.Arguments = block.Name, block.Arguments
		wire.ToolCalls = append(wire.ToolCalls, call)
		e.awaited = append(e.awaited, block.ID)
	}
	if reasoning := sessionlog.Join(m.Content, sessionlog.ReasoningBlock); reasoning != "" || e.thinks() && m.Role == "assistant" {
		wire.Reasoning = &reasoning
	}
	e.collectImages(m.Content)
	return cmp.Or(e.writeMessage(wire), e.writeImages())
}

func (e *Encoder) writeMessage(m wireMessage) error {
	object, err := sessionlog.Marshal(m)
	if err != nil {
		return err
	}
	if !e.empty {
		e.write([]byte(","))
	}
	e.empty = false
	e.write(object)
	return nil
}

func (e *Encoder) write(part []byte) {
	e.open = append(e.open, part...)
	e.digest.Write(part)
}
