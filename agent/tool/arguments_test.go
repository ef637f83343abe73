package tool

import (
	"context"
	"encoding/json"
	"regexp"
	"testing"
)

func TestArgumentsWithOneMeaningAreRepaired(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("USERPROFILE", "/home/me")
	type item struct {
		Content string `json:"content"`
	}
	type args struct {
		Path    string   `json:"file_path"`
		Timeout int      `json:"timeoutMs,omitempty"`
		All     bool     `json:"replace_all,omitempty"`
		Items   []item   `json:"items,omitempty"`
		Words   []string `json:"words,omitempty"`
	}
	echo := func(_ context.Context, call *Call, a args) (Result, error) {
		var seenByHooks args
		if err := json.Unmarshal([]byte(call.Arguments), &seenByHooks); err != nil || seenByHooks.Path != a.Path {
			t.Errorf("hooks are shown %s for %+v", call.Arguments, a)
		}
		return Data(a)
	}
	registry := &Registry{}
	registry.Tools.Add(New(Tool{Name: "write"}, echo))
	registry.Tools.Add(New(Tool{Name: "read", ReadOnly: true}, echo))
	for _, c := range []struct{ tool, arguments, want string }{
		{"write", `{"file_path":"5"}`, `^{"file_path":"5"}$`},
		{"write", `{"path":"f"}`, `^{"file_path":"f"}\n\[path was taken for file_path\]$`},
		{"write", `{"filePath":"f","replaceAll":"True","timeout_ms":"50"}`, `^{"file_path":"f","timeoutMs":50,"replace_all":true}`},
		{"write", `{"path":"f","file_path":"f"}`, `^{"file_path":"f"}`},
		{"write", `{"path":"f","file_path":"g"}`, `INVALID_ARGS: both path and file_path`},
		{"write", `{"path":"f","file":"g"}`, `INVALID_ARGS: both`},
		{"write", `{"file_path":"f","timeout":30}`, `^{"file_path":"f"}\n\[timeout was ignored.*timeoutMs`},
		{"write", `{"file_path":"f","append":true}`, `INVALID_ARGS: there is no parameter append.*file_path`},
		{"write", `{"file_path":"f","overwrite":false}`, `INVALID_ARGS: there is no parameter overwrite`},
		{"read", `{"file_path":"f","encoding":"utf8"}`, `^{"file_path":"f"}\n\[encoding was ignored`},
		{"read", `{"name":"f"}`, `INVALID_ARGS.*missing.*file_path`},
		{"write", `{"file_path":"f","timeoutMs":"30s"}`, `INVALID_ARGS: timeoutMs`},
		{"write", `{"file_path":"f","timeoutMs":null}`, `^{"file_path":"f"}$`},
		{"write", `{"file_path":"f","items":"[{\"text\":\"a\",\"id\":1}]"}`, `"items":\[{"content":"a"}\]`},
		{"write", `{"file_path":"f","words":"a b"}`, `"words":\["a b"\]`},
		{"write", `{"file_path":"~/f"}`, `^{"file_path":".+me/f"}$`},
		{"write", `{"file_path":"./~/f"}`, `^{"file_path":"./~/f"}$`},
	} {
		result, failure := registry.Run(t.Context(), registry.Prepare("1", c.tool, c.arguments))
		if got := result.Outcome(failure); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s %s gave %s", c.tool, c.arguments, got)
		}
	}
}
