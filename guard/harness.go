package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/review"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// What another agent's harness reports through its hooks. Package hook calls these.

// Join returns the writer that stands for a session, given the hook that has reported it.
func (g *Guard) Join(hook *Writer, s identity.Session) *Writer {
	w := hook.as(g.Sessions.Join(hook.Process, s))
	g.step(policy.Started{Writer: w.Writer, Time: w.arrived})
	return w
}

// Leave ends a session. What it has seen is kept, in case it is resumed.
func (g *Guard) Leave(session *Writer) {
	if g.Sessions.Leave(session.Process) {
		g.exited(session.Process)
	}
}

// Knowledge returns what an agent has seen, to be stored.
func (g *Guard) Knowledge(actor identity.Actor) policy.Knowledge {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.Knowledge(actor)
}

// Recall gives an agent the Knowledge that was stored.
func (g *Guard) Recall(actor identity.Actor, k policy.Knowledge) {
	g.step(policy.Recalled{Actor: actor, Knowledge: k})
}

// Acquaintances returns the files that an agent has read.
func (g *Guard) Acquaintances(actor identity.Actor) map[string]policy.Acquaintance {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.Acquaintances(actor)
}

// Reporting notes that the session's harness reports what its model is shown, so that its verdicts can be exact.
func (g *Guard) Reporting(session *Writer) {
	g.step(policy.Reporting{Writer: session.Writer, Time: session.arrived})
}

// ShowOutput records which lines of path a tool's output has shown. The tool has run since the time began.
// If early is set, that counts only for a save that does not follow at once.
func (g *Guard) ShowOutput(session *Writer, path string, output review.Output, began time.Time, early bool) {
	g.withText(path, func(p *past, now policy.Copy) {
		keys, whole := output.Shows(p.Text().Content)
		for step := range p.openTrail().Steps() {
			if !whole || step.Time.Before(began) {
				break
			}
			// If someone has cut off its end since, the output has every line of the file, but is of an older copy.
			if old := step.Old(); step.Actor != session.Actor() && len(old.Content) > len(p.Text().Content) {
				_, showsOld := output.Shows(old.Content)
				whole = !showsOld
			}
		}
		if early && len(keys) > 0 {
			g.step(policy.AboutToShow{Writer: session.Writer, Path: path, Time: now.At})
		}
		if whole {
			g.step(policy.Shown{Writer: session.Writer, Path: path, File: now})
		} else if len(keys) > 0 {
			g.step(policy.ShownLines{Writer: session.Writer, Path: path, File: now, Keys: keys})
		}
	})
}

// Quote records that a model knows the lines of path in which its edit finds these passages.
func (g *Guard) Quote(session *Writer, path string, passages []string) {
	g.withText(path, func(p *past, now policy.Copy) {
		if keys := review.Quoted(p.Text().Content, passages); len(keys) > 0 {
			g.step(policy.ShownLines{Writer: session.Writer, Path: path, File: now, Keys: keys})
		}
	})
}

// Wrote records that a model knows all of path, if that holds what it has asked a tool to write.
func (g *Guard) Wrote(session *Writer, path, content string) {
	g.withText(path, func(p *past, now policy.Copy) {
		if p.Text().Content == content {
			g.step(policy.Shown{Writer: session.Writer, Path: path, File: now})
		}
	})
}

// withText calls do if path is a regular file whose content is at hand.
func (g *Guard) withText(path string, do func(p *past, now policy.Copy)) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	if p, err := g.loadPast(f); err == nil && p.now.read && p.now.Mode.IsRegular() {
		now := p.Now()
		now.At = time.Now().UnixNano()
		do(p, now)
	}
}

// Foresee gives the verdict on a file tool's write before it runs, and records a refusal. A nil content removes the file.
func (g *Guard) Foresee(session *Writer, path string, content *[]byte) error {
	if g.options.Merge && content != nil {
		return nil // the mount may yet merge it
	}
	f := g.lockFile(path)
	defer g.unlockFile(f)
	now, err := g.load(f, int64(g.Config.History.MaxFile))
	if err != nil || !now.Exists() || f.save != nil {
		return nil // the tool meets the same error, and says so in its own words
	}
	a := g.presume(session, f, now, content == nil)
	if err := a.reload(); err != nil || a.class != scope.Guarded {
		return err
	}
	if content == nil {
		return a.refuse(a.judge(), nil)
	}
	return a.refuse(a.judgeWhole(*content, true), content)
}

// presume begins an attempt by a writer that is taken to open the file first, as file tools do. So what decides is the content.
func (g *Guard) presume(w *Writer, f *file, found snapshot, removes bool) *attempt {
	if found.Exists() {
		opened := policy.Copy{Content: found.content, Version: found.Version, At: time.Now().UnixNano()}
		g.step(policy.Read{Writer: w.Writer, Path: f.path, File: opened})
	}
	route := policy.Replace
	if removes {
		route = policy.Remove
	}
	a := g.newAttempt(w, f, route)
	a.final = true
	return a
}

// Briefing is how far an agent has been told the news.
type Briefing struct {
	// Changes and Losses are the last records that it has been told of.
	Changes, Losses history.ID
	// Branch is what HEAD held then.
	Branch string
	// Heard is when its harness last reported an output.
	Heard time.Time
	// Unsaved has the files whose unsaved text it has been told of, with when that began. It is replaced, and never changed.
	Unsaved map[string]time.Time
}

// Briefing returns an agent's, and whether it has had one.
func (g *Guard) Briefing(actor identity.Actor) (Briefing, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b, known := g.briefings[actor]
	if !known {
		b.Changes, b.Losses = g.firstID, g.firstID
	}
	return b, known
}

// Brief changes an agent's Briefing. Hooks can run side by side, so update is called under a lock.
func (g *Guard) Brief(actor identity.Actor, update func(*Briefing)) {
	first, _ := g.Briefing(actor)
	g.mu.Lock()
	defer g.mu.Unlock()
	b, known := g.briefings[actor]
	if !known {
		b = first
	}
	update(&b)
	g.briefings[actor] = b
}

// LatestID returns the id of the journal's last record.
func (g *Guard) LatestID() history.ID {
	latest, _ := history.First(g.History.All(""))
	return latest.ID
}
