package guard

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Without a mount, the guard cannot stop a change. Hooks scan the workspace around each tool call, and this file
// records what they find.

// FoundChange is a change to one file that a scan has found.
type FoundChange struct {
	Path string
	// Was is the file as the previous scan saw it. It is used only if history has no record of the file. If it has no
	// hash, its content is taken from Commit.
	Was    Mark
	Commit string
	// From is the file's old path, if it has only been renamed.
	From string
	// By is who has made the change, or nil if that is not known.
	By *Writer
	// Presumed is set if the only evidence for By is that the change came while one of its commands ran.
	Presumed bool
	// ByGit is set if that command makes git change the working tree.
	ByGit bool
	// Command is the same for all the changes of one tool call.
	Command string
}

// StoreContent stores a file's content in history, and returns its state. This has to happen in advance, because
// nothing can be stored once a program outside the guard has replaced the file.
func (g *Guard) StoreContent(path string) (Mark, error) {
	current, err := g.readSnapshot(path, int64(g.Config.History.MaxFile))
	if err != nil || !current.hasBytes {
		return current.State, err
	}
	current.Hash = history.Sum(current.bytes)
	return current.State, g.History.Put(current.Hash, current.bytes)
}

// RecordFound records a change that a scan has found, with the content that it has replaced. If a mount would have
// refused the change, the result says why. Otherwise it is nil.
func (g *Guard) RecordFound(found FoundChange) (*Refusal, error) {
	f := g.lockFile(found.Path)
	defer g.unlockFile(f)
	after, err := g.StoreContent(found.Path)
	if err != nil {
		return nil, err
	}
	if after.Mode.IsDir() {
		after = history.State{}
	}
	before := g.stateBefore(found)
	if after.Hash.Same(before.Hash) || !after.Hash.Known() && after.Version == before.Version {
		return nil, nil
	}
	w := found.By
	if w == nil {
		w = WriterFor(identity.Outside)
	}
	a := g.attemptAfterRead(w, f, before, !after.Exists())
	a.current = before
	a.class = scope.Guarded
	change := a.change(history.Write, before.State, after)
	change.Presumed = found.Presumed
	change.Command = found.Command
	change.PID, change.Program = 0, "" // a scan cannot tell which process has made the change
	switch {
	case found.From != "" && !before.Exists():
		return nil, g.recordFoundMove(found.From, change)
	case !after.Exists():
		change.Op = history.Delete
	case !before.Exists():
		change.Op = history.Create
	}
	next := (&authorship.Trail{Store: g.History}).Load(after)
	// These two flags let lines keep their authors when `git stash` takes them and `git stash pop` brings them back.
	change.Restores = found.ByGit
	change.SetsAside = found.ByGit && !a.openAccount().Clean
	change.Losses = a.losses(next)
	if found.By == nil {
		change.Losses = slices.DeleteFunc(change.Losses, isUsersLoss)
	}
	var v policy.Verdict
	if found.ByGit {
		// git does not write from an outdated copy. The only harm that it can do is to remove uncommitted work.
		v.Against = change.Losers()
	} else if found.By != nil && before.Exists() {
		v = a.decision.JudgeWhole(&a.policyFile, next)
	}
	g.record(change)
	// The policy does not count a presumed change as the writer's own. But the writer must not be told that it has
	// overwritten somebody else's work when the record names the writer itself.
	v.Against = slices.DeleteFunc(v.Against, func(p history.Party) bool { return p == history.Party{Actor: w.Actor()} })
	if len(v.Against) == 0 {
		return nil, nil
	}
	if found.ByGit {
		v.Reason = ReasonOthersWork
	}
	change.Code, change.Reason = string(codeOf(v.Reason)), string(v.Reason)
	change.Against = v.Against
	return g.newRefusal(change, a.Text(), next), nil
}

// recordFoundMove records a rename as a pair of changes, one for each path.
func (g *Guard) recordFoundMove(from string, change history.Change) error {
	moveOut, moveIn := change, change
	moveOut.Op, moveIn.Op = history.MoveOut, history.MoveIn
	moveOut.Path, moveOut.Other = from, change.Path
	moveOut.Before, moveOut.After = change.After, history.State{}
	moveIn.Other = from
	return g.History.Append(moveOut, moveIn)
}

// stateBefore returns what a file was before a change that a scan has found.
func (g *Guard) stateBefore(found FoundChange) (was snapshot) {
	was.State = found.Was
	if last, known := history.First(g.History.Records(found.Path)); known {
		was.State = last.After
	} else if was.Exists() && !was.Hash.Known() {
		was.Hash = g.storeCommitted(found)
	}
	if was.Exists() {
		was.content = policy.NewContent(was.Hash)
		was.bytes, was.hasBytes = g.History.Get(was.Hash)
	}
	return was
}

// storeCommitted stores the content that git had checked out, and returns its hash. The size that the file had tells
// whether git converted it to CRLF. If neither form has that size, as with a git filter, the content is unknown and
// the hash is zero.
func (g *Guard) storeCommitted(found FoundChange) history.Hash {
	content, err := g.Repos.At(found.Commit, found.Path).Content()
	if int64(len(content)) != found.Was.Version.Size {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	if err != nil || int64(len(content)) != found.Was.Version.Size {
		return history.Hash{}
	}
	return g.storeText(content, found.Was.Mode).Hash
}
