package sessionlog

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Position places an event in the loop. Turns count from 1, and steps from 1 in each turn.
// It is the whole data of turn/start, step/start and step/end.
type Position struct {
	Turn int `json:"turn"`
	Step int `json:"step,omitempty"`
}

// TurnEndData is the data of turn/end.
type TurnEndData struct {
	Turn   int       `json:"turn"`
	Reason EndReason `json:"reason"`
}

// EndReason says why a turn ended.
type EndReason struct {
	Kind  EndKind     `json:"kind"`
	Error *Failure    `json:"error,omitempty"`
	Cause *AbortCause `json:"reason,omitempty"`
}

// AbortCause says who cancelled a turn.
type AbortCause struct {
	Kind string `json:"kind"`
}

// EndKind is an open set: readers must expect others.
type EndKind string

// The ways in which dsh ends a turn.
const (
	Completed    EndKind = "completed"
	MaxTokens    EndKind = "max-tokens"
	Failed       EndKind = "error"
	Aborted      EndKind = "aborted"
	Interrupted  EndKind = "interrupted" // written by crash repair
	StepBudget   EndKind = "step-budget"
	TokenBudget  EndKind = "token-budget"
	RepeatedCall EndKind = "repeated-call"
)

// Failure is an error with a stable code.
type Failure struct {
	Message      string `json:"message"`
	Code         string `json:"code"`
	Status       int    `json:"status,omitempty"`
	RetryAfterMs int64  `json:"providerRetryAfterMs,omitempty"`
}

func (f *Failure) Error() string { return f.Code + ": " + f.Message }

// Fail makes a failure with a formatted message.
func Fail(code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsFailure returns the failure in err, or wraps an error that has no code.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return Fail("UNKNOWN", "%v", err)
}

// Usage counts the tokens of one request, or of several. Input leaves out what was read from the cache or written to
// it.
type Usage struct {
	Input      int `json:"inputTokens"`
	Output     int `json:"outputTokens"`
	CacheRead  int `json:"cacheReadTokens,omitempty"`
	CacheWrite int `json:"cacheWriteTokens,omitempty"`
	Reasoning  int `json:"reasoningTokens,omitempty"` // a part of Output
	// Priced is the part of Total whose price was known, and Cost is that price, in billionths of a US dollar.
	Priced int   `json:"pricedTokens,omitempty"`
	Cost   int64 `json:"costNanoUsd,omitempty"`
}

// Sent is every token of the request, cached or not.
func (u Usage) Sent() int { return u.Input + u.CacheRead + u.CacheWrite }

// Total is everything sent and received.
func (u Usage) Total() int { return u.Sent() + u.Output }

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Input:      u.Input + v.Input,
		Output:     u.Output + v.Output,
		CacheRead:  u.CacheRead + v.CacheRead,
		CacheWrite: u.CacheWrite + v.CacheWrite,
		Reasoning:  u.Reasoning + v.Reasoning,
		Priced:     u.Priced + v.Priced,
		Cost:       u.Cost + v.Cost,
	}
}

// ChunkData is the data of assistant/chunk.
type ChunkData struct {
	Position
	Chunk Chunk `json:"chunk"`
}

// Chunk is a piece of a streamed reply. Type decides which fields are set.
type Chunk struct {
	Type      string        `json:"type"`
	Index     *int          `json:"index,omitempty"`
	BlockType string        `json:"blockType,omitempty"`
	Text      string        `json:"text,omitempty"`
	ID        *string       `json:"id,omitempty"`
	Name      string        `json:"name,omitempty"`
	Arguments *string       `json:"argumentsDelta,omitempty"`
	Block     *Block        `json:"block,omitempty"`
	Usage     *Usage        `json:"usage,omitempty"`
	Reason    *FinishReason `json:"reason,omitempty"`
}

// FinishReason is carried by a reply's last chunk.
type FinishReason struct {
	Kind    string   `json:"kind"`
	Failure *Failure `json:"failure,omitempty"`
}

// AssistantData is the data of assistant/message.
type AssistantData struct {
	Position
	Message     Message `json:"message"`
	Usage       *Usage  `json:"usage,omitempty"`
	Interrupted bool    `json:"interrupted,omitempty"`
}

// CallData is the data of tool/call.
type CallData struct {
	Position
	CallID    string `json:"callId"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// ResultData is the data of tool/result. Meta is for front ends; the model never sees it.
type ResultData struct {
	Position
	Message Message         `json:"message"`
	Error   *ToolError      `json:"error,omitempty"`
	Meta    json.RawMessage `json:"meta,omitempty"`
}

// ToolError classifies a failed call.
type ToolError struct {
	Name string `json:"name"`
	Code string `json:"code"`
}

// HeaderData is the data of request/header.
type HeaderData struct {
	Header Preamble `json:"header"`
	Reason string   `json:"reason"`
}

// Preamble is everything in a request but the history.
type Preamble struct {
	Config ModelConfig `json:"config"`
	System string      `json:"system,omitempty"`
	Tools  []ToolSpec  `json:"tools,omitempty"`
}

// ModelConfig names the model and its sampling settings.
type ModelConfig struct {
	Provider        string   `json:"provider"`
	Model           string   `json:"model"`
	ReasoningEffort string   `json:"reasoningEffort,omitempty"`
	ThinkingTokens  int      `json:"thinkingTokens,omitempty"` // for a model that takes a budget in place of an effort
	Temperature     *float64 `json:"temperature,omitempty"`
	MaxTokens       int      `json:"maxTokens,omitempty"`
	Stop            []string `json:"stop,omitempty"`
	Vision          bool     `json:"vision,omitempty"` // images are sent
}

// ToolSpec is a tool as the model sees it.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// ContextData is the data of request/context.
type ContextData struct {
	Provider      string `json:"provider"`
	Model         string `json:"model"`
	ContextWindow int    `json:"contextWindow,omitempty"`
}

// Queue names one of the inbox's two queues.
type Queue string

// A turn takes one message from NextTurn; every step takes all of NextStep.
const (
	NextTurn Queue = "next-turn"
	NextStep Queue = "next-step"
)

// SpliceData is the data of agent/inbox/spliced.
type SpliceData struct {
	Target   Queue     `json:"target"`
	Start    int       `json:"start"`
	Removed  int       `json:"removedCount,omitempty"`
	Inserted []Message `json:"inserted"`
	Outcome  string    `json:"outcome,omitempty"`
}

// TitleData is the data of session/title.
type TitleData struct {
	Title       string `json:"title"`
	MessageSeqs []int  `json:"messageSeqs"`
	Source      Source `json:"source"`
}

// RetryData is the data of llm/retry.
type RetryData struct {
	RetryID string `json:"retryId"`
	Position
	Provider   string   `json:"provider"`
	Mode       string   `json:"mode"`
	PolicyKey  string   `json:"policyKey"`
	Retry      int      `json:"retry"`
	MaxRetries int      `json:"maxRetries"`
	DelayMs    int64    `json:"delayMs"`
	Failure    *Failure `json:"failure"`
}
