package guard

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// Nobody loses work unawares: an agent is told of its refusals, and of its lines that an accepted write has removed.

const (
	maxUntold = 20
	// Status lists the losses of the last day, and no more than maxRecentLosses.
	recentLosses    = 24 * time.Hour
	maxRecentLosses = 50
)

// record appends accepted changes to the journal.
func (g *Guard) record(changes ...history.Change) { g.warn(g.History.Append(changes...)) }

// queueNotice keeps a refusal until its agent asks. That of a retry replaces the last.
func (g *Guard) queueNotice(actor identity.Actor, refusal history.Change) {
	if !actor.IsAgent() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.untold) >= policy.MaxAgents {
		clear(g.untold)
	}
	list := slices.DeleteFunc(g.untold[actor], func(c history.Change) bool { return c.Path == refusal.Path })
	g.untold[actor] = append(list[max(0, len(list)+1-maxUntold):], refusal)
}

func (g *Guard) takeNotices(actor identity.Actor) []history.Change {
	g.mu.Lock()
	defer g.mu.Unlock()
	taken := g.untold[actor]
	delete(g.untold, actor)
	return taken
}

// Untold returns the refusals of w's agent that no earlier call has returned. A diff that does not fit is cut, and proves nothing.
func (g *Guard) Untold(w *Writer) (refusals []*Refusal) {
	room := maxBriefDiff
	for _, change := range g.takeNotices(w.Actor()) {
		refusal := g.Explain(change)
		refusal.Crowded = room <= 0
		if !refusal.Crowded && len(refusal.Diff) <= maxBriefDiff {
			g.told(w, change)
		}
		room -= len(refusal.Diff)
		refusals = append(refusals, refusal)
	}
	return refusals
}

// told notes that w, if it is who was refused, now has the diff of a refusal.
func (g *Guard) told(w *Writer, refusal history.Change) {
	hasDiff := refusal.Before.Hash.Known() || !refusal.Before.Exists()
	if _, aboutGit := gitReasons[Reason(refusal.Reason)]; aboutGit {
		return
	}
	if refusal.Actor == w.Actor() && (hasDiff || !refusal.After.Hash.Known()) && refusal.After != unknownState {
		span := policy.Span{From: refusal.Since, To: refusal.Time.UnixNano()}
		g.step(policy.Told{Writer: w.Writer, Path: refusal.Path, Span: span, Time: time.Now().UnixNano()})
	}
}

// Loss is uncommitted work that an accepted write has removed, and that is not back in its file.
type Loss struct {
	history.Loss
	// Path is relative to the workspace.
	Path string
	Time time.Time
	By   history.Author
}

// UntoldLosses returns the losses of an agent that no earlier call has returned, oldest first.
func (g *Guard) UntoldLosses(actor identity.Actor) []Loss {
	latest, after := g.LatestID(), history.ID(0)
	g.Brief(actor, func(b *Briefing) { after, b.Losses = b.Losses, max(b.Losses, latest) })
	if !actor.IsAgent() {
		return nil
	}
	return g.LossesBetween(actor, after, latest)
}

// LossesBetween returns an actor's losses to the records after one, up to another, oldest first.
func (g *Guard) LossesBetween(actor identity.Actor, after, latest history.ID) (losses []Loss) {
	var later history.Change
	for change := range g.History.AllLosses() {
		if change.ID <= after || len(losses) == maxUntold {
			break
		}
		if change.ID > latest || !slices.Contains(change.Losers(), string(actor)) {
			continue
		}
		// A save that removes the file and creates it is told of by its second half.
		if firstHalf := change.Op == history.Delete && change.Path == later.Path && change.PID == later.PID; !firstHalf {
			losses = append(losses, slices.DeleteFunc(g.standingLosses(change), func(l Loss) bool { return l.Actor != actor })...)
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
		if looked > maxRecentLosses || time.Since(change.Time) > recentLosses {
			break
		}
		for _, loss := range g.standingLosses(change) {
			if !slices.ContainsFunc(losses, func(later Loss) bool {
				return later.Path == loss.Path && later.By == loss.By && later.Actor == loss.Actor
			}) {
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// standingLosses leaves out the lines that have come back since, as after `git stash pop`. If they went again, that is another loss.
func (g *Guard) standingLosses(change history.Change) (losses []Loss) {
	const lookAhead = 16
	trail, _ := g.Trail(change.Path)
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
