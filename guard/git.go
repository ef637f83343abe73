package guard

import (
	"fmt"
	"strings"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
	"github.com/dshfs/dshfs/publish"
)

// git is never refused a file, since it cannot stop halfway. Package keeper sees to
// it that others lose nothing by that, and this is what it needs of the guard.

// Keeper looks after uncommitted work while git runs.
type Keeper interface {
	// Replacing comes before git replaces, removes or creates a file, which is locked meanwhile. kept says that
	// others' work will be put back, and dirty that the file has uncommitted work. After an error, git is refused.
	Replacing(w *Writer, path string, account func() *authorship.Account) (kept, dirty bool, err error)
	// Exited is called for each process that ends, with no file locked.
	Exited(*identity.Process)
}

// SetKeeper must come before any request.
func (g *Guard) SetKeeper(k Keeper) { g.keeper = k }

func (a *attempt) tellKeeper() (err error) {
	replaces := a.decision.Route == policy.Replace || a.decision.Route == policy.Remove
	if a.g.keeper != nil && a.w.Image.Program.IsGit() && replaces && a.class == scope.Guarded {
		a.decision.Kept, a.setsAside, err = a.g.keeper.Replacing(a.w, a.f.path, a.openAccount)
	}
	return err
}

// State returns the state folder.
func (g *Guard) State() *publish.Root { return g.state }

// Agents returns every agent that is known, with whether it is running.
func (g *Guard) Agents() map[identity.Actor]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.Agents()
}

// NoticeExits returns once every process that has ended has been dealt with. No lock may be held.
func (g *Guard) NoticeExits() { g.processes.Reap() }

// Restorer returns a writer that brings back old content on behalf of an actor's command.
func Restorer(actor identity.Actor, command *identity.Process) *Writer {
	w := OnBehalfOf(actor, command)
	w.Image.Program.Role |= identity.Restorer
	return w
}

// OnBehalfOf returns a writer whose lines are the actor's.
func OnBehalfOf(actor identity.Actor, command *identity.Process) *Writer {
	image := &identity.Image{Program: identity.Program{Name: identity.Self, Role: identity.Unseeing}, Actor: actor}
	return &Writer{Writer: policy.Writer{Process: command, Image: image, Named: true}, arrived: time.Now().UnixNano()}
}

// IsRecorded reports whether dshfs itself has put this file in place.
func (g *Guard) IsRecorded(path string, version identity.Version) bool {
	last, _ := history.First(g.History.Records(path))
	return last.After.Version.SameInode(version) && last.Actor != identity.Outside && last.Program == identity.Self
}

// Tell records what the keeper has done, or has not let git do, and has the actor of the record told.
func (g *Guard) Tell(record history.Change, reason Reason) *Refusal {
	record.Op, record.Time, record.Reason, record.Code = history.Refuse, time.Now(), string(reason), string(codeOf(reason))
	g.warn(g.History.Append(record))
	g.queueNotice(record.Actor, record)
	return g.Explain(record)
}

// The keeper's reasons.
const (
	ReasonPutBack     Reason = "put-back"
	ReasonNotPutBack  Reason = "not-put-back"
	ReasonStash       Reason = "stash"
	ReasonTakesLines  Reason = "takes-lines"
	ReasonDropsCommit Reason = "drops-commit"
	ReasonSwitched    Reason = "switched"
)

// gitReasons has a summary and the next step for each. WHO are the other authors, WHAT the files or branches, and ME the actor.
var gitReasons = map[Reason][2]string{
	ReasonPutBack: {
		"git has run, and the uncommitted work by WHO that it removed is back, in WHAT",
		"They share this checkout, so leave that as it is. To run something on HEAD alone, use `dshfs view --head -- COMMAND`.",
	},
	ReasonNotPutBack: {
		"a git command by WHO has removed uncommitted work in WHAT, which does not merge with what is there now",
		"It is kept: `dshfs resolve --markers FILE` brings it in.",
	},
	ReasonStash: {
		"nothing was stashed, because that would take uncommitted work by WHO, in WHAT",
		"Do not pop. To run something without your changes, use `dshfs view --head -- COMMAND`. " +
			"To stash files that only you have changed, name them: `git stash push -- PATH`.",
	},
	ReasonTakesLines: {
		"nothing was committed, because that would take lines of WHO, who is still at work, in WHAT",
		"To commit your own lines alone, run `git reset -q; dshfs commit --by ME -m MESSAGE`. If you do mean theirs too, commit again.",
	},
	ReasonDropsCommit: {
		"nothing was committed, because that would replace the last commit, which is by WHO, who is still at work",
		"To make a commit of your own, run `dshfs commit --by ME -m MESSAGE`. If you do mean to amend theirs, commit again.",
	},
	ReasonSwitched: {
		"nothing was committed, because WHO has switched the branch while you worked, from WHAT",
		"If your work belongs on this branch, commit again. If not, `git switch` back first, which moves everyone in this checkout.",
	},
}

// explainGit returns nothing for a reason that is not the keeper's.
func explainGit(c history.Change) (summary, next string) {
	const listed = 5
	what := strings.Join(c.Files[:min(len(c.Files), listed)], ", ")
	if len(c.Files) > listed {
		what += fmt.Sprintf(" and %d more", len(c.Files)-listed)
	}
	words := strings.NewReplacer("WHO", strings.Join(c.Against, ", "), "WHAT", what, " ME ", " "+string(c.Actor)+" ")
	texts := gitReasons[Reason(c.Reason)]
	return words.Replace(texts[0]), words.Replace(texts[1])
}
