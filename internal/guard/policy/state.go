package policy

import (
	"iter"
	"maps"
	"slices"

	"github.com/dshfs/dshfs/identity"
)

const (
	// scannerFiles is how many files a process may read before it counts as a scanner, like grep or a compiler, which
	// shows nobody what it has read.
	scannerFiles = 32
	// MaxAgents is how many agents are remembered.
	MaxAgents = 1024
)

// Options are the settings of the mount.
type Options struct {
	// Strict makes any change of version stale, and forbids overwriting a file unread.
	Strict bool
	// Merge lets a stale whole-file save through if a three-way merge is clean.
	Merge bool
	// Mounted is when the guard began to see reads.
	Mounted Time
}

// State is what every process and agent knows of every file.
type State struct {
	Options
	processes map[*identity.Process]*holder
	agents    map[identity.Actor]*holder
	// allowed has, by path, the copy that `dshfs allow` lets the next save replace.
	allowed map[string]Copy
	// buffers has, by path, what editors' language servers have reported.
	buffers map[string][]*buffer
	// unsaved is what has changed since the caller last stored the records.
	unsaved []Key
}

// NewState returns a state in which nobody has read anything.
func NewState(options Options) *State {
	return &State{
		Options:   options,
		processes: map[*identity.Process]*holder{},
		agents:    map[identity.Actor]*holder{},
		allowed:   map[string]Copy{},
		buffers:   map[string][]*buffer{},
	}
}

// holder has what one process or one agent knows, by path. An agent's holder counts as the ancestor of all the agent's
// processes, and outlives them.
type holder struct {
	process *identity.Process // nil for an agent
	actor   identity.Actor

	observations map[string]*observation
	// An agent's holder has the evidence for all its processes, since one model is behind them. Each of a person's
	// programs has its own.
	evidence map[string]*evidence

	// The next fields are used only for a process.
	reads    int    // how many files it has read itself
	lastRead string // the path of its latest read
	// refused has, by path, what the file held when the process was last refused.
	refused map[string]*Content

	// The next fields are used only for an agent.
	root          *identity.Process // the outermost process of its latest run
	started, used Time
	// reports is set if its harness reports what its model is shown.
	reports bool
	pending map[string]pending
}

func newHolder(p *identity.Process, actor identity.Actor) *holder {
	return &holder{process: p, actor: actor, observations: map[string]*observation{}}
}

// holderOf returns w's own holder, and creates it if need be.
func (s *State) holderOf(w Writer, now Time) *holder {
	if w.Named {
		return s.agent(w, now)
	}
	h := s.processes[w.Process]
	// An exec can change a process's actor, as in `dshfs run --as A`. The new actor knows nothing of the old one's
	// reads.
	if h == nil || h.actor != w.Actor() {
		h = newHolder(w.Process, w.Actor())
		s.processes[w.Process] = h
	}
	return h
}

// agent returns the holder of w's agent, and notes that it is at work.
func (s *State) agent(w Writer, now Time) *holder {
	h := s.namedAgent(w.Actor())
	root := w.root().Process
	hasLastingName := w.Image.Label.Actor != "" || w.Image.Synthetic || w.Image.InSession
	switch {
	case h.started != 0 && (hasLastingName || h.root == nil):
	// A name that somebody chose, a resumed session and an agent that was loaded from records all keep their
	// first start, whichever process they have now.
	case h.root == nil && w.Image.Label.Session && !w.Named && root.Parent != nil:
		// dsh puts the label on each command that it runs, and not on itself, so the agent started with the parent.
		h.started = root.Parent.Started
	case h.root == nil:
		h.started = root.Started
	case h.root != root && h.root.Exited():
		// A new `claude` that is given the name of one that has exited is another agent, and has seen nothing.
		h.started, h.evidence, h.reports = root.Started, nil, false
	}
	if h.root == nil || h.root.Exited() {
		h.root = root
		s.markUnsaved(h, "")
	}
	h.used = max(h.used, now)
	return h
}

