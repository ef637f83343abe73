package sessionlog

import (
	"bytes"
	"strconv"
)

// The shapes that make up most of a log, each with its fields in the order that dsh writes them.
// FuzzShortcuts holds them to what encoding/json does.

func (s *scanner) event() (e Event) {
	s.expect(`{"type":`)
	e.Type = s.eventType()
	s.expect(`,"seq":`)
	e.Seq = s.int()
	s.expect(`,"time":`)
	e.Time = s.whole()
	s.expect(`,"data":`)
	e.Data = s.raw()
	if s.has(`,"surfaceOp":"append"`) {
		e.Op = &SurfaceOp{}
	}
	if s.has(`,"sourceEventSeqs":[`) {
		e.Sources = []int{}
		s.list("]", func() { e.Sources = append(e.Sources, s.int()) })
	}
	e.Ignorable = s.has(`,"ignorable":true`)
	s.expect("}")
	return e
}

// eventType spares most events the allocation of their type.
func (s *scanner) eventType() string {
	if s.has(`"` + AssistantChunk + `"`) {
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
		d.Position, d.Message, _ = s.placedMessage()
		if s.has(`,"usage":`) {
			d.Usage = s.usage()
		}
	case *ResultData:
		d.Position, d.Message, d.Meta = s.placedMessage()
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
	if s.has(`,"step":`) {
		p.Step = s.int()
	}
	return p
}

func (s *scanner) placedMessage() (p Position, m Message, meta []byte) {
	p = s.position()
	s.expect(`,"message":`)
	m = s.message()
	if s.has(`,"meta":`) {
		meta = s.raw()
	}
	return p, m, meta
}

func (s *scanner) message() (m Message) {
	s.expect(`{"id":`)
	m.ID, m.Role = s.string(), s.optional(`,"role":`)
	s.expect(`,"content":[`)
	m.Content = s.blocks(maxScanDepth)
	s.expect(`,"source":{"kind":`)
	m.Source = Source{
		s.string(), s.optional(`,"provider":`), s.optional(`,"model":`), s.optional(`,"callId":`), s.optional(`,"plugin":`), s.optional(`,"compactionId":`),
	}
	s.expect("}}")
	return m
}

func (s *scanner) blocks(depth int) []Block {
	blocks := []Block{}
	s.list("]", func() {
		s.expect(`{"type":`)
		b := Block{Type: s.string()}
		if s.has(`,"replay":`) {
			b.Replay = bytes.Clone(s.raw())
		}
		b.Text, b.ID, b.Name = s.optional(`,"text":`), s.optional(`,"id":`), s.optional(`,"name":`)
		b.Arguments, b.ToolCallID = s.optional(`,"arguments":`), s.optional(`,"toolCallId":`)
		if depth > 0 && s.has(`,"content":[`) {
			b.Content = s.blocks(depth - 1)
		}
		b.IsError = s.has(`,"isError":true`)
		s.expect("}")
		blocks = append(blocks, b)
	})
	return blocks
}

func (s *scanner) usage() *Usage {
	count := func(prefix string) int {
		if !s.has(prefix) {
			return 0
		}
		return s.int()
	}
	s.expect(`{"inputTokens":`)
	u := &Usage{
		s.int(), count(`,"outputTokens":`), count(`,"cacheReadTokens":`), count(`,"cacheWriteTokens":`), count(`,"reasoningTokens":`),
		count(`,"pricedTokens":`), 0,
	}
	if s.has(`,"costNanoUsd":`) {
		u.Cost = s.whole()
	}
	s.expect("}")
	return u
}
