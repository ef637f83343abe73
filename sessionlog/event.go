// Package sessionlog is the append-only record of an agent session, in DeepSeek
// Harness's format 0, and the projection that turns it into model history.
//
// Invariants:
//   - Events are numbered from 0 without gaps, and are never changed or removed.
//   - History is a function of the events alone. A writer projects the bytes that
//     it writes, so it sees exactly what a later reader will.
//   - A replacement hides messages and must cite each one.
//   - One process writes a session at a time.
//
// Start with [Store.Create] and [Log.Append] for writing, [Load] for reading, and [State.Apply] for the projection.
// docs/session-log.md specifies the format and what survives a crash.
package sessionlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
)

// FormatVersion is the only log format that this package reads and writes.
const FormatVersion = 0

// Header is the first line of a log.
type Header struct {
	Type            string `json:"type"`
	Version         int    `json:"version"`
	ID              string `json:"id"`
	CreatedAt       int64  `json:"createdAt"`
	Cwd             string `json:"cwd,omitempty"`
	ParentSession   string `json:"parentSession,omitempty"`
	SeedLength      int    `json:"seedLength,omitempty"`
	Origin          string `json:"origin,omitempty"`
	DelegationDepth int    `json:"delegationDepth"`
	AgentPreset     string `json:"agentPreset,omitempty"`
}

// Event is one record. Data stays raw, so types that we do not know survive a fork.
type Event struct {
	Type      string          `json:"type"`
	Seq       int             `json:"seq"`
	Time      int64           `json:"time"` // Unix milliseconds
	Data      json.RawMessage `json:"data"`
	Op        *SurfaceOp      `json:"surfaceOp,omitempty"`
	Sources   []int           `json:"sourceEventSeqs,omitempty"`
	Ignorable bool            `json:"ignorable,omitempty"`
}

// Decode returns the event's data as a T.
func Decode[T any](e Event) (T, error) {
	var scanned T
	if scanData(e.Data, &scanned) {
		return scanned, nil
	}
	var data T
	if err := json.Unmarshal(e.Data, &data); err != nil {
		return data, fmt.Errorf("event %d (%s): %w", e.Seq, e.Type, err)
	}
	return data, nil
}

// SurfaceOp says where a message enters history: at the end, or in place of the
// span from the message of event Start to that of event End.
type SurfaceOp struct {
	Replace    bool
	Start, End int
}

// MarshalJSON writes "append" or the replacement object.
func (op SurfaceOp) MarshalJSON() ([]byte, error) {
	if !op.Replace {
		return []byte(`"append"`), nil
	}
	return fmt.Appendf(nil, `{"op":"replace","start":%d,"end":%d}`, op.Start, op.End), nil
}

// UnmarshalJSON reads either form.
func (op *SurfaceOp) UnmarshalJSON(raw []byte) error {
	if string(raw) == `"append"` {
		return nil
	}
	var wire struct {
		Op         string
		Start, End int
	}
	if err := json.Unmarshal(raw, &wire); err != nil || wire.Op != "replace" {
		return fmt.Errorf("unknown surfaceOp %.60s", raw)
	}
	*op = SurfaceOp{Replace: true, Start: wire.Start, End: wire.End}
	return nil
}

// Marshal is json.Marshal without HTML escaping, which would bloat source code.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return buf.Bytes()[:buf.Len()-1], nil
}

// Each yields the data of the events of one type, in order. It passes over any that is not a T.
func Each[T any](events []Event, eventType string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, e := range events {
			if e.Type != eventType {
				continue
			}
			data, err := Decode[T](e)
			if err != nil {
				continue
			}
			if !yield(data) {
				return
			}
		}
	}
}

// Own returns a session's events without those that it was forked from.
func (h Header) Own(events []Event) []Event { return events[max(0, min(h.SeedLength, len(events))):] }
