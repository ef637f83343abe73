package gitguard

import (
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// maxCommits is how many of a checkout's commits are remembered with who made them.
const maxCommits = 4096

// checkout records who has done what to the refs of one checkout, since it was mounted. It needs Service.mu.
type checkout struct {
	commits map[string]commit
	// switches has, for each agent, where HEAD was when somebody else moved it.
	switches map[identity.Actor]branchSwitch
	// departures has, for each actor, the commit that it has last moved HEAD away from.
	departures map[identity.Actor]departure
	// refusals has, for each actor and reason, what HEAD was when a commit was last refused.
	refusals map[refusalKey]string
}

type commit struct {
	by identity.Actor
	// on is what HEAD was when the commit was made.
	on string
}

type departure struct {
	from string
	at   time.Time
}

type branchSwitch struct {
	by   identity.Actor
	from string
}

type refusalKey struct {
	actor  identity.Actor
	reason guard.Reason
}

// with calls do with a checkout's record, under the lock.
func (s *Service) with(c gitrepo.Checkout, do func(*checkout)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checkouts[c.ID] == nil {
		s.checkouts[c.ID] = &checkout{
			commits:    map[string]commit{},
			switches:   map[identity.Actor]branchSwitch{},
			departures: map[identity.Actor]departure{},
			refusals:   map[refusalKey]string{},
		}
	}
	do(s.checkouts[c.ID])
}

func (s *Service) noteCommit(m move) {
	head, _ := m.checkout.Commit("")
	s.with(m.checkout, func(c *checkout) {
		if len(c.commits) == maxCommits {
			clear(c.commits)
		}
		// update-ref is how `dshfs commit` moves the branch, but can also point it at an old commit.
		if _, known := c.commits[m.value]; !known && m.value != head && head != "" {
			c.commits[m.value] = commit{m.w.Actor(), head}
		}
	})
}

func (s *Service) makerOf(in gitrepo.Checkout, id string) (maker identity.Actor) {
	s.with(in, func(c *checkout) { maker = c.commits[id].by })
	return maker
}

// beforeOwnCommits returns HEAD, and the commit below the actor's own latest commits. They are the same if HEAD is not
// by the actor.
func (s *Service) beforeOwnCommits(actor identity.Actor, file string) (head, base string) {
	in := s.g.Repos.Checkout(file)
	head, _ = in.Commit("")
	s.with(in, func(c *checkout) { base = c.before(actor, head) })
	return head, base
}

func (c *checkout) before(actor identity.Actor, id string) string {
	for steps := 0; c.commits[id].by == actor && steps < maxCommits; steps++ {
		id = c.commits[id].on
	}
	return id
}

func (s *Service) noteDeparture(m move) {
	if head, _ := m.checkout.Commit(""); head != m.value && head != "" {
		s.with(m.checkout, func(c *checkout) {
			c.departures[m.w.Actor()] = departure{c.before(m.w.Actor(), head), time.Now()}
		})
	}
}

// unwoundLines returns a test for the lines that differ from HEAD only because the actor has moved HEAD, as by `git
// reset --soft HEAD~` or by committing `git rm --cached`. Those lines were committed, so they are nobody's uncommitted
// work.
func (s *Service) unwoundLines(actor identity.Actor, file string) func(authorship.Line) bool {
	var last departure
	s.with(s.g.Repos.Checkout(file), func(c *checkout) { last = c.departures[actor] })
	if last.from == "" {
		return func(authorship.Line) bool { return false }
	}
	content, _ := s.g.Repos.At(last.from, file).Content()
	head, _ := s.g.Repos.Head(file).Content()
	then, now := lineSet(content), lineSet(head)
	return func(line authorship.Line) bool {
		if line.By.Time.After(last.at) {
			return false
		}
		if line.Removed {
			return !then[line.Text] && line.By.ID == 0
		}
		return then[line.Text] && (!now[line.Text] && review.HasWord(line.Text) || line.By.ID == 0)
	}
}

func (s *Service) noteSwitch(m move) {
	from, agents := m.checkout.Head(), s.g.Agents()
	s.with(m.checkout, func(c *checkout) {
		delete(c.switches, m.w.Actor())
		if branchName(from) == branchName(m.value) {
			return
		}
		for actor, running := range agents {
			switch first, known := c.switches[actor]; {
			case known && first.from == m.value: // a rebase comes back to its branch
				delete(c.switches, actor)
			case !known && running && actor.Session() != m.w.Actor().Session():
				c.switches[actor] = branchSwitch{m.w.Actor(), from}
			}
		}
	})
}

// takeSwitch returns the switch of branch that the actor has not been refused for yet, if any, and forgets it.
func (s *Service) takeSwitch(in gitrepo.Checkout, actor identity.Actor) (switched branchSwitch) {
	s.with(in, func(c *checkout) {
		switched = c.switches[actor]
		delete(c.switches, actor)
	})
	return switched
}

// noteRefusal notes that the actor's commit on head is to be refused, and reports whether that is the first time for
// this reason. Only the first try is refused.
func (s *Service) noteRefusal(m move, reason guard.Reason, head string) (first bool) {
	s.with(m.checkout, func(c *checkout) {
		key := refusalKey{m.w.Actor(), reason}
		at, refused := c.refusals[key]
		first = !refused || at != head
		c.refusals[key] = head
	})
	return first
}
