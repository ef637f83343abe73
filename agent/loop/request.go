package loop

import (
	"context"
	"errors"
	"reflect"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// ask gets the step's reply and logs it. It tries once more without reasoning that
// the provider has refused, and once more with a shorter history if the request is too long.
func (a *Agent) ask(ctx context.Context, at sessionlog.Position) (model.Reply, error) {
	if err := a.logPreamble(); err != nil {
		return model.Reply{}, err
	}
	if err := a.fit(ctx, Fitter.Fit); err != nil {
		return model.Reply{}, err
	}
	reply, refusal := a.request(ctx, at)
	if model.Failed(refusal, model.StaleReplay) {
		reply, refusal = a.request(ctx, at)
	}
	if !model.Failed(refusal, model.ContextFull) {
		return reply, refusal
	}
	before := a.Log.View().Chain()
	if err := a.fit(ctx, Fitter.Shrink); err != nil {
		return reply, err
	}
	if a.Log.View().Chain() == before {
		return reply, refusal // history is no shorter, so the request would be refused again
	}
	return a.request(ctx, at)
}

func (a *Agent) fit(ctx context.Context, how func(Fitter, context.Context) error) error {
	for fitter := range a.Hooks.Fitters.All() {
		if err := how(fitter, ctx); err != nil {
			return err
		}
	}
	return nil
}

// request builds one request from the log and sends it, with retries.
func (a *Agent) request(ctx context.Context, at sessionlog.Position) (model.Reply, error) {
	if err := a.logNotices(); err != nil {
		return model.Reply{}, err
	}
	body, err := model.Prepare(a.Model, a.Log, nil)
	if err != nil {
		return model.Reply{}, err
	}
	retryID := sessionlog.NewID()
	for retry := 1; ; retry++ {
		reply, err := a.attempt(ctx, at, body)
		if err == nil || ctx.Err() != nil {
			return reply, err
		}
		failure := sessionlog.AsFailure(err)
		if retry > a.Retry.Limit(failure) {
			return reply, err
		}
		data := sessionlog.RetryData{RetryID: retryID, Position: at, Retry: retry, Failure: failure}
		if err := a.waitToRetry(ctx, data); err != nil {
			return reply, err
		}
	}
}

// attempt sends the body once. A failed attempt leaves chunks but no message; a cancelled one keeps its text.
func (a *Agent) attempt(ctx context.Context, at sessionlog.Position, body model.Body) (model.Reply, error) {
	var chunks []int
	logChunk := func(chunk sessionlog.Chunk) {
		// A log that has failed also fails the next append, which is checked.
		seq, _ := a.Log.Append(sessionlog.Draft{
			Type: sessionlog.AssistantChunk, Data: sessionlog.ChunkData{Position: at, Chunk: chunk},
		})
		chunks = append(chunks, seq)
	}
	reply, err := a.Model.Send(ctx, body, logChunk)
	interrupted := err != nil && ctx.Err() != nil && len(reply.Content) > 0
	if err != nil && !interrupted {
		if ctx.Err() == nil {
			reason := &sessionlog.FinishReason{Kind: "error", Failure: sessionlog.AsFailure(err)}
			logChunk(sessionlog.Chunk{Type: "finish", Reason: reason})
		}
		return reply, err
	}
	if reply.Usage == nil && !interrupted {
		// Some servers report none, and the token budget must still bind.
		reply.Usage = &sessionlog.Usage{Input: a.Log.View().Tokens, Output: sessionlog.Estimate(reply.Content)}
	}
	config := a.Model.Info().Config
	data := sessionlog.AssistantData{
		Position: at, Usage: reply.Usage, Interrupted: interrupted,
		Message: sessionlog.Message{
			ID: sessionlog.NewID(), Role: "assistant", Content: reply.Content,
			Source: sessionlog.Source{Kind: sessionlog.FromModel, Provider: config.Provider, Model: config.Model},
		},
	}
	_, logErr := a.Log.Append(sessionlog.Draft{Type: sessionlog.AssistantMessage, Sources: chunks, Data: data})
	return reply, errors.Join(err, logErr)
}

func (a *Agent) waitToRetry(ctx context.Context, r sessionlog.RetryData) error {
	delay := a.Retry.Delay(r.Failure, r.Retry)
	r.Provider = a.Model.Info().Config.Provider
	r.Mode = "normal"
	r.PolicyKey = "dsh"
	r.MaxRetries = a.Retry.Limit(r.Failure)
	r.DelayMs = delay.Milliseconds()
	if err := a.Log.Add(sessionlog.Retry, r); err != nil {
		return err
	}
	if err := model.Sleep(ctx, delay); err != nil {
		return err
	}
	started := map[string]any{"retryId": r.RetryID, "turn": r.Turn, "step": r.Step, "retry": r.Retry}
	return a.Log.Add(sessionlog.RetryStarted, started)
}

// logPreamble records the model, prompt and tools at this process's first request, and when they change.
// It also records the context window when that changes, as it does when Ollama turns out to use a smaller one.
func (a *Agent) logPreamble() error {
	info := a.Model.Info()
	view := a.Log.View()
	var drafts []sessionlog.Draft
	preamble := &sessionlog.Preamble{Config: info.Config, System: a.Hooks.System(), Tools: a.Tools.Specs()}
	if !reflect.DeepEqual(preamble, a.preamble) {
		reason := "change"
		if view.Preamble == nil {
			reason = "initial"
		} else if a.preamble == nil {
			reason = "resume"
		}
		a.preamble = preamble
		header := sessionlog.HeaderData{Header: *preamble, Reason: reason}
		drafts = append(drafts, sessionlog.Draft{Type: sessionlog.RequestHeader, Data: header})
	}
	route := sessionlog.ContextData{
		Provider: info.Config.Provider, Model: info.Config.Model, ContextWindow: info.ContextWindow,
	}
	if route != view.Context {
		drafts = append(drafts, sessionlog.Draft{Type: sessionlog.RequestContext, Data: route})
	}
	if drafts == nil {
		return nil
	}
	_, err := a.Log.Append(drafts...)
	return err
}
