package sessionlog

import (
	"errors"
	"fmt"
	"slices"
)

// State projects events one at a time. The zero State is an empty log.
type State struct {
	View
	unanswered []openCall // of the latest assistant message
	lastType   string
	lastTime   int64
	shared     bool // a view has been handed out since History was last copied
}

type openCall struct {
	id, name string
	started  []int // its tool/call event, once there is one
	// approval is the id of the approval that it is waiting for. The answer is synced before the call runs, so a call
	// that still waits in a crashed log did not run.
	approval string
}

// Apply takes the next event. After an error the state is as it was. A replacement changes History in place.
func (s *State) Apply(e Event) error {
	if e.Seq != s.NextSeq {
		return fmt.Errorf("expected event %d, found event %d", s.NextSeq, e.Seq)
	}
	if err := s.apply(e); err != nil {
		return err
	}
	s.NextSeq++
	s.lastType = e.Type
	s.lastTime = e.Time
	return nil
}

func (s *State) apply(e Event) error {
	if carriesMessage(e.Type) {
		return s.applyMessage(e)
	}
	if (e.Op != nil || e.Sources != nil) && inFormat(e.Type) {
		return fmt.Errorf("event %d (%s) cannot enter history", e.Seq, e.Type)
	}
	switch e.Type {
	case TurnStart:
		return with(e, func(p Position) {
			s.Position = p
			s.TurnOpen = true
		})
	case TurnEnd:
		return with(e, func(d TurnEndData) {
			s.TurnOpen, s.StepOpen = false, false
			s.LastEnd = d.Reason
		})
	case StepStart:
		return with(e, func(p Position) {
			s.Position = p
			s.StepOpen = true
			s.unanswered = nil
		})
	case StepEnd:
		s.StepOpen = false
	case ToolCall:
		return with(e, func(d CallData) {
			if i := s.findCall(d.CallID); i >= 0 {
				s.unanswered[i].started = []int{e.Seq}
			}
		})
	case ApprovalAsked, ApprovalDecided:
		// Another writer of this format may log these in another shape, which is no reason to refuse its log.
		_ = with(e, func(d struct{ ID, CallID string }) {
			for i, call := range s.unanswered {
				if e.Type == ApprovalAsked && call.id == d.CallID {
					s.unanswered[i].approval = d.ID
				} else if e.Type == ApprovalDecided && call.approval == d.ID {
					s.unanswered[i].approval = ""
				}
			}
		})
	case RequestHeader:
		return with(e, func(d HeaderData) {
			s.Tokens += d.Header.Estimate() - s.Preamble.Estimate()
			s.Preamble = &d.Header
		})
	case RequestContext:
		return with(e, func(d ContextData) { s.Context = d })
	case Title:
		return with(e, func(d struct{ Title string }) { s.Title = d.Title })
	case CompactionSummary:
		return with(e, func(d struct{ Usage Usage }) { s.Usage = s.Usage.Plus(d.Usage) })
	case InboxSpliced:
		return s.splice(e)
	case "request/header-delta", "mode/set":
		// Skipping these would silently rebuild the wrong requests.
		return fmt.Errorf("event %d has the retired type %s", e.Seq, e.Type)
	}
	return nil
}

// with calls use with the event's data, if that is a T.
func with[T any](e Event, use func(T)) error {
	data, err := Decode[T](e)
	if err == nil {
		use(data)
	}
	return err
}

func (s *State) findCall(id string) int {
	return slices.IndexFunc(s.unanswered, func(c openCall) bool { return c.id == id })
}

func (s *State) splice(e Event) error {
	d, err := Decode[SpliceData](e)
	if err != nil {
		return err
	}
	queue := &s.nextStep
	if d.Target == NextTurn {
		queue = &s.nextTurn
	}
	if d.Start < 0 || d.Removed < 0 || d.Removed > len(*queue)-d.Start {
		return fmt.Errorf("event %d reaches outside the inbox", e.Seq)
	}
	*queue = slices.Concat((*queue)[:d.Start], d.Inserted, (*queue)[d.Start+d.Removed:])
	return nil
}

func (s *State) applyMessage(e Event) error {
	var d AssistantData // a result's message sits under the same key
	var err error
	if e.Type == UserMessage {
		d.Message, err = Decode[Message](e)
	} else {
		d, err = Decode[AssistantData](e)
	}
	if err != nil {
		return err
	}
	entry := Entry{Seq: e.Seq, Message: &d.Message, Tokens: Estimate(d.Message.Content)}
	if e.Type == ToolResult {
		entry.data = e.Data
	}
	err = checkMessage(e, &d.Message)
	if err == nil && e.Op.Replace {
		err = s.replace(e, entry)
	}
	if err != nil {
		return fmt.Errorf("event %d (%s) %w", e.Seq, e.Type, err)
	}
	if !e.Op.Replace {
		s.push(entry)
	}
	if d.Usage != nil {
		s.Usage = s.Usage.Plus(*d.Usage)
		s.Tokens = d.Usage.Total()
	}
	return nil
}

func checkMessage(e Event, m *Message) error {
	switch {
	case e.Op == nil:
		return errors.New("has no surfaceOp")
	case m.ID == "":
		return errors.New("has no message id")
	case slices.ContainsFunc(e.Sources, func(seq int) bool { return seq < 0 || seq >= e.Seq }):
		return errors.New("cites an event that is not before it")
	case e.Type == ToolResult && (len(m.Content) != 1 || m.Content[0].Type != ResultBlock ||
		m.Content[0].ToolCallID != m.Source.CallID):
		return errors.New("must hold exactly the result of its call")
	}
	return nil
}

func (s *State) push(entry Entry) {
	if i := s.findCall(entry.Message.Source.CallID); i >= 0 && entry.data != nil {
		entry.Tool = s.unanswered[i].name
		s.unanswered = slices.Delete(s.unanswered, i, i+1)
	}
	for _, call := range entry.Message.Calls() {
		s.unanswered = append(s.unanswered, openCall{id: call.ID, name: call.Name})
	}
	entry.Chain = s.Chain().Next(entry.Seq)
	s.History = append(s.History, entry)
	s.Tokens += entry.Tokens
}

func (s *State) replace(e Event, entry Entry) error {
	position := func(seq int) int {
		i := len(s.History) - 1 // most replacements are of a new result, so the search starts at the end
		for i >= 0 && s.History[i].Seq != seq {
			i--
		}
		return i
	}
	first, last := position(e.Op.Start), position(e.Op.End)
	if first < 0 || last < first {
		return fmt.Errorf("replaces %d to %d, which is no span of history", e.Op.Start, e.Op.End)
	}
	hidden := s.History[first : last+1]
	cited := slices.Sorted(slices.Values(e.Sources))
	saved := 0
	for _, old := range hidden {
		if _, ok := slices.BinarySearch(cited, old.Seq); !ok {
			return fmt.Errorf("hides event %d without citing it", old.Seq)
		}
		saved += old.Tokens
	}
	if e.Type == ToolResult {
		if len(hidden) != 1 || hidden[0].Message.Source.CallID != entry.Message.Source.CallID {
			return errors.New("may replace only the result of the same call")
		}
		entry.Tool = hidden[0].Tool
	}
	if s.shared {
		s.History = slices.Clone(s.History)
		s.shared = false
	}
	s.History = slices.Replace(s.History, first, last+1, entry)
	for i := first; i < len(s.History); i++ {
		s.History[i].Chain = chainOf(s.History[:i]).Next(s.History[i].Seq)
	}
	s.Tokens = max(0, s.Tokens+entry.Tokens-saved)
	return nil
}
