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
)

// git is never refused a file, because it cannot stop halfway through a checkout. Instead, package gitguard puts back
// the work of others that git removes. This file has what that package needs of the guard.

// GitGuard protects uncommitted work while git runs. Package gitguard implements it.
type GitGuard interface {
	// Replacing is called before git replaces, removes or creates a file, with the file locked. kept says that others'
	// work will be put back, and dirty that the file has uncommitted work. If it returns an error, git's step fails.
	Replacing(w *Writer, path string, account func() *authorship.Account) (kept, dirty bool, err error)
	// Exited is called for each process that ends, with no file locked.
	Exited(*identity.Process)
}

// SetGitGuard installs k. It must be called before the first request.
func (g *Guard) SetGitGuard(k GitGuard) { g.gitGuard = k }

// notifyGitGuard calls Replacing if the attempt is git's, and replaces or removes a guarded file.
func (a *attempt) notifyGitGuard() (err error) {
	gitGuard := a.guard.gitGuard
	replaces := a.decision.Route == policy.Replace || a.decision.Route == policy.Remove
	if gitGuard != nil && a.writer.Image.Program.IsGit() && replaces && a.class == scope.Guarded {
		a.decision.PutsBack, a.setsAside, err = gitGuard.Replacing(a.writer, a.file.path, a.openAccount)
	}
	return err
}

// Agents returns every agent that is known, with whether it is running.
func (g *Guard) Agents() map[identity.Actor]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.Agents()
}

// AwaitExits returns once the exit of every process that has ended has been handled. No lock may be held.
func (g *Guard) AwaitExits() { g.processes.Reap() }

// RecordGitRefusal records, as a refusal, what package gitguard has put back or has not let git do. It also queues a
// notice for the record's actor.
func (g *Guard) RecordGitRefusal(record history.Change, reason Reason) *Refusal {
	record.Op = history.Refuse
	record.Time = time.Now()
	record.Code, record.Reason = string(codeOf(reason)), string(reason)
	g.warn(g.History.Append(record))
	g.queueNotice(record.Actor, record)
	return g.Explain(record)
}

// The reasons that package gitguard records. gitReasons says what each means.
const (
	ReasonPutBack     Reason = "put-back"
	ReasonNotPutBack  Reason = "not-put-back"
	ReasonStash       Reason = "stash"
	ReasonTakesLines  Reason = "takes-lines"
	ReasonDropsCommit Reason = "drops-commit"
	ReasonSwitched    Reason = "switched"
)

// gitReasons has a summary and the next step for each of those reasons. WHO is replaced by the other authors, WHAT by
// the files or branches, and ME by the actor.
var gitReasons = map[Reason][2]string{
	ReasonPutBack: {
		"git has run, and the uncommitted work by WHO that it removed is back, in WHAT",
		"They share this checkout, so leave that as it is. " +
			"To run something on HEAD alone, use `dshfs view --head -- COMMAND`.",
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
		"To commit your own lines alone, run `git reset -q; dshfs commit --by ME -m MESSAGE`. " +
			"If you do mean theirs too, commit again.",
	},
	ReasonDropsCommit: {
		"nothing was committed, because that would replace the last commit, which is by WHO, who is still at work",
		"To make a commit of your own, run `dshfs commit --by ME -m MESSAGE`. " +
			"If you do mean to amend theirs, commit again.",
	},
	ReasonSwitched: {
		"nothing was committed, because WHO has switched the branch while you worked, from WHAT",
		"If your work belongs on this branch, commit again. " +
			"If not, `git switch` back first, which moves everyone in this checkout.",
	},
}

func isGitReason(reason Reason) bool {
	_, found := gitReasons[reason]
	return found
}

// explainGit words a record that has one of those reasons. For any other, it returns empty strings.
func explainGit(c history.Change, authors string) (summary, next string) {
	const listed = 5
	what := strings.Join(c.Files[:min(len(c.Files), listed)], ", ")
	if len(c.Files) > listed {
		what += fmt.Sprintf(" and %d more", len(c.Files)-listed)
	}
	words := strings.NewReplacer("WHO", authors, "WHAT", what, " ME ", " "+string(c.Actor)+" ")
	texts := gitReasons[Reason(c.Reason)]
	return words.Replace(texts[0]), words.Replace(texts[1])
}
