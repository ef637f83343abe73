// Package compact keeps history within the model's window, in three steps. Spilling moves a huge tool result to a file.
// Pruning cuts the middle out of older results. Summarising replaces the start of history by the model's notes on it.
// Each logs a replacement, so the originals stay in the log. Start with [Compactor.Fit].
package compact

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/sessionlog"
)

// Options are the thresholds. A zero SpillBytes or PruneOver turns that step off.
type Options struct {
	SpillBytes    int     `yaml:"spillBytes"`
	PruneOver     int     `yaml:"pruneOver"` // this and the next two count characters
	PruneHead     int     `yaml:"pruneHead"`
	PruneTail     int     `yaml:"pruneTail"`
	Threshold     float64 `yaml:"threshold"` // this and the next are shares of the window
	KeepTail      float64 `yaml:"keepTail"`
	SummaryTokens int     `yaml:"summaryTokens"`
}

// Check refuses thresholds that contradict each other.
func (o Options) Check() error {
	switch {
	case o.PruneHead < 0 || o.PruneTail < 0 || o.PruneOver != 0 && o.PruneHead+o.PruneTail >= o.PruneOver:
		return fmt.Errorf("pruneHead and pruneTail must add up to less than pruneOver")
	case o.SpillBytes != 0 && o.SpillBytes < 2000:
		return fmt.Errorf("spillBytes must be 0 or at least 2000")
	case o.KeepTail < 0 || o.Threshold <= o.KeepTail || o.Threshold > 1:
		return fmt.Errorf("keepTail must be below threshold, and both between 0 and 1")
	}
	return nil
}

// Compactor is a loop.Fitter.
type Compactor struct {
	Options
	Log   *sessionlog.Log
	Model model.Client

	retryAt int // after a failed summary, the size at which another is worth paying for
}

// Fit spills huge new results. Near the end of the window it prunes, and then summarises.
func (c *Compactor) Fit(ctx context.Context) error {
	view := c.Log.View()
	seen := seenByModel(view.History)
	if err := c.shorten(view.History[seen:], c.spill); err != nil {
		return err
	}
	window := c.Model.Info().ContextWindow
	worthwhile := window / 20
	over := func() bool { return c.Log.View().Tokens >= max(c.limit(), c.retryAt) }
	if !over() {
		return nil
	}
	if err := c.shorten(view.History[:seen], c.prune); err != nil {
		return err
	}
	for pass := 0; pass < 2 && over(); pass++ {
		history := c.Log.View().History
		end := spanEnd(history, int(c.KeepTail*float64(window)))
		if end == 0 || sessionlog.ShadowOf(history[:end]).Tokens < worthwhile {
			break // the bulk is in the part that stays
		}
		done, err := c.summarise(ctx, end)
		if err != nil {
			return err
		}
		c.retryAt = 0
		if !done {
			c.retryAt = c.Log.View().Tokens + worthwhile
		}
	}
	return nil
}

// Shrink prunes everything, and summarises all but the last exchange.
func (c *Compactor) Shrink(ctx context.Context) error {
	if err := c.shorten(c.Log.View().History, c.prune); err != nil {
		return err
	}
	_, err := c.summarise(ctx, spanEnd(c.Log.View().History, 0))
	return err
}

// limit leaves room for the reply, which providers count against the window.
func (c *Compactor) limit() int {
	info := c.Model.Info()
	byThreshold := int(c.Threshold * float64(info.ContextWindow))
	beforeReply := max(info.ContextWindow-info.Config.MaxTokens, info.ContextWindow/2)
	return min(byThreshold, beforeReply)
}

// seenByModel counts the entries up to the model's latest reply.
func seenByModel(history []sessionlog.Entry) int {
	n := len(history)
	for n > 0 && history[n-1].Message.Role != "assistant" {
		n--
	}
	return n
}

// shorten replaces each tool result for which cut gives shorter text.
func (c *Compactor) shorten(entries []sessionlog.Entry, cut func(sessionlog.Entry, string) (string, error)) error {
	for _, entry := range entries {
		if entry.Message.Source.Kind != sessionlog.FromTool {
			continue
		}
		text := entry.Message.Text()
		short, err := cut(entry, text)
		if err != nil {
			return err
		}
		if len(short) >= len(text) {
			continue
		}
		drafts, err := entry.Shorten(short)
		if err == nil {
			_, err = c.Log.Append(drafts...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Compactor) prune(_ sessionlog.Entry, text string) (string, error) {
	if c.PruneOver == 0 || utf8.RuneCountInString(text) <= c.PruneOver {
		return text, nil
	}
	chars := []rune(text)
	return fmt.Sprintf("%s\n[%d characters pruned to save space]\n%s",
		string(chars[:c.PruneHead]), len(chars)-c.PruneHead-c.PruneTail, string(chars[len(chars)-c.PruneTail:])), nil
}

// spill saves a huge result in a file, and returns its start and end. The read tool is exempt: it has its own limit,
// and the model uses it to read that file.
func (c *Compactor) spill(entry sessionlog.Entry, text string) (string, error) {
	if c.SpillBytes == 0 || len(text) <= c.SpillBytes || entry.Tool == "read" {
		return text, nil
	}
	path := filepath.Join(filepath.Dir(c.Log.Path()), fmt.Sprintf("result-%d.txt", entry.Seq))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return "", err
	}
	gap := fmt.Sprintf("\n[The middle is left out. All %d bytes are in %s]\n", len(text), path)
	half := max(0, c.SpillBytes-len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], ""), nil
}
