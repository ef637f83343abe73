package policy

import (
	"iter"
	"maps"
	"slices"

	"github.com/dshfs/dshfs/identity"
)

const (
	// scannerFiles is how many files a process may read before it counts as a scanner.
	scannerFiles = 32
	// MaxAgents is how many agents are remembered.
	MaxAgents = 1024
)

// Options are the mount's.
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
	allowed   map[string]Copy
	buffers   map[string][]*buffer
	unsaved   []Key
}

// NewState returns a state in which nobody has read anything.
func NewState(options Options) *State {
	return &State{
		Options: options, processes: map[*identity.Process]*holder{}, agents: map[identity.Actor]*holder{}, allowed: map[string]Copy{},
		buffers: map[string][]*buffer{},
	}
}

// holder has what one process knows, or one agent: that stands above all its processes, and outlives them.
type holder struct {
	process *identity.Process // nil for an agent
	actor   identity.Actor

	observations map[string]*observation
	// evidence is held by an agent for all its processes, and by each of a person's for itself.
	evidence map[string]*evidence

	// These are of a process.
	reads    int    // how many files it has read itself
	lastRead string // which was the last
	refused  map[string]*Content

	// These are of an agent.
	root          *identity.Process // of its latest run
	started, used Time
	// reports is set if its harness reports what its model is shown.
	reports bool
	pending map[string]pending
}

func newHolder(p *identity.Process, actor identity.Actor) *holder {
	return &holder{process: p, actor: actor, observations: map[string]*observation{}}
}

func (s *State) holderOf(w Writer, now Time) *holder {
	if w.Named {
		return s.agent(w, now)
	}
	h := s.processes[w.Process]
	if h == nil || h.actor != w.Actor() { // an exec can change the actor, and nothing crosses over
		h = newHolder(w.Process, w.Actor())
		s.processes[w.Process] = h
	}
	return h
}

// agent returns the holder of w's agent, and notes that it is at work.
func (s *State) agent(w Writer, now Time) *holder {
	h, root := s.namedAgent(w.Actor()), w.root().Process
	switch {
	case h.started != 0 && (w.Image.Label.Actor != "" || w.Image.StandsIn || w.Image.InSession || h.root == nil):
		// A name that somebody chose is one agent throughout, and so is a session that is resumed.
	case h.root == nil && w.Image.Label.Session && !w.Named && root.Parent != nil:
		h.started = root.Parent.Started // dsh labels each command, and not itself
	case h.root == nil:
		h.started = root.Started
	case h.root != root && h.root.Exited():
		// But the next `claude` has only happened on a free name.
		h.started, h.evidence, h.reports = root.Started, nil, false
	}
	if h.root == nil || h.root.Exited() {
		h.root = root
		s.touch(h, "")
	}
	h.used = max(h.used, now)
	return h
}

func (s *State) namedAgent(actor identity.Actor) *holder {
	if s.agents[actor] == nil {
		if len(s.agents) == MaxAgents {
			idlest := slices.MinFunc(slices.Collect(maps.Values(s.agents)), func(a, b *holder) int { return int(a.used - b.used) })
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

// ancestry returns w's holder and those above it, nearest first, within its terminal or agent.
// If narrow is set, a person's ends with the first ancestor that is not a shell or wrapper.
func (s *State) ancestry(w Writer, narrow bool) iter.Seq[*holder] {
	return func(yield func(*holder) bool) {
		for p := w.Process; p != nil && !w.Named; p = p.Parent {
			image := p.Image()
			if p != w.Process && !w.SharesTerminal(image) {
				break
			}
			if h := s.processes[p]; h != nil && h.actor == w.Actor() && !yield(h) {
				return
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

// lookUp returns the observation that counts for w, and who holds it: its own, else its nearest ancestor's.
func (s *State) lookUp(w Writer, path string) (*observation, *holder) {
	if w.Is(identity.Unseeing) {
		return nil, nil
	}
	for h := range s.ancestry(w, true) {
		if o := h.observations[path]; o != nil && !o.blind {
			return o, h
		}
	}
	return nil, nil
}

// Opened returns what w last read or saved of path, if anything. The copy is of no file if it knows that to be gone.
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

// Sweep forgets what is known of the files that are obsolete, and returns the paths that are still known.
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
