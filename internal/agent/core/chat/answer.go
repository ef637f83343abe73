package chat

import (
	"regexp"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// callMarkup matches the start of a call as DeepSeek, Qwen, GLM, Kimi, Mistral, Llama and gpt-oss write one.
// The server should have turned it into a call.
var callMarkup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<[｜|]+ ?(DSML|tool.calls?(.section)?.begin|python_tag)[｜|]|` +
		`<tool_call>\s*([{\[<]|[\w-]+\s*<arg_key>)|` +
		`<function=[\w-]+>|\[TOOL_CALLS\]\s*[\[\w]|<\|channel\|>\w+ to=`)
})

// checkAnswer refuses a reply that has no calls and is no answer either: it is empty, or holds the markup of a call
// that the server failed to parse. The turn would otherwise end as if that call had been made.
func checkAnswer(text string) error {
	if strings.TrimSpace(text) == "" {
		return sessionlog.Fail(model.EmptyResponse, "the model replied with no text and no call")
	}
	// An answer may quote markup as code, and then an odd number of backticks come before it.
	for i, stretch := range strings.Split(text, "`") {
		if i%2 == 1 || !strings.ContainsAny(stretch, "<[") {
			continue
		}
		if at := callMarkup().FindStringIndex(stretch); at != nil {
			return sessionlog.Fail(model.BrokenCall, "the server sent a tool call as text, so it did not run "+
				"(is its tool parser set up for this model?): %.80q", stretch[at[0]:])
		}
	}
	return nil
}
