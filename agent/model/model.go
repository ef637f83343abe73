// Package model is what the loop needs from a language model, whatever its wire format. Start with [Client], and with
// [Prepare], which makes every request.
package model

import (
	"context"
	"slices"

	"github.com/dshfs/dshfs/sessionlog"
)

// Client talks to one model on behalf of one session.
type Client interface {
	Info() Info
	// Encode turns logged state into a request body. When history has only grown
	// since the last call, it costs no more than the new entries.
	Encode(preamble *sessionlog.Preamble, history []sessionlog.Entry) (Body, error)
	// Send makes one attempt, and calls onChunk as the reply arrives. With an
	// error, the reply holds the text and reasoning so far and no calls.
	Send(ctx context.Context, body Body, onChunk func(sessionlog.Chunk)) (Reply, error)
}

// Info describes a model.
type Info struct {
	Name          string // as --model takes it
	Config        sessionlog.ModelConfig
	ContextWindow int
}

// Body is an encoded request, and evidence of what went into it.
type Body struct {
	Parts    [][]byte // concatenated on the wire
	Preamble *sessionlog.Preamble
	Chain    sessionlog.Chain // of the entries in Parts
	Tokens   int              // estimated
	Receipt  Receipt
}

// ReceiptEvent is logged before each request.
const ReceiptEvent = "dsh/request"

// Receipt lets a reader of the log prove that it rebuilt a request byte for byte.
type Receipt struct {
	Version int    `json:"version"`
	Dialect string `json:"dialect"`
	Bytes   int    `json:"bytes"`
	SHA256  string `json:"sha256"`
	Aside   *Aside `json:"aside,omitempty"`
	// ReplayFrom is the first event whose signed reasoning was sent back. It is 0 until a provider refuses some.
	ReplayFrom int `json:"replayFrom,omitempty"`
}

// Aside is a request outside the conversation, such as for a summary: the start
// of history, which the provider has cached, and then one instruction.
type Aside struct {
	Entries     int    `json:"entries"`
	Instruction string `json:"instruction"`
	MaxTokens   int    `json:"maxTokens"`
}

// AsideSource is the plugin name on the message that holds an aside's instruction.
const AsideSource = "aside"

// Request returns what to encode for the aside or, if there is none, for the next step.
func (a *Aside) Request(view sessionlog.View) (*sessionlog.Preamble, []sessionlog.Entry) {
	if a == nil || view.Preamble == nil {
		return view.Preamble, view.History
	}
	preamble := *view.Preamble
	preamble.Config.MaxTokens = a.MaxTokens
	view.History = view.History[:max(0, min(a.Entries, len(view.History)))]
	instruction := sessionlog.Entry{
		Seq: view.NextSeq, Chain: view.Chain().Next(view.NextSeq),
		Message: new(sessionlog.PluginMessage(AsideSource, a.Instruction)),
	}
	return &preamble, append(slices.Clip(view.History), instruction)
}

// Prepare encodes the request that the log implies, checks it against the log,
// and records its receipt. Every request is made here, so each can be rebuilt.
func Prepare(client Client, log *sessionlog.Log, aside *Aside) (Body, error) {
	preamble, history := aside.Request(log.View())
	body, err := client.Encode(preamble, history)
	if err != nil {
		return Body{}, err
	}
	if body.Preamble != preamble || body.Chain != (sessionlog.View{History: history}).Chain() {
		return Body{}, sessionlog.Fail(Invariant, "the request is not the one that the log implies")
	}
	body.Receipt.Aside = aside
	if err := log.Add(ReceiptEvent, body.Receipt); err != nil {
		return Body{}, err
	}
	return body, log.Flush()
}

// Reply is what the model said.
type Reply struct {
	Content []sessionlog.Block
	Usage   *sessionlog.Usage
	CutOff  bool // it hit the output limit, so its calls were dropped
}

// Failure codes.
const (
	Auth           = "AUTH"
	Quota          = "QUOTA"
	RateLimit      = "RATE_LIMIT"
	Server         = "SERVER"
	InvalidRequest = "INVALID_REQUEST"
	ContextFull    = "CONTEXT_WINDOW_EXCEEDED"
	Unreachable    = "UNREACHABLE"
	Transport      = "TRANSPORT"
	Timeout        = "TIMEOUT"
	EmptyResponse  = "EMPTY_RESPONSE"
	Malformed      = "MALFORMED_RESPONSE"
	StreamClosed   = "STREAM_CLOSED"
	// StaleReplay means that the provider refused reasoning that it had signed earlier. The client leaves that
	// reasoning out from then on.
	StaleReplay = "STALE_REASONING"
	// BrokenCall means that the model tried to call a tool, and the server could not make a call of it.
	BrokenCall = "BROKEN_TOOL_CALL"
	Invariant  = "INVARIANT"
)

// Failed reports whether err is a failure with this code.
func Failed(err error, code string) bool { return err != nil && sessionlog.AsFailure(err).Code == code }
