package gitguard

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// git writes a ref's new value into its lock file before it changes anything else, and gives up cleanly if that fails.

// refLock matches the lock of HEAD, of a branch or of the stash, also in a submodule or a worktree.
var refLock = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|/)\.git/((modules|worktrees)/.+/)?(HEAD|refs/stash|refs/heads/.+)\.lock$`)
})

// IsRefLock reports whether the first write to file must be put to Moving.
func IsRefLock(file string) bool {
	return strings.HasSuffix(file, ".lock") && refLock().MatchString(file)
}

// move is a git process's setting of a ref.
type move struct {
	w        *guard.Writer
	checkout gitrepo.Checkout
	args     []string
	value    string
}

// Moving gives the verdict on w's writing value to a lock file for which IsRefLock holds. No lock may be held.
func (k *Keeper) Moving(w *guard.Writer, lock string, value []byte) error {
	args, cwd := identity.CommandLine(w.Process.PID)
	dir, inside := identity.Within(k.g.Options().Mountpoint, cwd)
	if !inside || !w.Image.Program.IsGit() {
		return nil // a worktree outside the mount shares the refs, but none of the files
	}
	m := move{w, k.g.Repos.Checkout(path.Join(dir, "-")), args, strings.TrimSpace(string(value))}
	if m.checkout.ID == "" {
		return nil
	}
	if mount := k.mount.Load(); mount != nil {
		(*mount).Settled("", func() {})
	}
	var record history.Change
	var reason guard.Reason
	verb := w.Image.Program.Verb
	switch {
	case strings.HasSuffix(lock, "/refs/stash.lock"):
		reason = k.judgeStash(m, &record)
	case verb == "commit":
		reason = k.judgeCommit(m, &record)
	case verb == "update-ref": // as `dshfs commit` does
		reason = k.judgeBranch(m, &record)
		if reason == "" {
			k.noteCommit(m)
		}
	case verb == "reset": // it locks HEAD, and switches no branch
	case path.Base(lock) == "HEAD.lock" && !strings.Contains(lock, "/refs/") && verb != "worktree" && verb != "clone":
		k.noteSwitch(m)
	}
	if reason == "" {
		if !strings.HasSuffix(lock, "/refs/stash.lock") {
			k.noteDeparture(m)
		}
		return nil
	}
	record.Path, record.Author = strings.TrimSuffix(lock, ".lock"), w.Author()
	refusal := k.g.Tell(record, reason)
	identity.Say(w.Process.PID, refusal.Brief(record.Path)) // git itself only says that it could not write
	return &guard.Error{Code: refusal.Code, Path: record.Path, Message: refusal.Summary}
}

// isTyped reports whether an agent has run this git itself. One that a hook runs puts the work back by itself.
func (m move) isTyped() bool {
	root, kept := commandOf(m.w)
	for p := m.w.Process; kept && p != root; p = p.Parent {
		kept = p.Parent != nil && p.Parent.Image().Program.IsGit() // an alias
	}
	return kept && m.w.Actor().IsAgent()
}

func (k *Keeper) account(file string) *authorship.Account {
	trail, _ := k.g.Trail(file) // it then has no content
	return authorship.Open(trail, k.g.Repos)
}

// judgeStash refuses an agent's stash that holds others' work. Put back, that would be in the way of its pop.
func (k *Keeper) judgeStash(m move, record *history.Change) guard.Reason {
	pushes, namesPaths := parseStash(m.args)
	_, parents := m.checkout.Commit(m.value)
	if !pushes || !m.isTyped() || len(parents) < 2 {
		return ""
	}
	// The parents are HEAD, the index, and the untracked files. A stash of some paths holds all the index, but takes none of the rest.
	from := parents[0]
	if namesPaths {
		from = parents[1]
	}
	files := m.checkout.Changed(from, m.value)
	if len(parents) > 2 {
		files = append(files, m.checkout.Changed("", parents[2])...)
	}
	for _, file := range files {
		if authors, _ := k.authorsOf(m.w.Actor(), k.account(file)); len(authors) > 0 {
			note(record, file, authors)
		}
	}
	if len(record.Against) == 0 {
		return ""
	}
	return guard.ReasonStash
}

// parseStash reads the arguments of `git stash`.
func parseStash(args []string) (pushes, namesPaths bool) {
	args = args[slices.Index(args, "stash")+1:]
	switch {
	case len(args) > 0 && args[0] == "save":
		return true, false
	case len(args) > 0 && args[0] == "push":
		args = args[1:]
	case len(args) > 0 && !strings.HasPrefix(args[0], "-"):
		return false, false
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--message" || !strings.HasPrefix(arg, "--") && strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "m"):
			i++
		case !strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "--pathspec-from-file"):
			return true, true
		}
	}
	return true, false
}

// judgeCommit holds an agent's commit once, if it would surprise another agent, or its own.
func (k *Keeper) judgeCommit(m move, record *history.Change) (reason guard.Reason) {
	actor := m.w.Actor()
	head, _ := m.checkout.Commit("")
	_, parents := m.checkout.Commit(m.value)
	reason = k.judgeBranch(m, record)
	if reason == "" && m.isTyped() {
		running := k.g.Agents()
		switch maker := k.makerOf(m.checkout, head); {
		case head != "" && !slices.Contains(parents, head) && maker != actor && running[maker] && k.holdOnce(m, guard.ReasonDropsCommit, head):
			reason, record.Against = guard.ReasonDropsCommit, []string{string(maker)}
		case k.takesLines(m, head, running, record) && k.holdOnce(m, guard.ReasonTakesLines, head):
			reason = guard.ReasonTakesLines
		}
	}
	if reason == "" {
		k.noteCommit(m)
	}
	return reason
}

// judgeBranch holds an agent's first commit after somebody else has switched the branch.
func (k *Keeper) judgeBranch(m move, record *history.Change) guard.Reason {
	if !m.isTyped() {
		return ""
	}
	switched := k.takeSwitch(m.checkout, m.w.Actor())
	if switched.by == "" {
		return ""
	}
	record.Against, record.Files = []string{string(switched.by)}, []string{branchName(switched.from) + " to " + branchName(m.checkout.Head())}
	return guard.ReasonSwitched
}

func branchName(head string) string {
	if name, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok {
		return identity.Quote(name)
	}
	return "a detached HEAD"
}

// takesLines reports whether the commit has uncommitted lines of another agent that is running.
func (k *Keeper) takesLines(m move, head string, running map[identity.Actor]bool, record *history.Change) bool {
	for _, file := range m.checkout.Changed(head, m.value) {
		if !k.g.History.ChangedByAgent(file) {
			continue
		}
		a, entry := k.account(file), k.g.Repos.At(m.value, file)
		content, _ := entry.Content()
		committed := lineSet(content)
		whole := entry.Is([]byte(a.Now.Content)) || !a.Now.Exists && !entry.Exists || entry.Indexed()(a.State.Version, false)
		for line := range a.Lines() {
			taken := whole || committed[line.Text] != line.Removed && review.HasWord(line.Text)
			if by := line.By; taken && by.Actor.Session() != m.w.Actor().Session() && running[by.Actor] && !by.Formats {
				note(record, file, []identity.Actor{by.Actor})
			}
		}
	}
	return len(record.Against) > 0
}
