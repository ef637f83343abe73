package guard

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// `dshfs status` lists the losses of the last day, from at most maxRecentLosses records.
const (
	recentLossAge   = 24 * time.Hour
	maxRecentLosses = 50
)

// Loss is uncommitted work that an accepted write has removed, and that is not back in its file.
type Loss struct {
	history.Loss
	// Path is relative to the workspace.
	Path string
	Time time.Time
	By   history.Author
}

// NewLosses returns the losses of an agent that no earlier call has returned, oldest first.
func (g *Guard) NewLosses(actor identity.Actor) []Loss {
	latest := g.LatestID()
	var after history.ID
	g.UpdateNoticeCursor(actor, func(b *NoticeCursor) {
		after = b.Losses
		b.Losses = max(b.Losses, latest)
	})
	if !actor.IsAgent() {
		return nil
	}
	return g.LossesBetween(actor, after, latest)
}

// LossesBetween returns what an actor has lost to the records whose ids are above after and at most latest, oldest
// first.
func (g *Guard) LossesBetween(actor identity.Actor, after, latest history.ID) (losses []Loss) {
	var later history.Change
	for change := range g.History.AllLosses() {
		if change.ID <= after || len(losses) == maxNotices {
			break
		}
		if change.ID > latest || !slices.Contains(change.Losers(), history.Party{Actor: actor}) {
			continue
		}
		// If a save removes the file and creates it again, only the creation says what is really lost.
		recreated := change.Op == history.Delete && change.Path == later.Path && change.PID == later.PID
		if !recreated {
			own := slices.DeleteFunc(g.remainingLosses(change), func(l Loss) bool { return l.Actor != actor })
			losses = append(losses, own...)
		}
		later = change
	}
	slices.Reverse(losses)
	return losses
}

// RecentLosses returns everybody's latest losses, newest first.
func (g *Guard) RecentLosses() (losses []Loss) {
	looked := 0
	for change := range g.History.AllLosses() {
		looked++
		if looked > maxRecentLosses || time.Since(change.Time) > recentLossAge {
			break
		}
		for _, loss := range g.remainingLosses(change) {
			listed := slices.ContainsFunc(losses, func(later Loss) bool {
				return later.Path == loss.Path && later.By == loss.By && later.Actor == loss.Actor
			})
			if !listed {
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// remainingLosses returns a change's losses without the lines that have come back since, as they do after
// `git stash pop`. If those were then removed again, that is a loss of the later change.
func (g *Guard) remainingLosses(change history.Change) (losses []Loss) {
	const lookAhead = 16
	trail, _ := g.FileHistory(change.Path)
	var later []authorship.Step
	for step := range trail.Steps() {
		if !step.Time.After(change.Time) {
			break
		}
		later = append(later, step)
	}
	later = later[max(0, len(later)-lookAhead):]
	isBack := func(step authorship.Step) bool { return step.After.SameBytes(change.Before) }
	if change.Before.Exists() && (trail.State.SameBytes(change.Before) || slices.ContainsFunc(later, isBack)) {
		return nil
	}
	for _, loss := range change.Losses {
		listed := len(loss.Lines)
		loss.Lines = slices.Clone(loss.Lines)
		for _, step := range later {
			if text := step.New(); text.Exists && !text.Lost {
				loss.Lines = policy.StillLost(loss.Lines, text.Content)
			}
		}
		loss.Count -= listed - len(loss.Lines)
		if listed == 0 || len(loss.Lines) > 0 {
			losses = append(losses, Loss{loss, change.Path, change.Time, change.Author})
		}
	}
	return losses
}
