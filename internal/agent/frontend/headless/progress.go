package headless

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/internal/agent/core/compact"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/tools/codemode"
	"github.com/dshfs/dshfs/internal/agent/tools/planning"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	lineWidth = 200
	// slowModelDelay is how long the model may take before the user is told that dsh is waiting.
	slowModelDelay = 5 * time.Second
)

// progress turns events into lines. It ignores decoding errors, since this process wrote the events.
type progress struct {
	Output
	answer  string // the latest text from the model
	waiting *time.Timer
}

func newProgress(out Output) *progress {
	p := &progress{Output: out}
	p.waiting = time.AfterFunc(slowModelDelay, func() { p.note("dsh: waiting for the model") })
	p.stop()
	return p
}

func (p *progress) stop() { p.waiting.Stop() }

func (p *progress) note(line string) {
	if !p.Quiet {
		fmt.Fprintln(p.Stderr, line)
	}
}

func (p *progress) show(e sessionlog.Event) {
	if p.JSON {
		writeJSON(p.Stdout, e)
	}
	switch e.Type {
	case model.ReceiptEvent, sessionlog.RetryStarted:
		p.waiting.Reset(slowModelDelay)
	case sessionlog.AssistantMessage:
		p.stop()
		d, _ := sessionlog.Decode[sessionlog.AssistantData](e)
		text := strings.TrimSpace(d.Message.Text())
		p.answer = cmp.Or(text, p.answer)
		if text != "" && d.Message.Calls() != nil {
			p.note(plain.Line(text, lineWidth))
		}
	case sessionlog.ToolCall:
		d, _ := sessionlog.Decode[sessionlog.CallData](e)
		p.note(plain.Line("> "+inspect.CallLine(d.Name, d.Arguments), lineWidth))
	case codemode.StartEvent:
		d, _ := sessionlog.Decode[codemode.Dispatch](e)
		p.note("  " + plain.Line("> "+inspect.CallLine(d.Name, string(d.Arguments)), lineWidth))
	case sessionlog.ToolResult:
		if d, _ := sessionlog.Decode[sessionlog.ResultData](e); d.Error != nil && !e.Op.Replace {
			first, _, _ := strings.Cut(d.Message.Text(), "\n")
			p.note("  " + plain.Line(first, lineWidth))
		}
	case sessionlog.TodoWrite:
		list, _ := sessionlog.Decode[planning.TodoList](e)
		for _, item := range list.Todos {
			p.note(fmt.Sprintf("  [%s] %s", item.Status, plain.Line(item.Content, lineWidth)))
		}
	case sessionlog.Retry:
		p.stop()
		d, _ := sessionlog.Decode[sessionlog.RetryData](e)
		fmt.Fprintf(p.Stderr, "dsh: %s; retry %d of %d in %.1f s\n",
			plain.Line(d.Failure.Error(), lineWidth), d.Retry, d.MaxRetries, float64(d.DelayMs)/1000)
	case sessionlog.CompactionStart:
		p.note("dsh: summarising earlier steps to make room")
	case sessionlog.CompactionEnd:
		if d, _ := sessionlog.Decode[compact.MarkData](e); d.Error != "" {
			fmt.Fprintln(p.Stderr, "dsh: the summary failed:", plain.Line(d.Error, lineWidth))
		}
	}
}
