package acp

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/dshfs/dshfs/internal/agent/frontend/viewmodel"
)

// translate returns the updates that take an editor from one state of an item to the next.
func translate(before, item viewmodel.Item, dir string, replay bool) []sdk.SessionUpdate {
	added, continues := strings.CutPrefix(item.Text, before.Text)
	switch {
	case item.Kind == viewmodel.Tool:
		return callUpdates(before.Call, item.Call, dir)
	case item.Kind == viewmodel.Withdrawn && before.Kind == viewmodel.Answer && strings.TrimSpace(before.Text) != "":
		// The protocol has no way to take back text that has been sent.
		const note = "\n\n*(dsh: the reply above broke off, and does not count.)*\n\n"
		return []sdk.SessionUpdate{sdk.UpdateAgentMessageText(note)}
	case added == "" || !continues:
	case item.Kind == viewmodel.User && replay: // the editor shows a live prompt by itself
		return []sdk.SessionUpdate{sdk.UpdateUserMessageText(added)}
	case item.Kind == viewmodel.Answer:
		return []sdk.SessionUpdate{sdk.UpdateAgentMessageText(added)}
	case item.Kind == viewmodel.Reasoning:
		return []sdk.SessionUpdate{sdk.UpdateAgentThoughtText(added)}
	case item.Kind == viewmodel.Info || item.Kind == viewmodel.Problem:
		return []sdk.SessionUpdate{sdk.UpdateAgentThoughtText("\n\ndsh: " + added + "\n\n")}
	}
	return nil
}

var statuses = map[viewmodel.State]sdk.ToolCallStatus{
	viewmodel.Waiting: sdk.ToolCallStatusPending,
	viewmodel.Running: sdk.ToolCallStatusInProgress,
	viewmodel.Done:    sdk.ToolCallStatusCompleted,
	viewmodel.Failed:  sdk.ToolCallStatusFailed,
	viewmodel.Refused: sdk.ToolCallStatusFailed,
}

func callUpdates(before, c viewmodel.Call, dir string) (updates []sdk.SessionUpdate) {
	id := sdk.ToolCallId(c.ID)
	if before.State == "" {
		options := []sdk.ToolCallStartOpt{sdk.WithStartKind(kindOf(c)), sdk.WithStartStatus(sdk.ToolCallStatusPending)}
		if json.Valid([]byte(c.Arguments)) {
			options = append(options, sdk.WithStartRawInput(json.RawMessage(c.Arguments)))
		}
		if c.Path != "" {
			options = append(options, sdk.WithStartLocations([]sdk.ToolCallLocation{{Path: absolute(dir, c.Path)}}))
		}
		updates = append(updates, sdk.StartToolCall(id, title(c), options...))
	}
	if c.State == cmp.Or(before.State, viewmodel.Waiting) && c.Output == before.Output {
		return updates
	}
	options := []sdk.ToolCallUpdateOpt{sdk.WithUpdateStatus(statuses[c.State])}
	if c.Output != "" || c.State != viewmodel.Running && c.State != viewmodel.Waiting {
		options = append(options, sdk.WithUpdateContent(result(c, dir)))
	}
	updates = append(updates, sdk.UpdateToolCall(id, options...))
	if c.State == viewmodel.Done && c.Name == "todo_write" {
		entries := []sdk.PlanEntry{}
		for _, todo := range c.Todos {
			entries = append(entries, sdk.PlanEntry{
				Content: todo.Content, Status: sdk.PlanEntryStatus(todo.Status), Priority: sdk.PlanEntryPriorityMedium,
			})
		}
		updates = append(updates, sdk.UpdatePlan(entries...))
	}
	return updates
}

func result(c viewmodel.Call, dir string) []sdk.ToolCallContent {
	if c.State == viewmodel.Done && c.Hunks != nil {
		return diffs(c, dir)
	}
	text := fenced("", c.Output)
	if c.State == viewmodel.Refused {
		text = fenced("diff", strings.TrimSpace(c.Output+"\nRefused: "+c.Conflict.Summary+"\n"+c.Conflict.Diff))
	}
	return []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(text))}
}

// fenced keeps an editor from reading a file's or a command's text as Markdown.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

func diffs(c viewmodel.Call, dir string) (content []sdk.ToolCallContent) {
	for _, hunk := range c.Hunks {
		var old []string // none means a new file
		if hunk.Old != "" || c.Existed {
			old = append(old, hunk.Old)
		}
		content = append(content, sdk.ToolDiffContent(absolute(dir, hunk.Path), hunk.New, old...))
	}
	return content
}

func title(c viewmodel.Call) string { return strings.TrimSpace(c.Name + " " + c.Subject) }

var kinds = map[string]sdk.ToolKind{
	"read": sdk.ToolKindRead, "read_image": sdk.ToolKindRead,
	"write": sdk.ToolKindEdit, "edit": sdk.ToolKindEdit, "str_replace_editor": sdk.ToolKindEdit,
	"glob": sdk.ToolKindSearch, "grep": sdk.ToolKindSearch,
	"bash": sdk.ToolKindExecute, "run_code": sdk.ToolKindExecute,
	"todo_write": sdk.ToolKindThink, "web_search": sdk.ToolKindFetch,
}

func kindOf(c viewmodel.Call) sdk.ToolKind { return cmp.Or(kinds[c.Name], sdk.ToolKindOther) }

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// mention names a file as the user would in the terminal.
func mention(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		return " @" + u.Path + " "
	}
	return " " + uri + " "
}
