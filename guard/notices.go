package guard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/policy"
	"github.com/dshfs/dshfs/identity"
)

// Nobody loses work unawares: an agent is told of its refusals, and of its lines that an accepted write has removed.

const (
	maxUntold = 20
	// Status lists the losses of the last day, and no more than maxRecentLosses.
	recentLosses    = 24 * time.Hour
	maxRecentLosses = 50
)

// record appends accepted changes to the journal.
func (g *Guard) record(changes ...history.Change) {
	g.warn(g.History.Append(changes...))
	for _, change := range changes {
		for _, loss := range change.Losses {
			g.queueNotice(loss.Actor, change)
		}
	}
}

// queueNotice keeps a refusal or a loss until its agent asks.
func (g *Guard) queueNotice(actor identity.Actor, change history.Change) {
	if !actor.IsAgent() || g.Scope == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.untold) >= policy.MaxAgents {
		clear(g.untold)
	}
	// A retry's refusal replaces the last, and so does the second half of a save that removes the file and creates it.
	list := slices.DeleteFunc(g.untold[actor], func(c history.Change) bool {
		if c.Path != change.Path || (c.Op == history.Refuse) != (change.Op == history.Refuse) {
			return false
		}
		return c.Op == history.Refuse || c.Op == history.Delete && c.PID == change.PID
	})
	g.untold[actor] = append(list[max(0, len(list)+1-maxUntold):], change)
}

func (g *Guard) takeNotices(actor identity.Actor, refusals bool) (taken []history.Change) {
	g.mu.Lock()
	defer g.mu.Unlock()
	left := slices.DeleteFunc(g.untold[actor], func(c history.Change) bool {
		if (c.Op == history.Refuse) == refusals {
			taken = append(taken, c)
		}
		return (c.Op == history.Refuse) == refusals
	})
	if g.untold[actor] = left; len(left) == 0 {
		delete(g.untold, actor)
	}
	return taken
}

// Untold returns the refusals of w's agent that no earlier call has returned. A diff that does not fit is cut, and proves nothing.
func (g *Guard) Untold(w *Writer) (refusals []*Refusal) {
	room := maxBriefDiff
	for _, change := range g.takeNotices(w.Actor(), true) {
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

// Brief explains a loss to a model, naming the file as given.
func (l Loss) Brief(file string) string {
	lines := strings.Join(l.Lines, "\n") + "\n"
	if len(l.Lines) == 0 {
		lines = "[binary, or too large to show]\n"
	} else if more := l.Count - len(l.Lines); more > 0 {
		lines += fmt.Sprintf("[and %d more]\n", more)
	}
	return fmt.Sprintf("dshfs: %s has changed %s, and some of your uncommitted work there is gone:\n%s"+
		"That may be on purpose, so read the file before you put any of it back. `dshfs log -p` on it shows the change.",
		l.By, file, lines)
}

// UntoldLosses returns the losses of an agent that no earlier call has returned.
func (g *Guard) UntoldLosses(actor identity.Actor) (losses []Loss) {
	for _, change := range g.takeNotices(actor, false) {
		losses = append(losses, slices.DeleteFunc(g.standingLosses(change), func(l Loss) bool { return l.Actor != actor })...)
	}
	return losses
}

// RecentLosses returns everybody's latest losses, newest first.
func (g *Guard) RecentLosses() (losses []Loss) {
	looked := 0
	for change := range g.History.AllLosses() {
		if looked++; looked > maxRecentLosses || time.Since(change.Time) > recentLosses {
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
	var later []credit.Step
	for step := range trail.Steps() {
		if !step.Time.After(change.Time) {
			break
		}
		later = append(later, step)
	}
	later = later[max(0, len(later)-lookAhead):]
	isBack := func(step credit.Step) bool { return step.After.SameBytes(change.Before) }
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