// namedAgent returns an agent's holder, and creates it if need be. To make room, it forgets the longest idle agent.
func (s *State) namedAgent(actor identity.Actor) *holder {
	if s.agents[actor] == nil {
		if len(s.agents) == MaxAgents {
			byLastUse := func(a, b *holder) int { return int(a.used - b.used) }
			idlest := slices.MinFunc(slices.Collect(maps.Values(s.agents)), byLastUse)
			delete(s.agents, idlest.actor)
		}
		s.agents[actor] = newHolder(nil, actor)
		s.agents[actor].pending = map[string]pending{}
	}
	return s.agents[actor]
}

// Agents returns every agent that is known, with whether it is running.
func (s *State) Agents() map[identity.Actor]bool {
	running := map[identity.Actor]bool{}
	for actor, h := range s.agents {
		if actor.IsAgent() {
			running[actor] = h.root != nil && !h.root.Exited()
		}
	}
	return running
}

// Started says that an agent has begun to run, before it opens any file.
type Started struct {
	Writer
	Time Time
}

func (e Started) apply(s *State) {
	if e.isAgent() {
		s.agent(e.Writer, e.Time)
	}
}

// ancestry yields the holders of w and its ancestors, nearest first, as far as they are in w's terminal or agent.
//
// If narrow is set and w is a person's, it stops after the first ancestor that is not a shell or wrapper. A command
// that vim runs then gets what vim has read, but not what the shell that started vim has.
func (s *State) ancestry(w Writer, narrow bool) iter.Seq[*holder] {
	return func(yield func(*holder) bool) {
		for p := w.Process; p != nil && !w.Named; p = p.Parent {
			image := p.Image()
			if p != w.Process && !w.SharesTerminal(image) {
				break
			}
			if h := s.processes[p]; h != nil && h.actor == w.Actor() {
				if !yield(h) {
					return
				}
			}
			if narrow && !w.isAgent() && p != w.Process && !image.Program.Is(identity.Shell|identity.Wrapper) {
				break
			}
		}
		if agent := s.agents[w.Image.Label.Actor]; agent != nil && (w.isAgent() || w.Named) {
			yield(agent)
		}
	}
}

// lookUp returns the observation that counts for w, and who holds it: w's own, or else its nearest ancestor's.
func (s *State) lookUp(w Writer, path string) (*observation, *holder) {
	if w.Is(identity.NonObserving) {
		return nil, nil
	}
	for h := range s.ancestry(w, true) {
		if o := h.observations[path]; o != nil && !o.blind {
			return o, h
		}
	}
	return nil, nil
}

// Opened returns what w last read or saved of path, and false if there is nothing. If w knows that the file has been
// removed, that is the zero Copy.
func (s *State) Opened(w Writer, path string) (Copy, bool) {
	o, _ := s.lookUp(w, path)
	if o == nil || o.gone {
		return Copy{}, o != nil
	}
	return o.Copy, true
}

func (s *State) holders() iter.Seq[*holder] {
	return func(yield func(*holder) bool) {
		for _, h := range s.processes {
			if !yield(h) {
				return
			}
		}
		maps.Values(s.agents)(yield)
	}
}

// Sweep forgets the evidence for obsolete paths, and the observations that those are gone. It returns the paths of
// which something is still known.
func (s *State) Sweep(obsolete func(path string) bool) map[string]bool {
	known := map[string]bool{}
	for h := range s.holders() {
		for path, o := range h.observations {
			if o.gone && obsolete(path) {
				delete(h.observations, path)
			} else {
				known[path] = true
			}
		}
		for path := range h.evidence {
			if obsolete(path) {
				delete(h.evidence, path)
			} else {
				known[path] = true
			}
		}
	}
	for path, buffers := range s.buffers {
		known[path] = known[path] || slices.ContainsFunc(buffers, func(b *buffer) bool { return !b.server.Exited() })
	}
	for path := range s.allowed {
		known[path] = true
	}
	return known
}
