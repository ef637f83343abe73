package sessionlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/internal/plain"
)

func parseHeader(line []byte) (Header, error) {
	var h Header
	err := json.Unmarshal(plain.TrimBOM(line), &h)
	switch {
	case h.Version != FormatVersion:
		return h, fmt.Errorf("%w: it has format %d, and this dsh reads format %d",
			ErrUnsupported, h.Version, FormatVersion)
	case err != nil || h.Type != "session" || h.ID == "":
		return h, errors.New("the first line is not a session header")
	}
	return h, nil
}

// parseLine appends the event on a line, or the several that a packed row holds. Their data may share the line's bytes.
func parseLine(events []Event, line []byte, sessionID string) ([]Event, error) {
	r, err := parseRow(line)
	if err != nil {
		return nil, err
	}
	switch r.Type {
	case "":
		return nil, errors.New("the event has no type")
	case "text-chunks", "reasoning-chunks", "tool-call-chunks":
		unpacked, err := unpack(r.Event, r.Seq0, r.Time0)
		return append(events, unpacked...), err
	}
	e, err := upgrade(r.Event, sessionID)
	return append(events, e), err
}

// row is an event, or a packed run of chunks with the number and time of the first.
type row struct {
	Event
	Seq0  int   `json:"seq0"`
	Time0 int64 `json:"time0"`
}

func parseRow(line []byte) (row, error) {
	s := scanner{rest: line}
	if e := s.event(); s.done() {
		return row{Event: e}, nil
	}
	r := row{Event: Event{Seq: -1}}
	err := json.Unmarshal(line, &r)
	return r, err
}

// unpack turns a packed row into its chunk events. Dt has the milliseconds between each and the next.
func unpack(row Event, seq int, time int64) ([]Event, error) {
	var run struct {
		Position
		Index       int
		Dt          []int64
		Texts, Args []string
		ID, Name    string
	}
	if err := json.Unmarshal(row.Data, &run); err != nil {
		return nil, err
	}
	members := append(run.Texts, run.Args...)
	if len(run.Dt) != len(members)-1 {
		return nil, fmt.Errorf("a packed row has %d members and %d gaps", len(members), len(run.Dt))
	}
	events := make([]Event, len(members))
	for i, member := range members {
		chunk := Chunk{Type: strings.TrimSuffix(row.Type, "chunks") + "delta", Index: &run.Index}
		if row.Type == "tool-call-chunks" {
			chunk.ID = &run.ID
			chunk.Name = run.Name
			chunk.Arguments = &member
		} else {
			chunk.Text = member
		}
		if i > 0 {
			time += run.Dt[i-1]
		}
		draft := Draft{Type: AssistantChunk, Data: ChunkData{run.Position, chunk}}
		var err error
		if events[i], err = draft.event(seq+i, time); err != nil {
			return nil, err
		}
	}
	return events, nil
}
