// Package view is what the interactive front ends share. A Thread is a session
// log as a person reads it, and a Conversation is a session that they can talk to.
// The terminal, the page and an editor differ only in how they draw these.
package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/compact"
	"github.com/dshfs/dshfs/internal/agent/core/permit"
	"github.com/dshfs/dshfs/internal/agent/core/provider"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/tools/codemode"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/sessionlog"
)

// Kind is what an item is.
type Kind string

// The kinds of item.
const (
	User      Kind = "user"
	Answer    Kind = "answer" // Markdown
	Reasoning Kind = "reasoning"
	Tool      Kind = "tool"
	Notice    Kind = "notice" // from the harness to the model
	Info      Kind = "info"   // from dsh to the user
	Problem   Kind = "problem"
	Withdrawn Kind = "withdrawn" // the start of a reply that then failed
	Unsent    Kind = "unsent"    // a message that still waited when its turn was stopped
	Command   Kind = "command"   // the user's own: "$ ", the command, and its output on the next lines
	Changes   Kind = "changes"
)

// Item is one thing in a conversation. It keeps its Index, and gets a greater Rev whenever it changes.
type Item struct {
	Index int    `json:"index"`
	Rev   int    `json:"rev"`
	Kind  Kind   `json:"kind"`
	Text  string `json:"text,omitzero"`
	// Topic names a notice.
	Topic     string   `json:"topic,omitzero"`
	Streaming bool     `json:"streaming,omitzero"`
	Call      Call     `json:"call,omitzero"`
	Changes   []Change `json:"changes,omitempty"`
	// Boundary is set on a user's message before which the session can be forked. It is the last event to copy.
	Boundary int `json:"boundary,omitzero"`
}

// Figures are what a session has used.
type Figures struct {
	Usage   sessionlog.Usage `json:"usage"`
	Context int              `json:"context"` // tokens in the latest request and its reply
	Window  int              `json:"window"`
}

// Thread projects events. The zero Thread is an empty log.
// It ignores decoding errors: the log has checked what history rests on, and the rest is only shown.
type Thread struct {
	Items    []Item
	Steps    []Step
	Title    string
	Model    string
	Mode     sandbox.Mode
	Planning bool
	Figures
	// Rev counts changes, and Next is the number of the next event.
	Rev, Next int

	turns     []turn
	turnBegan int64 // until the turn has a message of the person's
	turnOpen  bool
	boundary  int                // for the message that starts this turn
	chunks    []sessionlog.Event // not decoded until somebody looks, since a finished reply replaces them
	streaming []int              // the items of the reply under way
	calls     map[string]int     // items, by call id
	approving string             // the call of the latest approval
	inbox     map[sessionlog.Queue][]sessionlog.Message
}

