package compact

import (
	"context"
	"errors"
	"strings"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

const summaryInstruction = "Stop work and call no tool. " +
	"Everything above is about to be replaced by what you write now, " +
	"so write the notes that you would need to carry on:\n" +
	"the user's requests and constraints, in their words; what is done, with file paths; " +
	"what you learned and what failed; what is left, and the very next action."

const summaryPreface = "These are your notes on the earlier part of this conversation, which they replace. " +
	"Carry on from them.\n\n"

// SummaryData is the data of compaction/summary.
type SummaryData struct {
	sessionlog.Shadow
	ID        string             `json:"compactionId"`
	Summary   []sessionlog.Block `json:"summary"`
	Provider  string             `json:"provider"`
	Model     string             `json:"model"`
	MaxTokens int                `json:"maxTokens,omitempty"`
	Usage     *sessionlog.Usage  `json:"usage,omitempty"`
}

// MarkData is the data of compaction/start and compaction/end.
type MarkData struct {
	ID    string `json:"compactionId"`
	Turn  int    `json:"turn"`
	Error string `json:"error,omitempty"`
}

// spanEnd returns how many entries can go while keepTokens, and at least the last
// exchange, stay. It never parts a call from its result.
func spanEnd(history []sessionlog.Entry, keepTokens int) int {
	kept := 0
	for end := len(history) - 1; end > 0; end-- {
		kept += history[end].Tokens
		source := history[end].Message.Source.Kind
		if kept >= keepTokens && (source == sessionlog.FromModel || source == sessionlog.FromUser) {
			return end
		}
	}
	return 0
}

// summarise replaces the entries before end by the model's notes on it. A summary that
// fails is logged and changes nothing; only cancellation and the log give errors.
func (c *Compactor) summarise(ctx context.Context, end int) (done bool, err error) {
	view := c.Log.View()
	if end == 0 {
		return false, nil
	}
	mark := MarkData{ID: sessionlog.NewID(), Turn: view.Turn}
	started, err := c.Log.Append(sessionlog.Draft{Type: sessionlog.CompactionStart, Data: mark})
	if err != nil {
		return false, err
	}
	summary, failure := c.askForSummary(ctx, view.History[:end])
	// A span that is itself too long for the model is tried again at half the size.
	for model.Failed(failure, model.ContextFull) {
		end = spanEnd(view.History[:end], sessionlog.ShadowOf(view.History[:end]).Tokens/2)
		if end == 0 {
			break
		}
		summary, failure = c.askForSummary(ctx, view.History[:end])
	}
	if failure != nil {
		mark.Error = failure.Error()
		return false, errors.Join(c.Log.Add(sessionlog.CompactionEnd, mark), ctx.Err())
	}

	summary.ID = mark.ID
	logged, err := c.Log.Append(sessionlog.Draft{Type: sessionlog.CompactionSummary, Data: summary})
	if err != nil {
		return false, err
	}
	message := checkpoint(summary.Summary)
	message.Source.CompactionID = mark.ID
	ended := sessionlog.Draft{Type: sessionlog.CompactionEnd, Data: mark}
	_, err = c.Log.Append(summary.Replace(message, started, logged), ended)
	return err == nil, err
}

func checkpoint(summary []sessionlog.Block) sessionlog.Message {
	text := sessionlog.Join(summary, sessionlog.TextBlock)
	return sessionlog.PluginMessage("compact", summaryPreface+"<compacted-summary>\n"+text+"\n</compacted-summary>")
}

func (c *Compactor) askForSummary(ctx context.Context, span []sessionlog.Entry) (SummaryData, error) {
	info := c.Model.Info()
	aside := &model.Aside{
		Entries: len(span), Instruction: summaryInstruction, MaxTokens: min(c.SummaryTokens, info.ContextWindow/8),
	}
	reply, err := c.request(ctx, aside)
	if model.Failed(err, model.StaleReplay) {
		reply, err = c.request(ctx, aside)
	}
	said := sessionlog.Message{Content: reply.Content}
	summary := SummaryData{
		Shadow: sessionlog.ShadowOf(span), Summary: sessionlog.Text(strings.TrimSpace(said.Text())),
		Provider: info.Config.Provider, Model: info.Config.Model, MaxTokens: aside.MaxTokens, Usage: reply.Usage,
	}
	switch {
	case err != nil:
	case reply.CutOff || said.Calls() != nil:
		err = errors.New("the model did not finish its summary")
	case sessionlog.Estimate(checkpoint(summary.Summary).Content) >= summary.Tokens:
		err = errors.New("the summary is no shorter than what it would replace")
	}
	return summary, err
}

func (c *Compactor) request(ctx context.Context, aside *model.Aside) (model.Reply, error) {
	body, err := model.Prepare(c.Model, c.Log, aside)
	if err != nil {
		return model.Reply{}, err
	}
	return c.Model.Send(ctx, body, func(sessionlog.Chunk) {})
}
