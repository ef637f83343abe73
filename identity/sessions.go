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

// key leaves out the agent: editors run the hooks of Claude Code's settings as well as their own.
func (s Session) key() string { return strings.TrimSuffix(s.ID+":"+s.Subagent, ":") }

// anonymous is the session of what a server does for nobody knows which of its sessions.
const anonymous = "?"

// Sessions tells apart the sessions that one process serves: Codex's terminals, or Claude Code and its subagents.
//
// A session that is not the actor of its harness gets a made-up Process, which is the harness's child and the parent
// of the session's commands. So everything that follows ancestry works as if each session were a program of its own.
type Sessions struct {
	roster *Roster
	// serving counts the harnesses, so that a workspace without any takes no lock.
	serving atomic.Int32

	mu        sync.Mutex
	harnesses map[*Process]*harness
	// enrolled are the running processes of `dshfs run`, oldest first.
	enrolled []*Process
}

// harness is a process that has sessions.
type harness struct {
	process *Process
	// sessions has the process that stands for each, by key.
	sessions map[string]*Process
	// latest is the last session to have been heard of, subagents aside.
	latest *Process
	calls  []*call
}

func newSessions(roster *Roster) *Sessions {
	return &Sessions{roster: cmp.Or(roster, &Roster{}), harnesses: map[*Process]*harness{}}
}

// Roster returns the names that have been given.
func (ss *Sessions) Roster() *Roster { return ss.roster }

// harnessAbove returns the agent program that p is, or runs under. An agent may be several processes, such as a launcher,
// the program proper and its sandbox helper, so that is the outermost process of the nearest agent program.
func harnessAbove(p *Process) (outermost *Process) {
	for ; p != nil && (outermost == nil || p.Image().env.label == outermost.Image().env.label); p = p.Parent {
		program := p.Image().Program
		if program.Is(Agent) && !p.Image().StandsIn && !p.Exited() && (outermost == nil || program.Name == outermost.Image().Program.Name) {
			outermost = p
		}
	}
	return outermost
}

// Join returns the process that stands for a session, for a hook that its harness has run.
func (ss *Sessions) Join(hook *Process, s Session) *Process {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	process := harnessAbove(hook)
	if process == nil { // a harness that the program table lacks, such as an editor's extension
		process = cmp.Or(hook.Parent, hook)
		for process.Parent != nil && (process.Image().StandsIn || process.Image().Program.Is(Shell|Wrapper) && !process.startsActor()) {
			process = process.Parent
		}
	}
	return ss.join(ss.harness(process), s)
}

func (p *Process) startsActor() bool { return p.Parent.Image().Actor != p.Image().Actor }

func (ss *Sessions) harness(p *Process) *harness {
	if ss.harnesses[p] == nil {
		ss.harnesses[p] = &harness{process: p, sessions: map[string]*Process{}}
		ss.serving.Store(int32(len(ss.harnesses)))
	}
	return ss.harnesses[p]
}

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
		h.sessions[s.key()] = h.standIn(ss.name(h.process, s, parent), s.Agent)
	}
	if s.Subagent == "" && s.ID != anonymous {
		h.latest = h.sessions[s.key()]
	}
	return h.sessions[s.key()]
}

