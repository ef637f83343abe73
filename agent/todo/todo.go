// Package todo is the model's task list. The list lives in the log, where front ends find it.
package todo

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// List is the argument of todo_write, and the data of todo/write.
type List struct {
	Todos []Item `json:"todos"`
}

// Item is one task.
type Item struct {
	Content string `json:"content"`
	Status  string `json:"status"`
}

// Tool returns todo_write.
func Tool() *tool.Tool {
	return tool.New(tool.Tool{
		Name:        "todo_write",
		Description: "Replace your task list, which the user sees. Use it for work of several parts.",
		ReadOnly:    true,
		Refine: func(s *jsonschema.Schema) {
			s.Properties["todos"].Items.Properties["status"].Enum = []any{"pending", "in_progress", "completed"}
		},
	}, write)
}

func write(_ context.Context, _ *tool.Call, list List) (tool.Result, error) {
	listed, completed := map[string]bool{"": true}, 0
	for i, item := range list.Todos {
		content := strings.TrimSpace(item.Content)
		if listed[content] {
			return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "item %d is empty, or repeats an earlier one", i+1)
		}
		listed[content] = true
		if item.Status == "completed" {
			completed++
		}
	}
	return tool.Result{
		Text:  fmt.Sprintf("%d of %d completed.", completed, len(list.Todos)),
		Value: list,
		Notes: []sessionlog.Draft{{Type: sessionlog.TodoWrite, Data: list}},
	}, nil
}
