package guard

import (
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/review"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// This file takes what an agent's harness reports through its hooks. Package hook is the caller.

// Join returns the writer that stands for a session. hook is the process that has reported the session.
func (g *Guard) Join(hook *Writer, s identity.Session) *Writer {
	w := hook.as(g.Sessions.Join(hook.Process, s))
	g.applyEvent(policy.Started{Writer: w.Writer, Time: w.arrived})
	return w
}

// Leave ends a session. What it has seen is kept, in case it is resumed.
func (g *Guard) Leave(session *Writer) {
	if g.Sessions.Leave(session.Process) {
		g.exited(session.Process)
	}
}

// Knowledge returns what an agent has seen, for the caller to store. Without a mount, each hook is a process of its
// own, so this is how it reaches the next one.
func (g *Guard) Knowledge(actor identity.Actor) policy.Knowledge {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.Knowledge(actor)
}

// RestoreKnowledge gives an agent the Knowledge that was stored.
func (g *Guard) RestoreKnowledge(actor identity.Actor, k policy.Knowledge) {
	g.applyEvent(policy.Recalled{Actor: actor, Knowledge: k})
}

// FilesRead returns the files that an agent has read.
func (g *Guard) FilesRead(actor identity.Actor) map[string]policy.FileRead {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.FilesRead(actor)
}

// MarkReporting notes that the session's harness reports all that its model is shown. The policy then need not infer
// that from the files that it opens.
func (g *Guard) MarkReporting(session *Writer) {
	g.applyEvent(policy.Reporting{Writer: session.Writer, Time: session.arrived})
}

// ShowOutput records which lines of path a tool's output has shown to the model. began is when the tool may have
// started. If early is set, the model may not have got the output yet, so it does not count for a save that follows at
// once.
func (g *Guard) ShowOutput(session *Writer, path string, output review.Output, began time.Time, early bool) {
	g.withText(path, func(p *policyFile, current policy.Copy) {
		keys, whole := output.Shows(p.Text().Content)
		for step := range p.openTrail().Steps() {
			if !whole || step.Time.Before(began) {
				break
			}
			// Another actor may have shortened the file since the tool read it. The output then has every line of the
			// file, but the model has seen the older, longer text.
			if old := step.Old(); step.Actor != session.Actor() && len(old.Content) > len(p.Text().Content) {
				_, showsOld := output.Shows(old.Content)
				whole = !showsOld
			}
		}
		if early && len(keys) > 0 {
			g.applyEvent(policy.AboutToShow{Writer: session.Writer, Path: path, Time: current.At})
		}
		if whole {
			g.applyEvent(policy.Shown{Writer: session.Writer, Path: path, File: current})
		} else if len(keys) > 0 {
			g.applyEvent(policy.ShownLines{Writer: session.Writer, Path: path, File: current, Keys: keys})
		}
	})
}

// ShowQuoted records that a model knows the lines of path that contain these passages, because its edit quotes them.
func (g *Guard) ShowQuoted(session *Writer, path string, passages []string) {
	g.withText(path, func(p *policyFile, current policy.Copy) {
		if keys := review.Quoted(p.Text().Content, passages); len(keys) > 0 {
			g.applyEvent(policy.ShownLines{Writer: session.Writer, Path: path, File: current, Keys: keys})
		}
	})
}

// ShowWritten records that a model knows all of path, provided that the file holds the content that the model has asked
// a tool to write.
func (g *Guard) ShowWritten(session *Writer, path, content string) {
	g.withText(path, func(p *policyFile, current policy.Copy) {
		if p.Text().Content == content {
			g.applyEvent(policy.Shown{Writer: session.Writer, Path: path, File: current})
		}
	})
}

// withText calls do, with the file locked, if path is a regular file that could be read.
func (g *Guard) withText(path string, do func(p *policyFile, current policy.Copy)) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	p, err := g.loadPolicyFile(f)
	if err == nil && p.current.hasBytes && p.current.Mode.IsRegular() {
		current := p.Now()
		current.At = time.Now().UnixNano()
		do(p, current)
	}
}

// JudgeToolWrite gives the verdict on a write by a harness's file tool before the tool runs, and records a refusal. A
// nil content means that the tool removes the file.
func (g *Guard) JudgeToolWrite(session *Writer, path string, content *[]byte) error {
	if g.options.Merge && content != nil {
		return nil // the mount may yet merge it
	}
	f := g.lockFile(path)
	defer g.unlockFile(f)
	current, err := g.load(f, int64(g.Config.History.MaxFile))
	if err != nil || !current.Exists() || f.save != nil {
		return nil // there is nothing to judge yet, and the tool will report any error itself
	}
	a := g.attemptAfterRead(session, f, current, content == nil)
	if err := a.reload(); err != nil || a.class != scope.Guarded {
		return err
	}
	if content == nil {
		return a.refuse(a.judge(), nil)
	}
	return a.refuse(a.judgeWhole(*content, true), content)
}

// attemptAfterRead is newAttempt for a writer that is assumed to open the file just before it writes, as file tools
// do. The writer then has the version in found, so the verdict depends on the new content.
func (g *Guard) attemptAfterRead(w *Writer, f *file, found snapshot, removes bool) *attempt {
	if found.Exists() {
		opened := policy.Copy{Content: found.content, Version: found.Version, At: time.Now().UnixNano()}
		g.applyEvent(policy.Read{Writer: w.Writer, Path: f.path, File: opened})
	}
	route := policy.Replace
	if removes {
		route = policy.Remove
	}
	a := g.newAttempt(w, f, route)
	a.noRetry = true
	return a
}
