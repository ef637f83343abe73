package guard

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard/credit"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

const (
	// fallbackWindow is how long after a refusal another route counts as a fallback.
	fallbackWindow = time.Second
	// clockSlack covers the disk's coarse clock, which times outside changes.
	clockSlack = 2 * publish.Tick
	maxUntold  = 20
	// maxUnseen is how many changes back a refusal or a review looks at each one.
	maxUnseen = 256
)

// lastRefusal is a process's latest refusal. It is guarded by Guard.mu.
type lastRefusal struct {
	file   *file
	route  route
	thread int
	at     time.Time
	reason Reason
	err    *Error
	// echoed is set once the kernel has retried the call, as it does after ESTALE.
	echoed bool
}

func (a *attempt) lastRefusal() *lastRefusal {
	a.g.mu.Lock()
	defer a.g.mu.Unlock()
	o := a.g.observers[a.w.process]
	if o == nil || o.refused == nil || o.refused.file != a.f || time.Since(o.refused.at) > fallbackWindow {
		return nil
	}
	return new(*o.refused)
}

// refuse records a refusal and returns its error, or nil if there is no reason.
// content, if not nil, is kept as a conflict.
func (a *attempt) refuse(reason Reason, content *[]byte) error {
	if reason == "" {
		return nil
	}
	if a.w.intent != nil {
		return &Error{Code: reason.Code(), Path: a.f.path, Message: string(reason)} // its writer will call Check
	}
	g, last := a.g, a.lastRefusal()
	if reason == ReasonFallback {
		return last.err
	}
	next := &lastRefusal{file: a.f, route: a.route, thread: a.w.thread, at: time.Now(), reason: reason}
	if last != nil && !last.echoed && last.reason == reason && last.route == a.route && last.thread == a.w.thread {
		next.err, next.echoed = last.err, true
	} else {
		change := a.recordRefusal(reason, content)
		next.err = refusalError(change)
		next.echoed = a.f.save != nil // a write, fsync or close is not retried
		g.tell(change)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if reason == ReasonDeleted && last != nil && last.reason == ReasonDeleted {
		absent := *a.seen
		absent.gone, absent.at = true, time.Now().UnixNano()
		g.set(a.holder, a.f, absent)
	}
	if a.seen != nil && (reason == ReasonUndoes || reason == ReasonReplaces) {
		held := *a.seen
		held.refused = true
		holder := a.holder
		if _, current := g.lookUp(a.w, a.f); current != nil {
			holder = current
		}
		g.set(holder, a.f, held)
	}
	o := g.observerOf(a.w)
	o.refused = next
	g.leaveIfExited(o)
	return next.err
}

func (a *attempt) recordRefusal(reason Reason, content *[]byte) history.Change {
	g, trail := a.g, a.g.trail(a.f.path, a.now)
	seen, text := a.whatWasSeen(reason, trail)
	change := a.change(history.Refuse, seen.state(), a.now.State)
	change.Code, change.Reason, change.Against = string(reason.Code()), string(reason), a.against
	if len(change.Against) == 0 && reason != ReasonInterrupted {
		change.Against = authorsSince(trail, seen)
	}
	if text.Exists && !text.Lost {
		change.Before = g.storeText(text.Content, 0)
	}
	if a.now.read {
		g.warn(g.History.Put(a.now.Hash, a.now.content))
	}
	if content != nil {
		g.warn(g.History.KeepConflict(&change, *content, []byte(text.Content), !text.Lost))
	}
	g.warn(g.History.Append(change))
	return change
}

// whatWasSeen returns the content that the refused write was probably based on.
func (a *attempt) whatWasSeen(reason Reason, trail *credit.Trail) (sight, credit.Text) {
	var seen sight
	switch {
	case a.w.intent != nil:
		expect := a.w.intent.Expect
		seen = sight{revisionOf(expect.Hash), expect.Version, expect.Version.CtimeNs}
	case reason == ReasonUndoes:
		seen = a.seen.base
	case reason == ReasonOthersWork || reason == ReasonReplaces:
		return seen, a.openAccount().Base
	case a.seen != nil && !a.seen.gone:
		seen = a.seen.sight
	case reason == ReasonInterrupted || reason == ReasonUnread:
		seen = sight{a.now.rev, a.now.Version, time.Now().UnixNano()}
	}
	return seen, a.g.findText(trail, seen.state())
}

// findText returns the content of an earlier state. One that was replaced from
// outside is not in history, but may be what is committed.
func (g *Guard) findText(trail *credit.Trail, state history.State) credit.Text {
	if state.Version == unknownVersion {
		return credit.Text{Exists: true, Lost: true} // its size of 0 does not mean empty
	}
	text := trail.Find(state)
	if !text.Lost {
		return text
	}
	if head := g.Repos.Head(trail.Path); head.Exists {
		if content, err := head.Content(); err == nil && trail.Know(content) == state.Hash {
			return credit.Text{Content: content, Exists: true}
		}
	}
	return text
}

// stepsSince returns the changes made after a sight, newest first.
func stepsSince(trail *credit.Trail, seen sight) iter.Seq2[int, credit.Step] {
	return func(yield func(int, credit.Step) bool) {
		state, i := seen.state(), 0
		for step := range trail.Steps() {
			tooOld := step.Time.Add(clockSlack).UnixNano() < seen.at && step.Actor != identity.Outside
			if tooOld || step.After.SameBytes(state) || !yield(i, step) || step.Before.SameBytes(state) && step.Op != history.MoveIn {
				return
			}
			i++
		}
	}
}

func authorsSince(trail *credit.Trail, seen sight) (authors []string) {
	for i, step := range stepsSince(trail, seen) {
		if i == maxUnseen {
			break
		}
		if author := step.Author.String(); !slices.Contains(authors, author) {
			authors = append(authors, author)
		}
	}
	if len(authors) > 0 {
		return authors
	}
	if last, ok := history.First(trail.Store.Records(trail.Path)); ok && last.After.SameBytes(trail.State) {
		return []string{last.Author.String()}
	}
	return []string{string(identity.Outside)}
}

// tell queues a refusal for its agent, which may not have been shown the error.
func (g *Guard) tell(refusal history.Change) {
	if !refusal.Actor.IsAgent() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.untold) >= maxSeats {
		clear(g.untold)
	}
	list := slices.DeleteFunc(g.untold[refusal.Actor], func(c history.Change) bool { return c.Path == refusal.Path })
	g.untold[refusal.Actor] = append(list[max(0, len(list)+1-maxUntold):], refusal)
}

// Untold returns the refusals of an agent that no earlier call has returned.
func (g *Guard) Untold(actor identity.Actor) []*Refusal {
	g.mu.Lock()
	changes := g.untold[actor]
	delete(g.untold, actor)
	g.mu.Unlock()
	refusals := make([]*Refusal, len(changes))
	for i, change := range changes {
		refusals[i] = g.Explain(change)
	}
	return refusals
}

func refusalError(change history.Change) *Error {
	return &Error{Code: Code(change.Code), Path: change.Path, Message: summarize(change)}
}

func joinAuthors(authors []string) string {
	if len(authors) == 0 {
		return string(identity.User)
	}
	return strings.Join(authors, ", ")
}
