package sessionlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
)

// upgrade rewrites the shapes that early writers of format 0 used. Current events pass unchanged.
func upgrade(e Event, sessionID string) (Event, error) {
	var data any
	switch {
	case e.Type == TurnEnd:
		data = upgradeTurnEnd(e)
	case e.Type == "steering/message", carriesMessage(e.Type) && !bytes.Contains(e.Data, []byte(`"role":`)):
		data = upgradeMessage(e, sessionID)
		if e.Type == "steering/message" {
			e.Type = UserMessage
		}
	}
	var err error
	if data != nil {
		e.Data, err = Marshal(data)
	}
	return e, err
}

func upgradeMessage(e Event, sessionID string) any {
	var old struct {
		Position
		ID                 string
		Message            json.RawMessage
		Content            json.RawMessage
		Source, Provenance Source
		CallID             string
		IsError            bool
		Usage              *Usage
		Error              *ToolError
		Meta               json.RawMessage
	}
	if err := json.Unmarshal(e.Data, &old); err != nil {
		return nil
	}
	if e.Type == "steering/message" && old.Message != nil {
		return old.Message
	}
	if old.ID != "" || old.Message != nil {
		return nil
	}
	m := Message{Role: "user", Source: old.Source}
	if err := json.Unmarshal(old.Content, &m.Content); err != nil {
		return nil
	}
	m.ID = fmt.Sprintf("legacy-message:%s:%d", sessionID, e.Seq)
	switch e.Type {
	case AssistantMessage:
		m.Role = "assistant"
		m.Source = old.Provenance
		m.Source.Kind = FromModel
		return AssistantData{Position: old.Position, Message: m, Usage: old.Usage}
	case ToolResult:
		m.Source = Source{Kind: FromTool, CallID: old.CallID}
		m.Content = []Block{{Type: ResultBlock, ToolCallID: old.CallID, Content: m.Content, IsError: old.IsError}}
		return ResultData{old.Position, m, old.Error, old.Meta}
	}
	return m
}

func upgradeTurnEnd(e Event) any {
	old, err := Decode[struct {
		Turn   int
		Reason struct {
			EndReason
			Failure       *Failure
			Message, Code string
		}
	}](e)
	r := old.Reason
	switch {
	case err != nil:
		return nil
	case r.Kind == "disposed":
		return TurnEndData{old.Turn, EndReason{Kind: Aborted, Cause: &AbortCause{"disposed"}}}
	case r.Kind == Aborted && r.Cause == nil:
		return TurnEndData{old.Turn, EndReason{Kind: Aborted, Cause: &AbortCause{"legacy"}}}
	case r.Kind == Failed && r.Error == nil:
		failure := cmp.Or(r.Failure, &Failure{Message: r.Message, Code: cmp.Or(r.Code, "UNKNOWN")})
		return TurnEndData{old.Turn, EndReason{Kind: Failed, Error: failure}}
	}
	return nil
}
