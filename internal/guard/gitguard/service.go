// Package gitguard lets git run in a checkout that others are working in.
//
// git is never refused a file, because it would stop halfway and leave the checkout in a worse state than a plain disk
// would. Instead, before an agent's git command replaces a file, Replacing notes the uncommitted work that others have
// in it (work.go). When the command ends, Exited puts back what is missing (putback.go).
//
// What must not happen at all, such as a stash of others' work, is refused when git sets the ref, where it stops
// cleanly. See Moving, in refs.go.
package gitguard

import (
	"sync"
	"sync/atomic"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Mount is what this package needs of the mounted filesystem.
type Mount interface {
	// Settled runs do while no save of path is open.
	Settled(path string, do func())
	// Announce lets those who watch the mount know that these files have changed underneath it.
	Announce(paths []string)
}

// Service protects others' uncommitted work from the git commands in one workspace.
type Service struct {
	g    *guard.Guard
	warn func(error)
	// mount is nil until the workspace is served.
	mount atomic.Pointer[Mount]
	// running counts the commands that have taken work and have not ended.
	running atomic.Int32
	// waiting is the length of held, for reading without mu.
	waiting atomic.Int32

	mu       sync.Mutex // guards all below, and is not held while a file is read or written
	commands map[*identity.Process]*command
	// held is the work that is in an autostash. It is put back, if it is still missing, once that rebase or merge ends.
	held      []*work
	checkouts map[string]*checkout
	log       workLog
}

// command is an outermost git command, with its hooks.
type command struct {
	touched map[string]bool // the paths that it has replaced
	taken   []*work
}

// Start attaches a Service to g, and puts back any work that a daemon which died had left out. warn gets the errors
// that have no caller to go to.
func Start(g *guard.Guard, warn func(error)) (*Service, error) {
	s := &Service{g: g, warn: warn, commands: map[*identity.Process]*command{}, checkouts: map[string]*checkout{}}
	s.log.state = g.StateRoot()
	left, err := s.log.load()
	if err != nil {
		return nil, err
	}
	s.finish(left, identity.NewProcess(0, nil, identity.Image{}))
	g.SetGitGuard(s)
	return s, nil
}

// Serve sets the mount. Call it before the first request.
func (s *Service) Serve(m Mount) { s.mount.Store(&m) }

// Busy reports whether a running command has taken work, which may be put back at any moment. The kernel must cache
// nothing meanwhile.
func (s *Service) Busy() bool { return s.running.Load() > 0 }

// Await returns once the work is back that was taken by any command which has ended. No lock may be held.
func (s *Service) Await() {
	if s.running.Load()+s.waiting.Load() > 0 {
		s.g.AwaitExits()
	}
}

// commandOf returns the outermost git, or program that runs hooks, among w and its ancestors. kept reports whether
// others' work is put back after it. That holds for an agent's commands, and for a person's commit, whose hooks may set
// work aside. A person's reset, checkout and stash mean what they say.
func commandOf(w *guard.Writer) (outermost *identity.Process, kept bool) {
	kept = w.Actor().IsAgent()
	for p := w.Process; p != nil && p.Image().Actor == w.Actor() && !p.Exited(); p = p.Parent {
		program := p.Image().Program
		if program.Is(identity.Editor | identity.Agent) {
			break // under `git commit`, an editor's own git commands are not its hooks
		}
		if program.IsGit() || program.Is(identity.HookRunner) {
			outermost = p
			kept = kept || program.Verb == "commit" || program.Is(identity.HookRunner)
		}
	}
	return outermost, kept && outermost != nil && !w.Image.Label.Force
}

// Replacing is called by the guard before git replaces, removes or creates a file. kept says that others' work in it
// will be put back, and dirty that it has uncommitted work. After an error, git is refused.
func (s *Service) Replacing(
	w *guard.Writer, path string, account func() *authorship.Account,
) (kept, dirty bool, err error) {
	root, kept := commandOf(w)
	if !kept {
		// Asking git about each file would slow a person's checkout. dirty only serves to keep lines with their
		// authors, and lines that no agent has touched are the user's anyway.
		stashes := root != nil && root.Image().Program.Verb == "stash"
		return false, (stashes || s.g.History.ChangedByAgent(path)) && !account().Clean, nil
	}
	s.mu.Lock()
	c := s.commands[root]
	if c == nil {
		c = &command{touched: map[string]bool{}}
		s.commands[root] = c
	}
	again := c.touched[path]
	c.touched[path] = true
	s.mu.Unlock()
	if last, _ := history.First(s.g.History.Records(path)); again && last.Actor == w.Actor() {
		return true, false, nil // nobody else has saved since the command last took it
	}
	taken, err := s.gather(w, root, account())
	if err == nil && len(taken) > 0 {
		err = s.take(c, taken)
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(c.touched, path)
	}
	return true, len(taken) > 0 || !account().Clean, err
}

// take adds work to a command's, once it is safely in the log.
func (s *Service) take(c *command, taken []*work) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.log.add(taken); err != nil {
		return err
	}
	if len(c.taken) == 0 {
		s.running.Add(1)
	}
	c.taken = append(c.taken, taken...)
	return nil
}

// Exited is called by the guard for each process that ends, and puts back what that has taken. The end of any git may
// also be the end of an autostash, since a person can finish an agent's rebase.
func (s *Service) Exited(p *identity.Process) {
	if !p.Image().Program.IsGit() && !p.Image().Program.Is(identity.HookRunner) {
		return
	}
	s.mu.Lock()
	c := s.commands[p]
	delete(s.commands, p)
	var due []*work
	othersRunning := s.running.Load() > int32(min(1, c.count()))
	if !hasGitAbove(p) && !othersRunning {
		due = s.held
		s.held = nil
	}
	s.mu.Unlock()
	if c.count() > 0 {
		due = append(due, c.taken...)
		defer s.running.Add(-1)
	}
	if len(due) > 0 {
		s.finish(due, p)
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
