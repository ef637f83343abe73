package loop

import (
	"cmp"
	"context"
	"errors"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// pending is a call on its way to a result. The fields below done may be read once it is closed.
type pending struct {
	block sessionlog.Block
	call  *tool.Call

	done    chan struct{}
	started []int // its tool/call event
	result  tool.Result
	failure *sessionlog.Failure
}

// runCalls gives every call a result, in call order, whatever happens to the turn.
func (a *Agent) runCalls(
	ctx context.Context, at sessionlog.Position, blocks []sessionlog.Block,
) (sessionlog.EndKind, error) {
	var end sessionlog.EndKind
	calls := make([]*pending, len(blocks))
	for i, block := range blocks {
		call := a.Tools.Prepare(block.ID, block.Name, block.Arguments)
		p := &pending{block: block, call: call, done: make(chan struct{})}
		if end == "" && !call.Subject.Waits {
			tooMany := a.repeats.note(block, a.MaxRepeats)
			if tooMany {
				end = sessionlog.RepeatedCall
			}
		}
		if end == sessionlog.RepeatedCall {
			p.failure = sessionlog.Fail("REPEATED_CALL",
				"not run: the same call was made %d times in a row, so the turn ends", a.MaxRepeats)
		}
		calls[i] = p
	}
	for len(calls) > 0 {
		// Neighbouring parallel calls make a group. Any other call is a group of its own.
		n := 1
		for n < len(calls) && calls[0].call.Tool.Parallel && calls[n].call.Tool.Parallel {
			n++
		}
		if n > 1 {
			go a.dispatch(ctx, at, calls[:n])
		} else {
			// A single call runs on this goroutine, which saves waking a thread.
			a.logCall(ctx, at, calls[0])
			a.execute(ctx, calls[0])
		}
		var err error
		for _, p := range calls[:n] {
			<-p.done
			err = cmp.Or(err, a.logResult(at, p))
		}
		if err != nil {
			return "", err
		}
		calls = calls[n:]
	}
	return end, nil
}

// dispatch starts a group of calls in order, with at most MaxParallel running.
func (a *Agent) dispatch(ctx context.Context, at sessionlog.Position, group []*pending) {
	slots := make(chan struct{}, cmp.Or(max(a.MaxParallel, 0), len(group)))
	for _, p := range group {
		slots <- struct{}{}
		a.logCall(ctx, at, p)
		go func() {
			a.execute(ctx, p)
			<-slots
		}()
	}
}

// logCall logs a call before it can have any effect. If that fails, the call does not run.
func (a *Agent) logCall(ctx context.Context, at sessionlog.Position, p *pending) {
	if p.failure == nil && ctx.Err() != nil {
		p.failure = sessionlog.Fail(tool.NotStarted, "the turn was cancelled before this call began")
	}
	if p.failure != nil {
		return
	}
	seq, err := a.Log.Append(sessionlog.Draft{Type: sessionlog.ToolCall, Data: sessionlog.CallData{
		Position: at, CallID: p.block.ID, Name: p.block.Name, Arguments: p.block.Arguments,
	}})
	if err == nil && !p.call.Tool.ReadOnly {
		err = a.Log.Sync()
	}
	if err != nil {
		p.failure = sessionlog.AsFailure(err)
		return
	}
	p.started = []int{seq}
}

func (a *Agent) execute(ctx context.Context, p *pending) {
	if p.failure == nil {
		p.result, p.failure = a.Tools.Run(ctx, p.call)
	}
	close(p.done)
}

func (a *Agent) logResult(at sessionlog.Position, p *pending) error {
	data := sessionlog.ResultData{Position: at}
	if p.result.MustTell != "" {
		a.repeats.refused(p.result.MustTell)
	}
	if p.failure != nil {
		data.Error = &sessionlog.ToolError{Name: "ToolError", Code: p.failure.Code}
	}
	data.Message = sessionlog.ResultMessage(p.block.ID, p.result.Outcome(p.failure), p.failure != nil)
	data.Message.Content[0].Content = append(data.Message.Content[0].Content, p.result.Images...)
	var metaErr error
	if p.result.Meta != nil {
		data.Meta, metaErr = sessionlog.Marshal(p.result.Meta)
	}
	result := sessionlog.Draft{Type: sessionlog.ToolResult, Data: data, Sources: p.started}
	_, err := a.Log.Append(append([]sessionlog.Draft{result}, p.result.Notes...)...)
	return errors.Join(metaErr, err)
}
