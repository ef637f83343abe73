package identity

import "cmp"

// adopt returns the session that p works for, or nil if p just inherits its actor. It is called when p is first seen
// and after each exec, with the image that is being built.
func (ss *Sessions) adopt(p *Process, image *Image) *Process {
	parent := p.Parent
	ss.mu.Lock()
	defer ss.mu.Unlock()
	above := harnessAbove(parent)
	switch {
	case parent == nil || parent.Image().Program.Is(Agent) && !parent.Image().sessionFound:
		// There is no parent whose session p could inherit.
	case ss.harnesses[parent] != nil:
		above = parent // a harness that is known only from its hooks
	case parent.Image().env == image.env:
		return nil // p has the variables of its parent, and so its session
	}
	if above == nil {
		return ss.adoptOrphan(p, image)
	}
	if image.env.label != above.Image().env.label && image.env.label.Actor != "" {
		return nil // `dshfs run` in an agent's command
	}
	h := ss.harness(above)
	s := image.env.session("")
	if program := above.Image().Program; program.Is(Agent) {
		s = image.env.session(program.Name)
	}
	if c := h.claimCall(p, s); c != nil {
		return c.session
	}
	switch {
	case s.Valid() && (parent.Image().env != image.env || !parent.Image().Actor.IsAgent()):
		return ss.join(h, s)
	case parent.Image().Actor != above.Image().Actor || image.Program.Is(Agent):
		return nil // p inherits the session from a sandbox helper, or is another process of the harness
	case len(h.sessions) == 0:
		// Without a mount, each hook runs a guard of its own, so only the registry knows of earlier sessions.
		e, known := ss.registry.find(func(e Entry) bool { return e.servedBy(above) && !e.isSubagent() })
		if known {
			return h.processFor(e.Actor, e.Agent)
		}
	}
	return ss.defaultSession(h)
}

// adoptOrphan is adopt for a process with no harness above it. A job under nohup that has outlived its shell has
// only its variables to show which session started it. An editor that an agent has started has those variables too,
// but it is the person who types in it.
func (ss *Sessions) adoptOrphan(p *Process, image *Image) *Process {
	s := image.env.session("")
	sameAsParent := p.Parent != nil && p.Parent.Image().env.claims == image.env.claims
	if s.Agent == "" || image.Program.Is(Editor|Agent) || sameAsParent {
		return nil
	}
	e, known := ss.registry.find(func(e Entry) bool { return e.Session == s.key() && s.Valid() })
	if !known && image.env.label.Actor != "" {
		return nil
	}
	if !known && !s.Valid() {
		// The variables name only the agent, as Gemini CLI's do, so take its latest session.
		e, known = ss.registry.find(func(e Entry) bool { return e.Agent == s.Agent && !e.isSubagent() })
	}
	if _, err := ParseActor(s.Agent); err != nil {
		return nil
	}
	if !known {
		e = ss.registry.add(func() Entry {
			actor := ss.registry.nextName(s.Agent, "-")
			return Entry{Actor: actor, Session: s.key(), Agent: s.Agent, PID: p.PID, Start: p.Start}
		})
	}
	for _, h := range ss.harnesses {
		if e.servedBy(h.process) {
			return cmp.Or(h.sessions[e.Session], h.processFor(e.Actor, e.Agent))
		}
	}
	program := Program{Name: e.Agent, Role: Agent}
	session := NewProcess(p.PID, p.Parent, Image{Program: program, Actor: e.Actor, Synthetic: true})
	session.Start, session.Started = p.Start, p.Started
	ss.harness(p).sessions[e.Session] = session // so that it ends with the job
	return session
}

// defaultSession returns the session for what a harness does without saying for whom, or nil. That is usually the
// latest one. But if a server has several, a wrong guess would let that session overwrite the change as if it were
// its own, so the change goes to an actor that is none of them, such as codex-server.
func (ss *Sessions) defaultSession(h *harness) *Process {
	program := h.process.Image().Program
	switch {
	case !program.Is(Agent):
		return nil
	case program.Is(Server) && len(h.sessions) > 1:
		return ss.join(h, Session{Agent: program.Name, ID: anonymous})
	}
	return h.latest
}
