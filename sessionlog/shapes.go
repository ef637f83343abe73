package sessionlog

import (
	"bytes"
	"strconv"
)

// The shapes that make up most of a log, each with its fields in the order that dsh writes them.
// FuzzShortcuts checks that they agree with encoding/json.

func (s *scanner) event() (e Event) {
	s.expect(`{"type":`)
	e.Type = s.eventType()
	s.expect(`,"seq":`)
	e.Seq = s.int()
	s.expect(`,"time":`)
	e.Time = s.number()
	s.expect(`,"data":`)
	e.Data = s.raw()
	if s.accept(`,"surfaceOp":"append"`) {
		e.Op = &SurfaceOp{}
	}
	if s.accept(`,"sourceEventSeqs":[`) {
		e.Sources = []int{}
		s.list("]", func() { e.Sources = append(e.Sources, s.int()) })
	}
	e.Ignorable = s.accept(`,"ignorable":true`)
	s.expect("}")
	return e
}

// eventType spares most events the allocation of their type.
func (s *scanner) eventType() string {
	if s.accept(`"` + AssistantChunk + `"`) {
		return AssistantChunk
	}
	return s.string()
}

// AppendLine is Marshal and a newline, without a second pass over the data.
func (e Event) AppendLine(line []byte) []byte {
	quotedType, _ := Marshal(e.Type) // a string always encodes
	line = append(append(line, `{"type":`...), quotedType...)
	line = strconv.AppendInt(append(line, `,"seq":`...), int64(e.Seq), 10)
	line = strconv.AppendInt(append(line, `,"time":`...), e.Time, 10)
	line = append(append(line, `,"data":`...), e.Data...)
	if e.Data == nil {
		line = append(line, "null"...)
	}
	if e.Op != nil {
		op, _ := e.Op.MarshalJSON() // it never fails
		line = append(append(line, `,"surfaceOp":`...), op...)
	}
	if len(e.Sources) > 0 {
		sources, _ := Marshal(e.Sources)
		line = append(append(line, `,"sourceEventSeqs":`...), sources...)
	}
	if e.Ignorable {
		line = append(line, `,"ignorable":true`...)
	}
	return append(line, "}\n"...)
}

// scanData fills in data if it has one of the common types, and reports whether it did.
func scanData(raw []byte, data any) bool {
	s := &scanner{rest: raw}
	switch d := data.(type) {
	case *Message:
		*d = s.message()
		return s.done()
	case *Position:
		*d = s.position()
	case *CallData:
		*d = CallData{s.position(), s.optional(`,"callId":`), s.optional(`,"name":`), s.optional(`,"arguments":`)}
	case *AssistantData:
		d.Position, d.Message, _ = s.messageData()
		if s.accept(`,"usage":`) {
			d.Usage = s.usage()
		}
	case *ResultData:
		d.Position, d.Message, d.Meta = s.messageData()
	default:
		return false
	}
	s.expect("}")
	return s.done()
}

// position reads the opening of an event's data.
func (s *scanner) position() (p Position) {
	s.expect(`{"turn":`)
	p.Turn = s.int()
	if s.accept(`,"step":`) {
		p.Step = s.int()
	}
	return p
}

// messageData reads the fields that assistant/message and tool/result start with.
func (s *scanner) messageData() (p Position, m Message, meta []byte) {
	p = s.position()
	s.expect(`,"message":`)
	m = s.message()
	if s.accept(`,"meta":`) {
		meta = s.raw()
	}
	return p, m, meta
}

func (s *scanner) message() (m Message) {
	s.expect(`{"id":`)
	m.ID = s.string()
	m.Role = s.optional(`,"role":`)
	s.expect(`,"content":[`)
	m.Content = s.blocks(maxScanDepth)
	s.expect(`,"source":{"kind":`)
	m.Source.Kind = s.string()
	m.Source.Provider = s.optional(`,"provider":`)
	m.Source.Model = s.optional(`,"model":`)
	m.Source.CallID = s.optional(`,"callId":`)
	m.Source.Plugin = s.optional(`,"plugin":`)
	m.Source.CompactionID = s.optional(`,"compactionId":`)
	s.expect("}}")
	return m
}

func (s *scanner) blocks(depth int) []Block {
	blocks := []Block{}
	s.list("]", func() {
		s.expect(`{"type":`)
		b := Block{Type: s.string()}
		if s.accept(`,"replay":`) {
			b.Replay = bytes.Clone(s.raw())
		}
		b.Text = s.optional(`,"text":`)
		b.ID = s.optional(`,"id":`)
		b.Name = s.optional(`,"name":`)
		b.Arguments = s.optional(`,"arguments":`)
		b.ToolCallID = s.optional(`,"toolCallId":`)
		if depth > 0 && s.accept(`,"content":[`) {
			b.Content = s.blocks(depth - 1)
		}
		b.IsError = s.accept(`,"isError":true`)
		s.expect("}")
		blocks = append(blocks, b)
	})
	return blocks
}

func (s *scanner) usage() *Usage {
	count := func(prefix string) int {
		if !s.accept(prefix) {
			return 0
		}
		return s.int()
	}
	s.expect(`{"inputTokens":`)
	u := &Usage{Input: s.int()}
	u.Output = count(`,"outputTokens":`)
	u.CacheRead = count(`,"cacheReadTokens":`)
	u.CacheWrite = count(`,"cacheWriteTokens":`)
	u.Reasoning = count(`,"reasoningTokens":`)
	u.Priced = count(`,"pricedTokens":`)
	if s.accept(`,"costNanoUsd":`) {
		u.Cost = s.number()
	}
	s.expect("}")
	return u
}
