package identity

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Session is a conversation with a model, as its harness names it.
type Session struct {
	// Agent is the harness's program.
	Agent        string
	ID, Subagent string
}

// maxSessionID is far above the length of any real id.
const maxSessionID = 200

// Valid reports whether s names a session.
func (s Session) Valid() bool {
	_, err := ParseActor(s.Agent)
	return err == nil && s.ID != "" && len(s.ID)+len(s.Subagent) <= maxSessionID
}

// key identifies a session. It leaves out the agent, because some editors run the hooks in Claude Code's settings as
// well as their own, and so report one session under two agents' names.
func (s Session) key() string { return strings.TrimSuffix(s.ID+":"+s.Subagent, ":") }

// anonymous is the id of the session that gets whatever a server does when we cannot tell which session it is for.
const anonymous = "?"

// Sessions tells apart the sessions that one process serves: Codex's terminals, or Claude Code and its subagents.
//
// One session may share the actor of its harness, and is then represented by the harness's own Process. Every other
// gets a synthetic Process, which is the harness's child and the parent of the session's commands. So all code that
// follows ancestry works as if each session were a program of its own.
type Sessions struct {
	registry *Registry
	// harnessCount is len(harnesses). It is read without mu, so that a workspace with no harness takes no lock.
	harnessCount atomic.Int32

	mu        sync.Mutex
	harnesses map[*Process]*harness
	// labelled has the processes that `dshfs run` has labelled, oldest first.
	labelled []*Process
}

// harness is a process that has sessions.
type harness struct {
	process *Process
	// sessions has the process that represents each session, by its key.
	sessions map[string]*Process
	// latest is the session that was reported last, not counting subagents.
	latest *Process
	calls  []*call
}

func newSessions(registry *Registry) *Sessions {
	return &Sessions{registry: cmp.Or(registry, &Registry{}), harnesses: map[*Process]*harness{}}
}

// Registry returns the names that have been given.
func (ss *Sessions) Registry() *Registry { return ss.registry }

// harnessAbove returns the harness that p is, or runs under, or nil. A harness may be several processes of one
// program, such as a launcher, the program proper and its sandbox helper. So this finds the nearest agent program,
// and returns the outermost process that runs it under the same label.
func harnessAbove(p *Process) (outermost *Process) {
	for ; p != nil; p = p.Parent {
		image := p.Image()
		if outermost != nil && image.env.label != outermost.Image().env.label {
			break
		}
		isHarness := image.Program.Is(Agent) && !image.Synthetic && !p.Exited()
		if isHarness && (outermost == nil || image.Program.Name == outermost.Image().Program.Name) {
			outermost = p
		}
	}
	return outermost
}

// Join returns the process that represents the session s, which the process hook has reported.
func (ss *Sessions) Join(hook *Process, s Session) *Process {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	process := harnessAbove(hook)
	if process == nil {
		// The program table lacks this harness, which may be an editor's extension. Take whatever ran the hook.
		process = cmp.Or(hook.Parent, hook)
		for process.Parent != nil && process.isIntermediary() {
			process = process.Parent
		}
	}
	return ss.join(ss.harness(process), s)
}

// isIntermediary reports whether p only stands between a harness and its hook: it is synthetic, or it is a shell or
// wrapper with the actor of its parent. p must have a parent.
func (p *Process) isIntermediary() bool {
	image := p.Image()
	return image.Synthetic || image.Program.Is(Shell|Wrapper) && image.Actor == p.Parent.Image().Actor
}

// harness returns the record of p's sessions, and makes it if there is none. It needs ss.mu.
func (ss *Sessions) harness(p *Process) *harness {
	if ss.harnesses[p] == nil {
		ss.harnesses[p] = &harness{process: p, sessions: map[string]*Process{}}
		ss.harnessCount.Store(int32(len(ss.harnesses)))
	}
	return ss.harnesses[p]
}

// join returns the process that represents one of h's sessions, and names the session if it is new. It needs ss.mu.
func (ss *Sessions) join(h *harness, s Session) *Process {
	for key, known := range h.sessions {
		if strings.HasSuffix(key, ":"+s.ID) {
			return known // opencode gives a subagent's commands the subagent's id alone
		}
	}
	var parent Actor
	if s.Subagent != "" {
		parent = ss.join(h, Session{Agent: s.Agent, ID: s.ID}).Image().Actor
	}
	if h.sessions[s.key()] == nil {
		h.sessions[s.key()] = h.processFor(ss.name(h.process, s, parent), s.Agent)
	}
	if s.Subagent == "" && s.ID != anonymous {
		h.latest = h.sessions[s.key()]
	}
	return h.sessions[s.key()]
}

