// Package viewmodel is the model that the interactive front ends share. The terminal, the page and an editor differ
// only in how they draw it.
//
// Start with Thread (thread.go), which turns the events of a session log into the items that a person reads. A
// Conversation (conversation.go) is a Thread with an agent behind it: a front end calls Send, Answer and Stop, and
// follows the result with Since. Catalog lists earlier sessions.
package viewmodel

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
	// Boundary is set on a user's message before which the session can be forked. It is the number of the last event
	// that such a fork copies.
	Boundary int `json:"boundary,omitzero"`
}

// Stats are the tokens that a session has used.
type Stats struct {
	Usage   sessionlog.Usage `json:"usage"`
	Context int              `json:"context"` // tokens in the latest request and its reply
	Window  int              `json:"window"`
}

// Thread is a session log as a person reads it. The zero Thread is an empty log. It ignores decoding errors: package
// sessionlog has already checked the events that the model's history depends on, and the rest are only shown.
type Thread struct {
	Items    []Item
	Steps    []Step
	Title    string
	Model    string
	Mode     sandbox.Mode
	Planning bool
	Stats
	// Rev counts changes, and Next is the number of the next event.
	Rev, Next int

	turns     []turn
	turnBegan int64 // when the turn began; 0 once the person's first message of it has been seen
	turnOpen  bool
	boundary  int // the Boundary of the message that starts this turn
	// chunks are the pieces of the reply under way. Only Flush decodes them, so reading an old log skips that work:
	// the finished reply replaces them.
	chunks    []sessionlog.Event
	streaming []int          // the indexes of the items of the reply under way
	calls     map[string]int // the index of each call's item, by call id
	approving string         // the id of the call that last asked for approval
	inbox     map[sessionlog.Queue][]sessionlog.Message
}

// Apply takes the next event. Call Flush before reading Items.
func (t *Thread) Apply(e sessionlog.Event) {
	t.Next = e.Seq + 1
	t.Rev++
	if e.Op != nil && e.Op.Replace {
		return // this changes only the model's history, and the person still sees the original
	}
	t.recordTiming(e)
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
		outcome := decode[struct{ Outcome string }](e).Outcome
		if call := t.call(t.approving); call != nil && outcome == permit.AllowedOnce {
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
		seconds := float64(d.DelayMs) / 1000
		t.Say(Problem, fmt.Sprintf("%v. Retry %d of %d in %.1f s.", d.Failure, d.Retry, d.MaxRetries, seconds))
	case sessionlog.TurnEnd:
		t.withdraw()
		t.turnOpen = false
		t.boundary = e.Seq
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

// streamedKinds has the kind of item that each type of chunk adds to.
var streamedKinds = map[string]Kind{"reasoning-delta": Reasoning, "text-delta": Answer}

// Flush adds what has been streamed of the reply under way to Items.
func (t *Thread) Flush() {
	added := map[Kind][]string{}
	for _, e := range t.chunks {
		chunk := decode[sessionlog.ChunkData](e).Chunk
		if kind, shown := streamedKinds[chunk.Type]; shown && chunk.Text != "" {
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

// touch marks an item as changed, and returns it for the caller to change.
func (t *Thread) touch(index int) *Item {
	t.Rev++
	t.Items[index].Rev = t.Rev
	return &t.Items[index]
}

// streamed returns the item of this kind in the reply under way, which it adds if there is none.
func (t *Thread) streamed(kind Kind) *Item {
	for _, index := range t.streaming {
		if t.Items[index].Kind == kind {
			return t.touch(index)
		}
	}
	item := t.Say(kind, "")
	item.Streaming = true
	t.streaming = append(t.streaming, item.Index)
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
		t.Say(User, m.Text()).Boundary = t.boundary
		t.boundary = 0
		if t.turnBegan != 0 {
			t.turns = append(t.turns, turn{time.UnixMilli(t.turnBegan), m.Text()})
			t.turnBegan = 0
		}
	} else if m.Source.Plugin == app.CommandTopic {
		item := t.streamed(Command)
		_, item.Text, _ = strings.Cut(m.Text(), "\n") // the first line only tells the model that the user ran it
		item.Streaming = false
		t.streaming = nil
	} else {
		t.Say(Notice, m.Text()).Topic = cmp.Or(m.Source.Plugin, m.Source.Kind)
	}
}

// showCommand shows a command of the user's while it runs, with the end of its output so far.
func (t *Thread) showCommand(line, tail string) {
	t.streamed(Command).Text = "$ " + line + "\n" + tail
}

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
	item.Call = newCall(block)
	t.calls[block.ID] = item.Index
	return &item.Call
}

func (t *Thread) call(id string) *Call {
	if index, ok := t.calls[id]; ok {
		return &t.touch(index).Call
	}
	return nil
}

// latestRunning returns the id of the last call that is running. A call that asks a question runs alone, so this tells
// which call a question belongs to.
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

// splice follows a change to the queues of messages that wait for the model.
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