// name gives a session its actor. A resumed one gets the one that it had, unless `dshfs run` has chosen another.
func (ss *Sessions) name(harness *Process, s Session, parent Actor) Actor {
	r, image := ss.roster, harness.Image()
	return r.add(func() Entry {
		known, resumed := r.last(func(e Entry) bool { return e.Session == s.key() && (s.ID != anonymous || e.servedBy(harness)) })
		labelled := image.Label.Actor != ""
		// A server may have had its first session while the terminal that started it was still its harness.
		_, hasSession := r.last(func(e Entry) bool {
			return e.Session != "" && e.Actor == image.Actor && (!labelled || e.servedAbove(harness))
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

// waitingClient returns the name in `dshfs run --as NAME -- codex` of a terminal that has no
// session yet. That terminal is only a client of the server, so no ancestry leads to it.
func (ss *Sessions) waitingClient(server *Process) Actor {
	for _, p := range slices.Backward(ss.enrolled) {
		actor, program := p.Image().Actor, server.Image().Program
		_, hasSession := ss.roster.last(func(e Entry) bool { return e.Actor == actor && e.Session != "" && e.Running() })
		if !hasSession && program.Is(Server) && actor.IsAgent() && readProgram(Programs{program.Name: Agent, "node": interpreter}, p.PID, "").Is(Agent) {
			return actor
		}
	}
	return ""
}

// standIn returns the process for one of the harness's actors.
func (h *harness) standIn(actor Actor, agent string) *Process {
	own := h.process.Image()
	if actor == own.Actor {
		return h.process
	}
	image := Image{Program: Program{Name: agent, Role: Agent}, Actor: actor, Session: own.Session, StandsIn: true, env: own.env}
	if own.Label.Actor != "" {
		image.Label = Label{Actor: actor, Force: own.Label.Force && own.Actor.Includes(actor)}
	}
	p := NewProcess(h.process.PID, h.process, image)
	p.Start, p.Started = h.process.Start, time.Now().UnixNano()
	return p
}

// unclaimed returns the session of what a harness does without saying for whom. If a server has several, to guess would
// let one of them overwrite that change as its own. So it goes to an actor that is none of them.
func (ss *Sessions) unclaimed(h *harness) *Process {
	program := h.process.Image().Program
	switch {
	case !program.Is(Agent):
		return nil
	case program.Is(Server) && len(h.sessions) > 1:
		return ss.join(h, Session{Agent: program.Name, ID: anonymous})
	}
	return h.latest
}

// adopt returns the session that a new process works for, or nil if its ancestry says it all.
func (ss *Sessions) adopt(p *Process, image *Image) *Process {
	parent := p.Parent
	ss.mu.Lock()
	defer ss.mu.Unlock()
	above := harnessAbove(parent)
	switch {
	case parent == nil || parent.Image().Program.Is(Agent) && !parent.Image().placed:
	case ss.harnesses[parent] != nil:
		above = parent
	case parent.Image().env == image.env:
		return nil
	}
	if above == nil {
		return ss.adoptOrphan(p, image)
	}
	if image.env.label != above.Image().env.label && image.env.label.Actor != "" {
		return nil // `dshfs run` in an agent's command
	}
	h, s := ss.harness(above), image.env.session("")
	if program := above.Image().Program; program.Is(Agent) {
		s = image.env.session(program.Name)
	}
	if c := h.callOf(p, s); c != nil {
		return c.session
	}
	switch {
	case s.Valid() && (parent.Image().env != image.env || !parent.Image().Actor.IsAgent()):
		return ss.join(h, s)
	case parent.Image().Actor != above.Image().Actor || image.Program.Is(Agent):
		return nil // a sandbox helper has the session already, or this is more of the harness
	case len(h.sessions) == 0:
		// Without a mount, this process has not seen the hooks that came before.
		if e, known := ss.roster.find(func(e Entry) bool { return e.servedBy(above) && e.Actor == e.Actor.Session() }); known {
			return h.standIn(e.Actor, e.Agent)
		}
	}
	return ss.unclaimed(h)
}

// adoptOrphan is for a job that has outlived its shell, and so has only its variables to show whose it is.
// An editor that an agent has started is the person's.
func (ss *Sessions) adoptOrphan(p *Process, image *Image) *Process {
	s := image.env.session("")
	if s.Agent == "" || image.Program.Is(Editor|Agent) || p.Parent != nil && p.Parent.Image().env.claims == image.env.claims {
		return nil
	}
	e, known := ss.roster.find(func(e Entry) bool { return e.Session == s.key() && s.Valid() })
	if !known && image.env.label.Actor != "" {
		return nil
	}
	if !known && !s.Valid() {
		e, known = ss.roster.find(func(e Entry) bool { return e.Agent == s.Agent && e.Actor == e.Actor.Session() })
	}
	if _, err := ParseActor(s.Agent); err != nil {
		return nil
	}
	if !known {
		e = ss.roster.add(func() Entry {
			return Entry{Actor: ss.roster.nextName(s.Agent, "-"), Session: s.key(), Agent: s.Agent, PID: p.PID, Start: p.Start}
		})
	}
	for _, h := range ss.harnesses {
		if e.servedBy(h.process) {
			return cmp.Or(h.sessions[e.Session], h.standIn(e.Actor, e.Agent))
		}
	}
	session := NewProcess(p.PID, p.Parent, Image{Program: Program{Name: e.Agent, Role: Agent}, Actor: e.Actor, StandsIn: true})
	session.Start, session.Started = p.Start, p.Started
	ss.harness(p).sessions[e.Session] = session // so that it ends with the job
	return session
}

func (ss *Sessions) enroll(p *Process) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.enrolled = append(slices.DeleteFunc(ss.enrolled, (*Process).Exited), p)
}

// Leave ends a session whose harness goes on. It returns false if the harness itself stands for that session.
func (ss *Sessions) Leave(session *Process) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	h := ss.harnesses[session.Parent]
	if h == nil || !session.Image().StandsIn {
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
	ss.roster.setEnded(session.Image().Actor)
	session.Exit()
	return true
}

// exited returns p with the sessions that have ended with it.
func (ss *Sessions) exited(p *Process) (ended []*Process) {
	if ss.serving.Load() > 0 {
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
			ss.serving.Store(int32(len(ss.harnesses)))
		}
	}
	return append(ended, p)
}
