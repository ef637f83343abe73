package guard

import (
	"slices"
	"time"

	"github.com/dshfs/dshfs/identity"
)

// What becomes of a process's observations when it exits.

// latestSave lets a read that is handed up late count as if it had come before
// the saves that its heir has made since.
type latestSave struct {
	by *Writer
	sight
	gone bool
	// over is set if the save left some of what was there unseen. It then advances only a sight of that.
	over *revision
}

// noteUnseeingSave is for a save, such as an append, that gives its writer no observation.
func (a *attempt) noteUnseeingSave() {
	a.g.mu.Lock()
	defer a.g.mu.Unlock()
	over := a.now.rev
	if last := a.f.latest; last != nil && last.rev == over && a.w.follows(last.by) {
		over = last.over
	}
	a.f.latest = &latestSave{by: a.w, sight: sight{a.f.rev, a.f.stat.Version, time.Now().UnixNano()}, over: over}
}

// follows reports whether earlier was w, an ancestor, or a command that has ended in the same terminal or agent.
func (w *Writer) follows(earlier *Writer) bool {
	return w.sharesTerminal(earlier.image) && (w.Under(earlier) || earlier.process.Exited())
}

// exited hands a process's observations up.
func (g *Guard) exited(p *identity.Process) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if o := g.observers[p]; o != nil {
		g.leaveIfExited(o)
	}
}

// leaveIfExited is also called after each new observation, because a save ends
// at RELEASE, which often comes after the exit.
func (g *Guard) leaveIfExited(o *observer) {
	if o.process == nil || !o.process.Exited() {
		return
	}
	delete(g.observers, o.process)
	child := &Writer{process: o.process, image: o.process.Image()}
	if child.Actor() != o.actor {
		return
	}
	var heir *observer
	if !child.is(identity.Scanner) && o.opened <= scannerFiles {
		heir = g.heir(child)
	}
	for f, seen := range o.seen {
		switch {
		case heir != nil && seen.read && (seen.own || passesOn(child.image)):
			if held := heir.seen[f]; held == nil || held.note || held.at <= seen.at {
				handed := *seen
				handed.own, handed.wrote = false, seen.wrote || held != nil && held.wrote
				if last := f.latest; last != nil && last.at > seen.at && (last.over == nil || last.over == seen.rev) && g.counts(last.by, heir) {
					handed = handed.afterSave(last.sight, last.gone)
				}
				g.set(heir, f, handed)
			}
		case seen.wrote:
			g.advanceAncestor(child, f, seen)
		}
	}
}

func passesOn(image *identity.Image) bool {
	return image.Program.Is(identity.Shell | identity.Wrapper | identity.Agent)
}

// heir returns the observer that gets a child's reads, or nil.
func (g *Guard) heir(child *Writer) *observer {
	for p := child.process.Parent; p != nil; p = p.Parent {
		image := p.Image()
		if !child.sharesTerminal(image) {
			break
		}
		if image.Program.Is(identity.Unseeing) || p.Exited() && (!passesOn(image) || image.Program.Is(identity.Scanner)) {
			return nil
		}
		if !p.Exited() {
			return g.processObserver(p, image.Actor)
		}
	}
	if child.Actor().IsAgent() && child.image.Label.Actor != "" {
		return g.seat(child.Actor())
	}
	return nil
}

// advanceAncestor moves the nearest observation of f past a child's write.
func (g *Guard) advanceAncestor(child *Writer, f *file, written *observation) {
	for o := range g.line(child, false) {
		held := o.seen[f]
		if held == nil {
			continue
		}
		if held.at <= written.at {
			g.set(o, f, held.afterSave(written.sight, written.gone))
		}
		return
	}
}

// counts reports whether w's saves are heir's own: it is w, or all from w up to it have exited.
func (g *Guard) counts(w *Writer, heir *observer) bool {
	for p := w.process; p != nil && p != heir.process && p.Image().Actor == heir.actor; p = p.Parent {
		if !p.Exited() {
			return false
		}
	}
	return slices.Contains(slices.Collect(g.line(w, false)), heir)
}
