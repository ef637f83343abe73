package sessionlog

import (
	"strings"
	"testing"
)

// BenchmarkLoad reads 100,000 events: 5,000 steps of 15 chunks and a 2 KB result.
func BenchmarkLoad(b *testing.B) {
	log := must(Store{Root: b.TempDir()}.Create(Header{}))
	for step := 1; step <= 5000; step++ {
		at := Position{1, step}
		drafts := []Draft{{Type: StepStart, Data: at}}
		for range 15 {
			drafts = append(drafts, Draft{Type: AssistantChunk, Data: ChunkData{at, Chunk{Type: "text-delta", Index: new(0), Text: "some words"}}})
		}
		reply := Message{ID: NewID(), Role: "assistant", Content: []Block{{Type: CallBlock, ID: "c", Name: "read", Arguments: "{}"}}}
		must(log.Append(append(drafts,
			Draft{Type: AssistantMessage, Data: AssistantData{Position: at, Message: reply}},
			Draft{Type: ToolCall, Data: CallData{at, "c", "read", "{}"}},
			Draft{Type: ToolResult, Data: ResultData{Position: at, Message: ResultMessage("c", strings.Repeat("a line of some code\n", 100), false)}},
			Draft{Type: StepEnd, Data: at})...))
		must(0, log.Flush())
	}
	must(0, log.Close())
	for b.Loop() {
		must(Load(log.Path()))
	}
}
