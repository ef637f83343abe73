package guard

import (
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Without a mount, a change is found only after it has happened.

// Found is a file that a scan has found changed.
type Found struct {
	Path string
	// Was is the file as the last scan left it. It counts only if history has no record of the file.
	// Without a hash, its content is what Commit has.
	Was    Mark
	Commit string
	// From is its old name, if it has only been renamed.
	From string
	// By is who has made the change, or nil. Presumed is set if it only came while a command of theirs ran.
	By       *Writer
	Presumed bool
	// ByGit is set if that command has git change the working tree.
	ByGit bool
	// Command is shared by the changes of one call.
	Command string
}

// Absent returns a writer for an actor that is not the caller.
func Absent(actor identity.Actor) *Writer {
	p := identity.NewProcess(0, nil, identity.Image{Program: identity.Program{Role: identity.Agent}, Actor: actor})
	p.Started = time.Now().UnixNano()
	return &Writer{Writer: policy.Writer{Process: p, Image: p.Image()}, arrived: p.Started}
}

// Preserve stores a file's content, since nothing can be stored once a program outside the guard has replaced it.
func (g *Guard) Preserve(path string) (Mark, error) {
	now, err := g.peek(path, int64(g.Config.History.MaxFile))
	if err != nil || !now.read {
		return now.State, err
	}
	now.Hash = history.Sum(now.bytes)
	return now.State, g.History.Put(now.Hash, now.bytes)
}

// RecordFound records a change with what it has replaced. If the guard would have refused it, the result says why.
func (g *Guard) RecordFound(found Found) (*Refusal, error) {
	f := g.lockFile(found.Path)
	defer g.unlockFile(f)
	after, err := g.Preserve(found.Path)
	if err != nil {
		return nil, err
	}
	if after.Mode.IsDir() {
		after = Mark{}
	}
	before := g.replaced(found)
	if after.Hash.Same(before.Hash) || !after.Hash.Known() && after.Version == before.Version {
		return nil, nil
	}
	w := found.By
	if w == nil {
		w = Absent(identity.Outside)
	}
	a := g.presume(w, f, before, !after.Exists())
	a.now, a.class = before, scope.Guarded
	change := a.change(history.Write, before.State, after)
	change.Presumed, change.Command, change.PID, change.Program = found.Presumed, found.Command, 0, ""
	switch {
	case found.From != "" && !before.Exists():
		return nil, g.recordFoundMove(found.From, change)
	case !after.Exists():
		change.Op = history.Delete
	case !before.Exists():
		change.Op = history.Create
	}
	next := (&authorship.Trail{Store: g.History}).Load(after)
	// With these, lines that a stash takes and a pop brings back keep their authors.
	change.Restores, change.SetsAside = found.ByGit, found.ByGit && !a.openAccount().Clean
	change.Losses = a.losses(next)
	if found.By == nil { // which is the person, as far as anyone can tell
		change.Losses = slices.DeleteFunc(change.Losses, isThePersons)
	}
	var v policy.Verdict
	if found.ByGit {
		// git makes no old copy. It harms only by taking uncommitted work.
		v.Against = change.Losers()
	} else if found.By != nil && before.Exists() {
		v = a.decision.JudgeWhole(&a.past, next)
	}
	g.record(change)
	// What it was only presumed to have done is no work of another's.
	v.Against = slices.DeleteFunc(v.Against, func(author string) bool { return author == string(w.Actor()) })
	if len(v.Against) == 0 {
		return nil, nil
	}
	if found.ByGit {
		v.Reason = ReasonOthersWork
	}
	change.Code, change.Reason, change.Against = string(codeOf(v.Reason)), string(v.Reason), v.Against
	return g.report(change, a.Text(), next), nil
}

func (g *Guard) recordFoundMove(from string, arrival history.Change) error {
	departure := arrival
	arrival.Op, arrival.Other = history.MoveIn, from
	departure.Op, departure.Path, departure.Other = history.MoveOut, from, arrival.Path
	departure.Before, departure.After = arrival.After, Mark{}
	return g.History.Append(departure, arrival)
}

// replaced returns what a file was before a change that was found.
func (g *Guard) replaced(found Found) (was snapshot) {
	was.State = found.Was
	if last, known := history.First(g.History.Records(found.Path)); known {
		was.State = last.After
	} else if was.Exists() && !was.Hash.Known() {
		was.Hash = g.storeCommitted(found)
	}
	if was.Exists() {
		was.content = policy.NewContent(was.Hash)
		was.bytes, was.read = g.History.Get(was.Hash)
	}
	return was
}

// storeCommitted stores what git had checked out. The file's size tells whether that was with CRLF, or through a filter.
func (g *Guard) storeCommitted(found Found) history.Hash {
	content, err := g.Repos.At(found.Commit, found.Path).Content()
	if int64(len(content)) != found.Was.Version.Size {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	if err != nil || int64(len(content)) != found.Was.Version.Size {
		return history.Hash{}
	}
	return g.storeText(content, found.Was.Mode).Hash
}

// lossesToOutside returns what agents have lost to a change that nobody can be credited with. It needs f.mu.
func (g *Guard) lossesToOutside(f *file, before Mark, now snapshot) []history.Loss {
	if !before.Hash.Known() || !g.History.ChangedByAgent(f.path) {
		return nil
	}
	a := g.newAttempt(Absent(identity.Outside), f, policy.Replace)
	a.now = snapshot{State: before, content: policy.NewContent(before.Hash)}
	a.now.bytes, a.now.read = g.History.Get(before.Hash)
	return slices.DeleteFunc(a.losses(now.text()), isThePersons)
}

func isThePersons(l history.Loss) bool { return !l.Actor.IsAgent() }
