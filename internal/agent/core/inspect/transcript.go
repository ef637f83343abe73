package inspect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

// Status says in a word where a session stands.
func Status(view sessionlog.View) string {
	if view.TurnOpen {
		return "unfinished"
	}
	return cmp.Or(string(view.LastEnd.Kind), "empty")
}

// Transcript renders the whole conversation as Markdown, also the parts that were
// later hidden from the model. If maxLines is not 0, it cuts tool results and notices to that.
func Transcript(snap *sessionlog.Snapshot, maxLines int) string {
	t := transcript{maxLines: maxLines}
	h := snap.Header
	fmt.Fprintf(&t, "# %s\n\n- Session: %s\n- Directory: %s\n- Started: %s\n- Model: %s\n- Tokens: %s\n",
		cmp.Or(snap.Title, "Untitled"), h.ID, h.Cwd, time.UnixMilli(h.CreatedAt).Format(time.DateTime),
		snap.Context.Model, Tokens(snap.Usage))
	if h.ParentSession != "" {
		fmt.Fprintf(&t, "- Forked from: %s\n", h.ParentSession)
	}
	for _, e := range snap.Events {
		t.event(e)
	}
	return t.String()
}

// Tokens spells out a usage, with its cost.
func Tokens(u sessionlog.Usage) string {
	return fmt.Sprintf("%d in (%d cached), %d out, %s", u.Sent(), u.CacheRead, u.Output, Money(u))
}

type transcript struct {
	strings.Builder
	maxLines int
}

// event ignores decoding errors, since loading the snapshot has decoded the same data.
func (t *transcript) event(e sessionlog.Event) {
	switch e.Type {
	case sessionlog.UserMessage:
		if m, _ := sessionlog.Decode[sessionlog.Message](e); m.Source.Kind == sessionlog.FromUser {
			fmt.Fprintf(t, "\n## User\n\n%s\n", m.Text())
		} else {
			t.quote("Notice: "+cmp.Or(m.Source.Plugin, m.Source.Kind), m.Text())
		}
	case sessionlog.AssistantMessage:
		d, _ := sessionlog.Decode[sessionlog.AssistantData](e)
		fmt.Fprintf(t, "\n## Step %d\n", d.Step)
		if reasoning := sessionlog.Join(d.Message.Content, sessionlog.ReasoningBlock); reasoning != "" {
			t.quote("Reasoning", reasoning)
		}
		if text := d.Message.Text(); text != "" {
			fmt.Fprintf(t, "\n%s\n", text)
		}
		for _, call := range d.Message.Calls() {
			t.quote("Call: "+call.Name, call.Arguments)
		}
	case sessionlog.ToolResult:
		if d, _ := sessionlog.Decode[sessionlog.ResultData](e); !e.Op.Replace {
			t.quote("Result", d.Message.Text())
		}
	case sessionlog.TurnEnd:
		d, _ := sessionlog.Decode[sessionlog.TurnEndData](e)
		fmt.Fprintf(t, "\nTurn %d ended at event %d: %s", d.Turn, e.Seq, d.Reason.Kind)
		if d.Reason.Error != nil {
			fmt.Fprintf(t, " (%v)", d.Reason.Error)
		}
		t.WriteString("\n")
	}
}

// quote writes an indented code block. Unlike a fenced one, it cannot be ended by backticks in the text.
func (t *transcript) quote(label, text string) {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if t.maxLines > 0 && len(lines) > t.maxLines+1 {
		lines = append(lines[:t.maxLines], fmt.Sprintf("[%d more lines]", len(lines)-t.maxLines))
	}
	fmt.Fprintf(t, "\n%s\n\n    %s\n", label, strings.Join(lines, "\n    "))
}
