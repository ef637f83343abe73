package sessionlog

import "slices"

// Event types of format 0 that dsh reads or writes.
const (
	TurnStart         = "turn/start"
	TurnEnd           = "turn/end"
	StepStart         = "step/start"
	StepEnd           = "step/end"
	UserMessage       = "user/message"
	AssistantChunk    = "assistant/chunk"
	AssistantMessage  = "assistant/message"
	ToolCall          = "tool/call"
	ToolResult        = "tool/result"
	TodoWrite         = "todo/write"
	RequestHeader     = "request/header"
	RequestContext    = "request/context"
	EndSeed           = "session/end-seed"
	InboxSpliced      = "agent/inbox/spliced"
	Title             = "session/title"
	SandboxMode       = "sandbox/mode"
	ApprovalPolicy    = "approval/policy"
	ApprovalAsked     = "approval/asked"
	ApprovalDecided   = "approval/decided"
	Retry             = "llm/retry"
	RetryStarted      = "llm/retry-started"
	CompactionStart   = "compaction/start"
	CompactionEnd     = "compaction/end"
	CompactionPrune   = "compaction/prune"
	CompactionSummary = "compaction/summary"
)

var formatTypes = []string{
	AssistantChunk, TurnStart, TurnEnd, StepStart, StepEnd, UserMessage, AssistantMessage,
	ToolCall, ToolResult, TodoWrite, RequestHeader, RequestContext, EndSeed, InboxSpliced, Title,
	SandboxMode, ApprovalPolicy, ApprovalAsked, ApprovalDecided, Retry, RetryStarted,
	CompactionStart, CompactionEnd, CompactionPrune, CompactionSummary,
	"permission/preset", "plan/mode", "agent-preset/selected", "tool/code-dispatch-start",
	"tool/code-dispatch", "command/run", "command/done", "hook/invoked", "hook/result",
	"goal/change", "subagent/descriptor", "feedback/record", "schedule/change",
	"session/title-llm-request", "web/deepseek-search-llm-request",
	"tool-workflow/run-start", "tool-workflow/run-end", "tool-workflow/agent-start",
	"tool-workflow/agent-end", "team/member", "team/task", "team/message/queued",
	"team/message/delivered",
}

// inFormat reports whether format 0 defines the event type. Any other type is
// written as ignorable, or DeepSeek Harness would refuse the whole log.
func inFormat(eventType string) bool { return slices.Contains(formatTypes, eventType) }

func carriesMessage(eventType string) bool {
	return eventType == UserMessage || eventType == AssistantMessage || eventType == ToolResult
}
