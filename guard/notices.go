package guard

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// A refused program gets only ESTALE, and its agent may never see even that. So the guard queues each refusal until
// the agent's hook asks for it, and remembers how far each agent has been told of others' changes.

// maxNotices is how many refusals, and how many losses, an agent is told of at once.
const maxNotices = 20

// queueNotice keeps a refusal until its agent asks for it. It replaces an earlier refusal of the same path.
func (g *Guard) queueNotice(actor identity.Actor, refusal history.Change) {
	if !actor.IsAgent() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.pendingRefusals) >= policy.MaxAgents {
		clear(g.pendingRefusals)
	}
	samePath := func(c history.Change) bool { return c.Path == refusal.Path }
	list := slices.DeleteFunc(g.pendingRefusals[actor], samePath)
	g.pendingRefusals[actor] = append(list[max(0, len(list)+1-maxNotices):], refusal)
}

func (g *Guard) takeNotices(actor identity.Actor) []history.Change {
	g.mu.Lock()
	defer g.mu.Unlock()
	taken := g.pendingRefusals[actor]
	delete(g.pendingRefusals, actor)
	return taken
}

// NewRefusals returns the refusals of w's agent that no earlier call has returned. The agent counts as having seen the
// changes in each diff, unless that diff will be cut or left out for lack of room.
func (g *Guard) NewRefusals(w *Writer) (refusals []*Refusal) {
	room := maxDiffForModel
	for _, change := range g.takeNotices(w.Actor()) {
		refusal := g.Explain(change)
		refusal.Crowded = room <= 0
		if !refusal.Crowded && len(refusal.Diff) <= maxDiffForModel {
			g.noteDiffShown(w, change)
		}
		room -= len(refusal.Diff)
		refusals = append(refusals, refusal)
	}
	return refusals
}

// noteDiffShown tells the policy that w has been shown the diff of a refusal, provided that the refusal is its own
// actor's. The changes in that diff then count as seen.
func (g *Guard) noteDiffShown(w *Writer, refusal history.Change) {
	if isGitReason(Reason(refusal.Reason)) || refusal.Actor != w.Actor() {
		return
	}
	if refusal.After == unknownState {
		return // the refusal was for a save that was still open, so the diff cannot show its content
	}
	hasDiff := refusal.Before.Hash.Known() || !refusal.Before.Exists()
	// A file that has no hash is too large to read, so no diff could ever show more of it.
	if hasDiff || !refusal.After.Hash.Known() {
		span := policy.Span{From: refusal.Since, To: refusal.Time.UnixNano()}
		g.applyEvent(policy.Told{Writer: w.Writer, Path: refusal.Path, Span: span, Time: time.Now().UnixNano()})
	}
}

// NoticeCursor records how far an agent has been told of what others have done.
type NoticeCursor struct {
	// Changes and Losses are the last records of each kind that the agent has been told of.
	Changes, Losses history.ID
	// Branch is what HEAD held then.
	Branch string
	// Heard is when its harness last reported an output.
	Heard time.Time
	// Unsaved has the files whose unsaved text it has been told of, with when that began. Copies of this struct
	// share the map, so replace it instead of changing it.
	Unsaved map[string]time.Time
}

// NoticeCursor returns how far an agent has been told, and false if it has been told nothing yet.
func (g *Guard) NoticeCursor(actor identity.Actor) (NoticeCursor, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b, known := g.noticeCursors[actor]
	if !known {
		b.Changes, b.Losses = g.firstID, g.firstID
	}
	return b, known
}

// UpdateNoticeCursor changes how far an agent has been told. Several hooks can run at once, so update is called under a
// lock.
func (g *Guard) UpdateNoticeCursor(actor identity.Actor, update func(*NoticeCursor)) {
	first, _ := g.NoticeCursor(actor)
	g.mu.Lock()
	defer g.mu.Unlock()
	b, known := g.noticeCursors[actor]
	if !known {
		b = first
	}
	update(&b)
	g.noticeCursors[actor] = b
}

// LatestID returns the id of the journal's last record.
func (g *Guard) LatestID() history.ID {
	latest, _ := history.First(g.History.All(""))
	return latest.ID
}