// Apply takes the next event. Call Settle before reading Items.
func (t *Thread) Apply(e sessionlog.Event) {
	t.Next = e.Seq + 1
	t.Rev++
	if e.Op != nil && e.Op.Replace {
		return // the person still sees the original
	}
	t.time(e)
	switch e.Type {
	case sessionlog.AssistantChunk:
		t.chunks = append(t.chunks, e)
	case sessionlog.TurnStart:
		t.turnOpen, t.turnBegan = true, e.Time
	case sessionlog.UserMessage:
		t.message(decode[sessionlog.Message](e))
	case sessionlog.AssistantMessage:
		t.reply(decode[sessionlog.AssistantData](e))
	case sessionlog.ToolCall:
		if call := t.call(decode[struct{ CallID string }](e).CallID); call != nil {
			call.State, call.Started = Running, e.Time
		}
	case sessionlog.ApprovalAsked:
		t.approving = decode[struct{ CallID string }](e).CallID
		if call := t.call(t.approving); call != nil {
			call.State = Waiting
		}
	case sessionlog.ApprovalDecided:
		if call := t.call(t.approving); call != nil && decode[struct{ Outcome string }](e).Outcome == permit.AllowedOnce {
			call.State = Running
		}
	case sessionlog.ToolResult:
		t.result(e)
	case codemode.StartEvent:
		d := decode[codemode.Dispatch](e)
		call := t.addCall(sessionlog.Block{ID: d.ID, Name: d.Name, Arguments: string(d.Arguments)})
		call.State, call.Started = Running, e.Time
	case codemode.EndEvent:
		d := decode[codemode.Dispatch](e)
		if call := t.call(d.ID); call != nil {
			call.finish(sessionlog.Join(d.Content, sessionlog.TextBlock), d.IsError != nil && *d.IsError, nil, e.Time)
		}
	case sessionlog.Retry:
		d := decode[sessionlog.RetryData](e)
		t.withdraw()
		t.Say(Problem, fmt.Sprintf("%v. Retry %d of %d in %.1f s.", d.Failure, d.Retry, d.MaxRetries, float64(d.DelayMs)/1000))
	case sessionlog.TurnEnd:
		t.withdraw()
		t.turnOpen, t.boundary = false, e.Seq
		t.ended(decode[sessionlog.TurnEndData](e).Reason)
	case sessionlog.CompactionSummary:
		d := decode[compact.SummaryData](e)
		t.Usage = t.Usage.Plus(*cmp.Or(d.Usage, &sessionlog.Usage{}))
		t.Context = max(0, t.Context-d.Tokens+sessionlog.Estimate(d.Summary))
		t.Say(Info, fmt.Sprintf("Compacted: the model's notes now stand in for %d earlier messages.", len(d.Seqs)))
	case sessionlog.CompactionEnd:
		if d := decode[compact.MarkData](e); d.Error != "" {
			t.Say(Problem, "The summary failed: "+d.Error)
		}
	case sessionlog.InboxSpliced:
		t.splice(decode[sessionlog.SpliceData](e))
	case sessionlog.Title:
		t.Title = decode[struct{ Title string }](e).Title
	case sessionlog.RequestContext:
		d := decode[sessionlog.ContextData](e)
		t.Model, t.Window = provider.Join(d.Provider, d.Model), d.ContextWindow
	case planning.ModeEvent:
		t.Planning = decode[planning.ModeState](e).Active
	case sessionlog.SandboxMode:
		t.Mode = decode[struct{ Mode sandbox.Mode }](e).Mode
	}
}

func decode[T any](e sessionlog.Event) T {
	data, _ := sessionlog.Decode[T](e)
	return data
}

// Settle brings the reply under way into Items.
func (t *Thread) Settle() {
	added := map[Kind][]string{}
	for _, e := range t.chunks {
		chunk := decode[sessionlog.ChunkData](e).Chunk
		if kind, shown := map[string]Kind{"reasoning-delta": Reasoning, "text-delta": Answer}[chunk.Type]; shown && chunk.Text != "" {
			added[kind] = append(added[kind], chunk.Text)
		}
	}
	t.chunks = t.chunks[:0]
	for _, kind := range []Kind{Reasoning, Answer} {
		if added[kind] != nil {
			t.streamed(kind).Text += strings.Join(added[kind], "")
		}
	}
}

// Say adds an item.
func (t *Thread) Say(kind Kind, text string) *Item {
	t.Items = append(t.Items, Item{Index: len(t.Items), Kind: kind, Text: text})
	return t.touch(len(t.Items) - 1)
}

func (t *Thread) touch(index int) *Item {
	t.Rev++
	t.Items[index].Rev = t.Rev
	return &t.Items[index]
}

// streamed returns the item of this kind in the reply under way.
func (t *Thread) streamed(kind Kind) *Item {
	for _, index := range t.streaming {
		if t.Items[index].Kind == kind {
			return t.touch(index)
		}
	}
	item := t.Say(kind, "")
	item.Streaming, t.streaming = true, append(t.streaming, item.Index)
	return item
}

// withdraw drops what was streamed and never became a message, as the model's history does.
func (t *Thread) withdraw() {
	for _, index := range t.streaming {
		if item := t.touch(index); item.Streaming {
			item.Kind, item.Text, item.Streaming = Withdrawn, "", false
		}
	}
	t.chunks, t.streaming = t.chunks[:0], nil
}

