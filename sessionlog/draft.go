package sessionlog

import (
	"encoding/json"
	"fmt"
)

// Draft is an event that has no number or time yet. A message is appended to
// history unless Op says otherwise.
type Draft struct {
	Type    string
	Data    any
	Op      *SurfaceOp
	Sources []int
}

func (d Draft) event(seq int, time int64) (Event, error) {
	data, err := Marshal(d.Data)
	if err != nil {
		return Event{}, fmt.Errorf("encode %s: %w", d.Type, err)
	}
	if d.Op == nil && carriesMessage(d.Type) {
		d.Op = &SurfaceOp{}
	}
	return Event{
		Type: d.Type, Seq: seq, Time: time, Data: data, Op: d.Op, Sources: d.Sources, Ignorable: !inFormat(d.Type),
	}, nil
}

// Shadow lists what a replacement hides, as compaction events report it.
type Shadow struct {
	Range struct {
		Start int `json:"start"`
		End   int `json:"end"`
	} `json:"shadowedRange"`
	Seqs   []int `json:"shadowedSeqs"`
	Tokens int   `json:"shadowedTokenCount"`
}

// ShadowOf describes a non-empty span of history.
func ShadowOf(span []Entry) Shadow {
	var s Shadow
	s.Range.Start, s.Range.End = span[0].Seq, span[len(span)-1].Seq
	for _, entry := range span {
		s.Seqs = append(s.Seqs, entry.Seq)
		s.Tokens += entry.Tokens
	}
	return s
}

// Replace drafts a user message that stands in for the span, and cites it after the given events.
func (s Shadow) Replace(m Message, cite ...int) Draft {
	op := &SurfaceOp{Replace: true, Start: s.Range.Start, End: s.Range.End}
	return Draft{Type: UserMessage, Data: m, Op: op, Sources: append(cite, s.Seqs...)}
}

// Shorten drafts the events that give a tool result other text, and change nothing else about it.
func (e Entry) Shorten(text string) ([]Draft, error) {
	var data map[string]json.RawMessage
	if err := json.Unmarshal(e.data, &data); err != nil {
		return nil, fmt.Errorf("event %d is not a tool result", e.Seq)
	}
	// The event is decoded into maps, so that fields which this package does not know are repeated too.
	var message map[string]any
	if err := json.Unmarshal(data["message"], &message); err != nil {
		return nil, err
	}
	blocks, _ := message["content"].([]any)
	for _, block := range blocks {
		if fields, ok := block.(map[string]any); ok {
			fields["content"] = Text(text)
		}
	}
	var err error
	data["message"], err = Marshal(message)
	return []Draft{
		{Type: CompactionPrune, Data: ShadowOf([]Entry{e})},
		{Type: ToolResult, Data: data, Op: &SurfaceOp{Replace: true, Start: e.Seq, End: e.Seq}, Sources: []int{e.Seq}},
	}, err
}

// closingEvents drafts the events that end a turn which a crash left open.
func (s *State) closingEvents() []Draft {
	if !s.TurnOpen {
		return nil
	}
	var drafts []Draft
	if s.StepOpen {
		for i, call := range s.unanswered {
			text := "Error: the agent stopped before this call began. Nothing was done."
			cause := ToolError{"ToolNotStartedError", "TOOL_NOT_STARTED"}
			if call.approval != "" {
				text = "Error: the agent stopped while this call waited for approval, so it did not run."
			} else if call.started != nil {
				text = "Error: the agent stopped while this call ran. " +
					"It may have taken effect, so check before you repeat it."
				cause = ToolError{"ToolOutcomeUnknownError", "TOOL_OUTCOME_UNKNOWN"}
			}
			m := ResultMessage(call.id, text, true)
			m.ID = fmt.Sprintf("interrupted-tool-result-%s-%d", call.id, s.NextSeq+i)
			data := ResultData{Position: s.Position, Message: m, Error: &cause}
			drafts = append(drafts, Draft{Type: ToolResult, Data: data, Sources: call.started})
		}
		drafts = append(drafts, Draft{Type: StepEnd, Data: s.Position})
	}
	return append(drafts, Draft{Type: TurnEnd, Data: TurnEndData{s.Turn, EndReason{Kind: Interrupted}}})
}

// EmptyInbox drafts the events that cancel every waiting message.
func (v View) EmptyInbox() (drafts []Draft) {
	for _, queue := range []Queue{NextTurn, NextStep} {
		if waiting := len(v.Inbox(queue)); waiting > 0 {
			splice := SpliceData{Target: queue, Removed: waiting, Inserted: []Message{}, Outcome: "canceled"}
			drafts = append(drafts, Draft{Type: InboxSpliced, Data: splice})
		}
	}
	return drafts
}