// name gives a session its actor. A resumed session gets the one that it had, unless `dshfs run` has chosen another.
// parent is the actor of the session above a subagent, and is empty for any other session.
func (ss *Sessions) name(harness *Process, s Session, parent Actor) Actor {
	r, image := ss.registry, harness.Image()
	return r.add(func() Entry {
		known, resumed := r.last(func(e Entry) bool {
			return e.Session == s.key() && (s.ID != anonymous || e.servedBy(harness))
		})
		labelled := image.Label.Actor != ""
		// hasSession says that the harness's own actor is taken by a session. A label may be used again in a later
		// run, so under a label only a session of this process or of an ancestor counts. The ancestor is there
		// because a server may have had its first session while the terminal that started it was still its harness.
		_, hasSession := r.last(func(e Entry) bool {
			return e.Session != "" && e.Actor == image.Actor && (!labelled || e.servedByAncestor(harness))
		})
		next := Entry{Session: s.key(), Agent: s.Agent, PID: harness.PID, Start: harness.Start, Title: known.Title}
		switch {
		case parent != "" && resumed && known.Actor.Session() == parent:
			next.Actor = known.Actor
		case parent != "":
			next.Actor = r.nextName(string(parent), "/")
		case s.ID == anonymous && !resumed:
			next.Actor = r.nextName(s.Agent+"-server", "-")
		case labelled && !image.Program.Is(Server), labelled && !hasSession && !known.Running():
			// The label names every session of an ordinary harness, but only the first of a server.
			next.Actor = image.Actor
		case resumed:
			next.Actor = known.Actor
		case image.Actor.IsAgent() && !hasSession:
			next.Actor = image.Actor
		case ss.waitingClient(harness) != "":
			next.Actor = ss.waitingClient(harness)
		default:
			next.Actor = r.nextName(cmp.Or(string(image.Label.Actor), s.Agent), "-")
		}
		return next
	}).Actor
}

// waitingClient returns the NAME of a terminal that was started with `dshfs run --as NAME -- codex` and has no
// session yet, or "". That terminal is only a client of the server, so it is not among the server's ancestors.
func (ss *Sessions) waitingClient(server *Process) Actor {
	for _, p := range slices.Backward(ss.labelled) {
		actor, program := p.Image().Actor, server.Image().Program
		_, hasSession := ss.registry.last(func(e Entry) bool {
			return e.Actor == actor && e.Session != "" && e.Running()
		})
		if hasSession || !program.Is(Server) || !actor.IsAgent() {
			continue
		}
		// Read the program again: p's image may date from before `dshfs run` executed its command.
		onlyServer := Programs{program.Name: Agent, "node": interpreter}
		if readProgram(onlyServer, p.PID, "").Is(Agent) {
			return actor
		}
	}
	return ""
}

// processFor returns a process to represent an actor of the harness: the harness itself if that is its own actor,
// and otherwise a new synthetic one.
func (h *harness) processFor(actor Actor, agent string) *Process {
	own := h.process.Image()
	if actor == own.Actor {
		return h.process
	}
	image := Image{
		Program: Program{Name: agent, Role: Agent}, Actor: actor, Session: own.Session, Synthetic: true, env: own.env,
	}
	if own.Label.Actor != "" {
		image.Label = Label{Actor: actor, Force: own.Label.Force && own.Actor.Includes(actor)}
	}
	p := NewProcess(h.process.PID, h.process, image)
	p.Start, p.Started = h.process.Start, time.Now().UnixNano()
	return p
}

func (ss *Sessions) addLabelled(p *Process) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.labelled = append(slices.DeleteFunc(ss.labelled, (*Process).Exited), p)
}

// Leave ends a session whose harness goes on running. It returns false, and does nothing, unless session is the
// synthetic process of a known harness.
func (ss *Sessions) Leave(session *Process) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.harnesses[session.Parent]
	if h == nil || !session.Image().Synthetic {
		return false
	}
	for key, p := range h.sessions {
		if p == session {
			delete(h.sessions, key)
		}
	}
	if h.latest == session {
		h.latest = nil
	}
	ss.registry.setEnded(session.Image().Actor)
	session.Exit()
	return true
}

// removeHarness ends the sessions of p, which has exited. It returns them, followed by p.
func (ss *Sessions) removeHarness(p *Process) (ended []*Process) {
	if ss.harnessCount.Load() == 0 {
		return append(ended, p)
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if h := ss.harnesses[p]; h != nil {
		for _, session := range h.sessions {
			if session != p {
				session.Exit()
				ended = append(ended, session)
			}
		}
		delete(ss.harnesses, p)
		ss.harnessCount.Store(int32(len(ss.harnesses)))
	}
	return append(ended, p)
}