func (t *Thread) message(m sessionlog.Message) {
	if m.Source.Kind == sessionlog.FromUser {
		t.Say(User, m.Text()).Boundary, t.boundary = t.boundary, 0
		if t.turnBegan != 0 {
			t.turns, t.turnBegan = append(t.turns, turn{time.UnixMilli(t.turnBegan), m.Text()}), 0
		}
	} else if m.Source.Plugin == app.CommandTopic {
		item := t.streamed(Command)
		_, item.Text, _ = strings.Cut(m.Text(), "\n") // after the line that tells the model whose it is
		item.Streaming, t.streaming = false, nil
	} else {
		t.Say(Notice, m.Text()).Topic = cmp.Or(m.Source.Plugin, m.Source.Kind)
	}
}

func (t *Thread) showCommand(line, tail string) { t.streamed(Command).Text = "$ " + line + "\n" + tail }

func (t *Thread) reply(d sessionlog.AssistantData) {
	finish := func(kind Kind, block string) {
		if text := sessionlog.Join(d.Message.Content, block); strings.TrimSpace(text) != "" {
			item := t.streamed(kind)
			item.Text, item.Streaming = text, false
		}
	}
	finish(Reasoning, sessionlog.ReasoningBlock)
	finish(Answer, sessionlog.TextBlock)
	t.withdraw()
	clear(t.calls)
	for _, block := range d.Message.Calls() {
		t.addCall(block)
	}
	if d.Usage != nil {
		t.Usage, t.Context = t.Usage.Plus(*d.Usage), d.Usage.Total()
		t.step().Usage = *d.Usage
	}
}

func (t *Thread) addCall(block sessionlog.Block) *Call {
	if t.calls == nil {
		t.calls = map[string]int{}
	}
	item := t.Say(Tool, "")
	item.Call, t.calls[block.ID] = newCall(block), item.Index
	return &item.Call
}

func (t *Thread) call(id string) *Call {
	if index, ok := t.calls[id]; ok {
		return &t.touch(index).Call
	}
	return nil
}

// latestRunning returns the id of the call that asks a question, since such a call runs alone.
func (t *Thread) latestRunning() string {
	for i := len(t.Items) - 1; i >= 0; i-- {
		if t.Items[i].Call.State == Running {
			return t.Items[i].Call.ID
		}
	}
	return ""
}

func (t *Thread) result(e sessionlog.Event) {
	d := decode[sessionlog.ResultData](e)
	if call := t.call(d.Message.Source.CallID); call != nil {
		call.finish(d.Message.Text(), d.Error != nil, d.Meta, e.Time)
		step := t.step()
		step.Tools = append(step.Tools, Span{call.Name, call.Subject, cmp.Or(call.Started, e.Time), e.Time, call.State})
	}
}

func (t *Thread) ended(end sessionlog.EndReason) {
	switch {
	case end.Kind == sessionlog.Completed:
	case end.Kind == sessionlog.Aborted:
		t.Say(Info, "Stopped.")
	case end.Kind == sessionlog.Interrupted:
		t.Say(Problem, "dsh was ended during this turn.")
	case end.Error != nil:
		t.Say(Problem, end.Error.Error())
	case end.Kind != sessionlog.Failed:
		t.Say(Problem, app.Explain(end).Error())
	}
}

func (t *Thread) splice(d sessionlog.SpliceData) {
	if t.inbox == nil {
		t.inbox = map[sessionlog.Queue][]sessionlog.Message{}
	}
	if queue := t.inbox[d.Target]; d.Start+d.Removed <= len(queue) {
		for _, m := range queue[d.Start : d.Start+d.Removed] {
			if d.Outcome == "canceled" && m.Source.Kind == sessionlog.FromUser {
				t.Say(Unsent, m.Text())
			}
		}
		t.inbox[d.Target] = append(append(queue[:d.Start:d.Start], d.Inserted...), queue[d.Start+d.Removed:]...)
	}
}

// Queued returns what the user has sent and the model has not been given yet.
func (t *Thread) Queued() (texts []string) {
	for _, queue := range []sessionlog.Queue{sessionlog.NextStep, sessionlog.NextTurn} {
		for _, m := range t.inbox[queue] {
			if m.Source.Kind == sessionlog.FromUser {
				texts = append(texts, m.Text())
			}
		}
	}
	return texts
}
