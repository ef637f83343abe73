package planning

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// TodoList is the argument of todo_write, and the data of the event sessionlog.TodoWrite.
type TodoList struct {
	Todos []Todo `json:"todos"`
}

// Todo is one task.
type Todo struct {
	Content string `json:"content"`
	Status  string `json:"status"`
}

// TodoTool returns todo_write.
func TodoTool() *tool.Tool {
	return tool.New(tool.Tool{
		Name:        "todo_write",
		Description: "Replace your task list, which the user sees. Use it for work of several parts.",
		ReadOnly:    true,
		Refine: func(s *jsonschema.Schema) {
			s.Properties["todos"].Items.Properties["status"].Enum = []any{"pending", "in_progress", "completed"}
		},
	}, writeTodos)
}

func writeTodos(_ context.Context, _ *tool.Call, list TodoList) (tool.Result, error) {
	listed := map[string]bool{}
	completed := 0
	for i, item := range list.Todos {
		content := strings.TrimSpace(item.Content)
		if content == "" || listed[content] {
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
