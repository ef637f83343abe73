// Package gitguard lets git run in a checkout that others are working in.
//
// git is never refused a file: it would stop halfway, which does more damage than a plain disk. Instead, the
// keeper notes others' uncommitted work before an agent's git command replaces a file, and puts back what is
// missing when that command ends. What must not happen at all is refused at the ref, where git stops cleanly.
package gitguard

import (
	"sync"
	"sync/atomic"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Mount is what the keeper needs of one.
type Mount interface {
	// Settled runs do while no save of path is open.
	Settled(path string, do func())
	// Announce lets those who watch the mount know that these files have changed underneath it.
	Announce(paths []string)
}

// Keeper implements guard.Keeper.
type Keeper struct {
	g    *guard.Guard
	warn func(error)
	// mount is nil until the workspace is served.
	mount atomic.Pointer[Mount]
	// running counts the commands that have taken work, and waiting the work of ended ones.
	running, waiting atomic.Int32

	mu       sync.Mutex // guards all below, and is not held while a file is read or written
	commands map[*identity.Process]*command
	// held is the work that an autostash holds.
	held      []*work
	checkouts map[string]*checkout
	log       workLog
}

// command is an outermost git command, with its hooks.
type command struct {
	touched map[string]bool
	taken   []*work
}

// Start makes the keeper of g, and puts back what a daemon that died had not. warn gets what nobody can be told.
func Start(g *guard.Guard, warn func(error)) (*Keeper, error) {
	k := &Keeper{g: g, warn: warn, commands: map[*identity.Process]*command{}, checkouts: map[string]*checkout{}}
	k.log.state = g.State()
	left, err := k.log.load()
	if err != nil {
		return nil, err
	}
	k.finish(left, identity.NewProcess(0, nil, identity.Image{}))
	g.SetKeeper(k)
	return k, nil
}

// Serve must come before the first request.
func (k *Keeper) Serve(m Mount) { k.mount.Store(&m) }

// Busy reports whether some command has work that may be put back at any moment. The kernel must cache nothing meanwhile.
func (k *Keeper) Busy() bool { return k.running.Load() > 0 }

// Await returns once the work is back that any command which has ended had taken. No lock may be held.
func (k *Keeper) Await() {
	if k.running.Load()+k.waiting.Load() > 0 {
		k.g.NoticeExits()
	}
}

// commandOf returns the outermost git, or program that runs hooks, above w. It is kept if others' work is to outlast it:
// an agent's is, and a person's commit. Their reset, checkout and stash mean what they say.
func commandOf(w *guard.Writer) (outermost *identity.Process, kept bool) {
	kept = w.Actor().IsAgent()
	for p := w.Process; p != nil && p.Image().Actor == w.Actor() && !p.Exited(); p = p.Parent {
		program := p.Image().Program
		if program.Is(identity.Editor | identity.Agent) {
			break // under `git commit`, an editor's own git commands are not its hooks
		}
		if program.IsGit() || program.Is(identity.HookRunner) {
			outermost, kept = p, kept || program.Verb == "commit" || program.Is(identity.HookRunner)
		}
	}
	return outermost, kept && outermost != nil && !w.Image.Label.Force
}

// Replacing implements guard.Keeper.
func (k *Keeper) Replacing(w *guard.Writer, path string, account func() *authorship.Account) (kept, dirty bool, err error) {
	root, kept := commandOf(w)
	if !kept {
		// Asking git about each file would slow a person's checkout, and lines that no agent has touched are the user's anyway.
		stashes := root != nil && root.Image().Program.Verb == "stash"
		return false, (stashes || k.g.History.ChangedByAgent(path)) && !account().Clean, nil
	}
	k.mu.Lock()
	c := k.commands[root]
	if c == nil {
		c = &command{touched: map[string]bool{}}
		k.commands[root] = c
	}
	again := c.touched[path]
	c.touched[path] = true
	k.mu.Unlock()
	if last, _ := history.First(k.g.History.Records(path)); again && last.Actor == w.Actor() {
		return true, false, nil // nobody else has saved since the command last took it
	}
	taken, err := k.gather(w, root, account())
	if err == nil && len(taken) > 0 {
		err = k.take(c, taken)
	}
	if err != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(c.touched, path)
	}
	return true, len(taken) > 0 || !account().Clean, err
}

func (k *Keeper) take(c *command, taken []*work) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.log.add(taken); err != nil {
		return err
	}
	if len(c.taken) == 0 {
		k.running.Add(1)
	}
	c.taken = append(c.taken, taken...)
	return nil
}

// Exited implements guard.Keeper. Any git may have ended an autostash: a person can finish an agent's rebase.
func (k *Keeper) Exited(p *identity.Process) {
	if !p.Image().Program.IsGit() && !p.Image().Program.Is(identity.HookRunner) {
		return
	}
	k.mu.Lock()
	c := k.commands[p]
	delete(k.commands, p)
	var due []*work
	if !hasGitAbove(p) && k.running.Load() <= int32(min(1, c.count())) {
		due, k.held = k.held, nil
	}
	k.mu.Unlock()
	if c.count() > 0 {
		due = append(due, c.taken...)
		defer k.running.Add(-1)
	}
	if len(due) > 0 {
		k.finish(due, p)
	}
}

func (c *command) count() int {
	if c == nil {
		return 0
	}
	return len(c.taken)
}

func hasGitAbove(p *identity.Process) bool {
	for p = p.Parent; p != nil; p = p.Parent {
		if p.Image().Program.IsGit() && !p.Exited() {
			return true
		}
	}
	return false
}
