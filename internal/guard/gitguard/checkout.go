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

// checkout is who has done what to the refs of one checkout, since it was mounted. It needs Keeper.mu.
type checkout struct {
	commits map[string]commit
	// switches has, for each agent, where HEAD was when somebody else moved it.
	switches map[identity.Actor]branchSwitch
	// departures has, for each actor, the commit that it has last moved HEAD away from.
	departures map[identity.Actor]departure
	holds      map[hold]string // the HEAD at which each was held
}

type commit struct {
	by identity.Actor
	// on is the commit against which its content was uncommitted work.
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

type hold struct {
	actor  identity.Actor
	reason guard.Reason
}

func (k *Keeper) with(c gitrepo.Checkout, do func(*checkout)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.checkouts[c.ID] == nil {
		k.checkouts[c.ID] = &checkout{map[string]commit{}, map[identity.Actor]branchSwitch{}, map[identity.Actor]departure{}, map[hold]string{}}
	}
	do(k.checkouts[c.ID])
}

func (k *Keeper) noteCommit(m move) {
	head, _ := m.checkout.Commit("")
	k.with(m.checkout, func(c *checkout) {
		if len(c.commits) == maxCommits {
			clear(c.commits)
		}
		// update-ref is how `dshfs commit` moves the branch, but can also point it at an old commit.
		if _, known := c.commits[m.value]; !known && m.value != head && head != "" {
			c.commits[m.value] = commit{m.w.Actor(), head}
		}
	})
}

func (k *Keeper) makerOf(in gitrepo.Checkout, id string) (maker identity.Actor) {
	k.with(in, func(c *checkout) { maker = c.commits[id].by })
	return maker
}

// beforeOwnCommits returns HEAD, and the commit on which the actor has made all those that lead to it.
func (k *Keeper) beforeOwnCommits(actor identity.Actor, file string) (head, base string) {
	in := k.g.Repos.Checkout(file)
	head, _ = in.Commit("")
	k.with(in, func(c *checkout) { base = c.before(actor, head) })
	return head, base
}

func (c *checkout) before(actor identity.Actor, id string) string {
	for steps := 0; c.commits[id].by == actor && steps < maxCommits; steps++ {
		id = c.commits[id].on
	}
	return id
}

func (k *Keeper) noteDeparture(m move) {
	if head, _ := m.checkout.Commit(""); head != m.value && head != "" {
		k.with(m.checkout, func(c *checkout) { c.departures[m.w.Actor()] = departure{c.before(m.w.Actor(), head), time.Now()} })
	}
}

// unwoundLines tells the lines that differ from HEAD only because the actor has moved that, as by `git reset
// --soft HEAD~` or by committing `git rm --cached`. They were committed, so they are nobody's uncommitted work.
func (k *Keeper) unwoundLines(actor identity.Actor, file string) func(authorship.Line) bool {
	var last departure
	k.with(k.g.Repos.Checkout(file), func(c *checkout) { last = c.departures[actor] })
	if last.from == "" {
		return func(authorship.Line) bool { return false }
	}
	content, _ := k.g.Repos.At(last.from, file).Content()
	head, _ := k.g.Repos.Head(file).Content()
	then, now := lineSet(content), lineSet(head)
	return func(line authorship.Line) bool {
		if line.By.Time.After(last.at) {
			return false
		} else if line.Removed {
			return !then[line.Text] && line.By.ID == 0
		}
		return then[line.Text] && (!now[line.Text] && review.HasWord(line.Text) || line.By.ID == 0)
	}
}

func (k *Keeper) noteSwitch(m move) {
	from, agents := m.checkout.Head(), k.g.Agents()
	k.with(m.checkout, func(c *checkout) {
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

// takeSwitch returns the switch that the actor has not been held for yet, if any.
func (k *Keeper) takeSwitch(in gitrepo.Checkout, actor identity.Actor) (s branchSwitch) {
	k.with(in, func(c *checkout) {
		s = c.switches[actor]
		delete(c.switches, actor)
	})
	return s
}

// holdOnce reports whether this is the first time that the actor's commit on head is held for the reason.
func (k *Keeper) holdOnce(m move, reason guard.Reason, head string) (first bool) {
	k.with(m.checkout, func(c *checkout) {
		at, held := c.holds[hold{m.w.Actor(), reason}]
		first, c.holds[hold{m.w.Actor(), reason}] = !held || at != head, head
	})
	return first
}
