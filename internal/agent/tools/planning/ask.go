package planning

import (
	"context"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// Question is one thing that the model wants to know. All its text is the model's.
type Question struct {
	ID          string   `json:"id"`
	Question    string   `json:"question"`
	Header      string   `json:"header,omitempty"`
	Options     []Option `json:"options,omitempty"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

// Option is an answer that the model suggests.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Answer is the labels that the user chose, their own words, or both.
type Answer struct {
	ID       string   `json:"id"`
	Selected []string `json:"selected,omitempty"`
	Custom   string   `json:"custom,omitempty"`
}

// Asker puts questions to the user. A front end supplies it, and must return when ctx ends.
type Asker func(context.Context, []Question) ([]Answer, error)

type askArgs struct {
	Questions []Question `json:"questions"`
}

func (a askArgs) check() error {
	if len(a.Questions) == 0 {
		return sessionlog.Fail(tool.InvalidArgs, "ask at least one question")
	}
	taken := map[string]bool{}
	for i, q := range a.Questions {
		if q.ID == "" || taken[q.ID] || strings.TrimSpace(q.Question) == "" {
			return sessionlog.Fail(tool.InvalidArgs, "question %d needs text, and an id of its own", i+1)
		}
		taken[q.ID] = true
	}
	return nil
}

// AskTool returns ask_user_question.
func AskTool(asker Asker) *tool.Tool {
	return tool.New(tool.Tool{
		Name: "ask_user_question", ReadOnly: true, Returns: "{id: string; selected?: string[]; custom?: string}[]",
		Description: "Ask the user what you cannot find out yourself, and wait for the answers.",
	}, func(ctx context.Context, _ *tool.Call, args askArgs) (tool.Result, error) {
		if err := args.check(); err != nil {
			return tool.Result{}, err
		}
		answers, err := asker(ctx, args.Questions)
		if err != nil {
			return tool.Result{}, sessionlog.Fail("NOT_ANSWERED", "the user did not answer")
		}
		return tool.Data(answers)
	})
}
