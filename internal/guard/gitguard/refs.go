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

// This file gives the verdicts on commits and stashes. git writes a ref's new value into the ref's lock file before it
// changes anything else, and gives up cleanly if that write fails.

// refLock matches the lock of HEAD, of a branch or of the stash, also in a submodule or a worktree.
var refLock = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|/)\.git/((modules|worktrees)/.+/)?(HEAD|refs/stash|refs/heads/.+)\.lock$`)
})

// IsRefLock reports whether the first write to file needs a verdict from Moving.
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
func (s *Service) Moving(w *guard.Writer, lock string, value []byte) error {
	args, cwd := identity.CommandLine(w.Process.PID)
	dir, inside := identity.Within(s.g.Options().Mountpoint, cwd)
	if !inside || !w.Image.Program.IsGit() {
		return nil // a worktree outside the mount shares the refs, but none of the files
	}
	m := move{w, s.g.Repos.Checkout(path.Join(dir, "-")), args, strings.TrimSpace(string(value))}
	if m.checkout.ID == "" {
		return nil
	}
	if mount := s.mount.Load(); mount != nil {
		(*mount).Settled("", func() {})
	}
	var record history.Change
	var reason guard.Reason
	verb := w.Image.Program.Verb
	switch {
	case strings.HasSuffix(lock, "/refs/stash.lock"):
		reason = s.judgeStash(m, &record)
	case verb == "commit":
		reason = s.judgeCommit(m, &record)
	case verb == "update-ref": // as `dshfs commit` does
		reason = s.judgeBranch(m, &record)
		if reason == "" {
			s.noteCommit(m)
		}
	case verb == "reset": // it locks HEAD, and switches no branch
	case path.Base(lock) == "HEAD.lock" && !strings.Contains(lock, "/refs/") && verb != "worktree" && verb != "clone":
		s.noteSwitch(m)
	}
	if reason == "" {
		if !strings.HasSuffix(lock, "/refs/stash.lock") {
			s.noteDeparture(m)
		}
		return nil
	}
	record.Path, record.Author = strings.TrimSuffix(lock, ".lock"), w.Author()
	refusal := s.g.RecordGitRefusal(record, reason)
	identity.WriteToStderr(w.Process.PID, refusal.Brief(record.Path)) // git itself only says that it could not write
	return &guard.Error{Code: refusal.Code, Path: record.Path, Message: refusal.Summary}
}

// isAgentsOwn reports whether an agent has run this git itself, or through an alias. If a hook has run it, as
// lint-staged runs `git stash`, that hook puts the work back by itself.
func (m move) isAgentsOwn() bool {
	root, kept := commandOf(m.w)
	for p := m.w.Process; kept && p != root; p = p.Parent {
		kept = p.Parent != nil && p.Parent.Image().Program.IsGit() // an alias
	}
	return kept && m.w.Actor().IsAgent()
}

func (s *Service) account(file string) *authorship.Account {
	trail, _ := s.g.FileHistory(file) // after an error, the trail has no content
	return authorship.Open(trail, s.g.Repos)
}

// judgeStash refuses an agent's stash that holds others' work. Putting that work back afterwards is no answer, because
// it would then be in the way of the pop.
func (s *Service) judgeStash(m move, record *history.Change) guard.Reason {
	pushes, namesPaths := parseStash(m.args)
	_, parents := m.checkout.Commit(m.value)
	if !pushes || !m.isAgentsOwn() || len(parents) < 2 {
		return ""
	}
	// A stash's parents are HEAD, the index, and the untracked files. A stash of some paths records all of the index,
	// but takes only those paths, so it is compared with the index.
	from := parents[0]
	if namesPaths {
		from = parents[1]
	}
	files := m.checkout.Changed(from, m.value)
	if len(parents) > 2 {
		files = append(files, m.checkout.Changed("", parents[2])...)
	}
	for _, file := range files {
		if authors, _ := s.authorsOf(m.w.Actor(), s.account(file)); len(authors) > 0 {
			note(record, file, authors)
		}
	}
	if len(record.Against) == 0 {
		return ""
	}
	return guard.ReasonStash
}

// parseStash reports whether the arguments of `git stash` make a new stash, and whether that is of some paths only.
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
		arg := args[i]
		isShortOption := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		switch {
		case arg == "--message" || isShortOption && strings.HasSuffix(arg, "m"):
			i++
		case !strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "--pathspec-from-file"):
			return true, true
		}
	}
	return true, false
}

// judgeCommit gives the verdict on `git commit`. Each refusal is made only once, so an agent that means it tries again.
func (s *Service) judgeCommit(m move, record *history.Change) guard.Reason {
	reason := s.judgeBranch(m, record)
	if reason == "" && m.isAgentsOwn() {
		reason = s.judgeContent(m, record)
	}
	if reason == "" {
		s.noteCommit(m)
	}
	return reason
}

// judgeContent refuses, once each, a commit that amends a running agent's commit, and one that has such an agent's
// lines.
func (s *Service) judgeContent(m move, record *history.Change) guard.Reason {
	head, _ := m.checkout.Commit("")
	_, parents := m.checkout.Commit(m.value)
	running := s.g.Agents()
	maker := s.makerOf(m.checkout, head)
	amends := head != "" && !slices.Contains(parents, head)
	if amends && maker != m.w.Actor() && running[maker] {
		if first := s.noteRefusal(m, guard.ReasonDropsCommit, head); first {
			record.Against = history.Parties{{Actor: maker}}
			return guard.ReasonDropsCommit
		}
	}
	s.noteTakenLines(m, head, running, record)
	if len(record.Against) > 0 {
		if first := s.noteRefusal(m, guard.ReasonTakesLines, head); first {
			return guard.ReasonTakesLines
		}
	}
	return ""
}

// judgeBranch refuses an agent's first commit after somebody else has switched the branch.
func (s *Service) judgeBranch(m move, record *history.Change) guard.Reason {
	if !m.isAgentsOwn() {
		return ""
	}
	switched := s.takeSwitch(m.checkout, m.w.Actor())
	if switched.by == "" {
		return ""
	}
	record.Against = history.Parties{{Actor: switched.by}}
	record.Files = []string{branchName(switched.from) + " to " + branchName(m.checkout.Head())}
	return guard.ReasonSwitched
}

func branchName(head string) string {
	if name, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok {
		return identity.Quote(name)
	}
	return "a detached HEAD"
}

// noteTakenLines adds to record the other running agents whose uncommitted lines the commit has, and their files.
func (s *Service) noteTakenLines(m move, head string, running map[identity.Actor]bool, record *history.Change) {
	for _, file := range m.checkout.Changed(head, m.value) {
		if !s.g.History.ChangedByAgent(file) {
			continue
		}
		a := s.account(file)
		entry := s.g.Repos.At(m.value, file)
		content, _ := entry.Content()
		committed := lineSet(content)
		bothGone := !a.Now.Exists && !entry.Exists
		whole := entry.Is([]byte(a.Now.Content)) || bothGone || entry.Indexed()(a.State.Version, false)
		for line := range a.Lines() {
			taken := whole || committed[line.Text] != line.Removed && review.HasWord(line.Text)
			by := line.By
			if taken && by.Actor.Session() != m.w.Actor().Session() && running[by.Actor] && !by.Formats {
				note(record, file, []identity.Actor{by.Actor})
			}
		}
	}
}
