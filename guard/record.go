package guard

import (
	"cmp"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/review"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// record appends accepted changes to the journal.
func (g *Guard) record(changes ...history.Change) { g.warn(g.History.Append(changes...)) }

// change returns a record of the attempt, with all that follows from who its writer is.
func (a *attempt) change(op history.Op, before, after history.State) history.Change {
	change := history.Change{
		Op: op, Path: a.file.path, Time: time.Now(), Author: a.writer.Author(), Before: before, After: after,
		Restores: a.writer.Is(identity.Restorer), Formats: a.writer.Is(identity.Formatter),
		SetsAside: a.setsAside, Ignored: a.class == scope.Kept,
	}
	if a.writer.intent != nil {
		change.Undoes = a.writer.intent.Undoes
		change.Operation = a.writer.intent.Operation
		change.Reverts = a.writer.intent.Reverts
		change.Restores = change.Restores || a.writer.intent.Restores
	}
	return change
}

// recordWrite does all that follows a write: it updates the file's entry, appends the change to the journal, and tells
// the policy. If bytes is nil, the new content is read from the file.
func (a *attempt) recordWrite(op history.Op, bytes []byte, content *policy.Content) {
	change, differs := a.noteWritten(op, bytes, content)
	if differs {
		a.guard.record(change)
	}
	a.reportSaved(policy.Saved{After: a.file.asCopy()})
}

// noteWritten is the first part of recordWrite, for callers that adjust the record. It updates the file's entry after
// a write, and returns the change without appending it. differs is false if the file has the same bytes as before.
func (a *attempt) noteWritten(
	op history.Op, bytes []byte, content *policy.Content,
) (change history.Change, differs bool) {
	g, f := a.guard, a.file
	stat, err := g.Root.Restat(f.path, cmp.Or(a.newInode, f.stat.Version))
	g.warn(err)
	whole := bytes != nil && int64(len(bytes)) <= a.readLimit()
	if bytes == nil {
		bytes, whole, err = g.readContent(f.path, stat, a.readLimit())
		g.warn(err)
	}
	if (whole || bytes != nil) && !content.Hash().Known() {
		content.Learn(history.Sum(bytes))
	}

	before := a.current.State
	differs = !content.Hash().Same(before.Hash)
	if differs && stat.Mode.IsRegular() && op != history.MoveIn {
		stat = publish.EnsureNewVersion(g.Root, f.path, stat, f.lastVersion)
	}
	var losses []history.Loss
	if differs {
		losses = a.losses(asText(bytes, whole))
	} else if a.current.content != nil {
		content = a.current.content // the bytes are the same, so those who have read them are not stale
	}
	if differs && op != history.Append {
		a.noteIfNotKept()
		// An edit's result is stored too. If the next change comes from outside, there will be no chance to store it.
		isEdit := before.Version.Size > 0 && (!a.recreates() || a.decision.HasObservation())
		if whole && isEdit {
			g.warn(g.History.Put(content.Hash(), bytes))
		}
	}
	// If the writer had removed the file, the journal has that removal already, so this record is a creation.
	if a.recreates() || !before.Exists() {
		before = history.State{}
		differs = true
		if op != history.MoveIn {
			op = history.Create
		}
	}

	f.setContent(stat, content)
	if op == history.Create && !a.recreates() {
		f.creator = a.writer
	}
	if a.isSoleAuthor && op != history.MoveIn && a.absence != policy.MovedAway {
		f.soleAuthor = a.actor
	}

	change = a.change(op, before, f.state())
	change.Tools = a.decision.Tools
	change.Losses = losses
	switch a.absence {
	case policy.TakenAway:
		change.Rejoins = true
	case policy.MovedAway:
		// After `mv f g`, a new f continues the old one's history only if the two texts are alike.
		change.Rejoins = whole && review.Related(a.Text().Content, string(bytes))
	}
	if differs && op != history.Append && change.Operation == "" {
		a.supersedeConflicts(change, asText(bytes, whole))
	}
	return change, differs
}

// reportSaved tells the policy, and the writer's announcement if it has one, what the writer has left in the file. The
// caller sets only e.After and the flags.
func (a *attempt) reportSaved(e policy.Saved) {
	if announcement := a.writer.announcement; announcement != nil {
		a.guard.mu.Lock()
		announcement.result = e.After.State()
		announcement.result.Mode = a.file.stat.Mode
		a.guard.mu.Unlock()
	}
	if a.class == scope.Guarded && a.guard.Scope != nil {
		e.Writer = a.writer.Writer
		e.Path = a.file.path
		e.Before = a.Now()
		e.After.At = time.Now().UnixNano()
		a.guard.applyEvent(e)
	}
}
