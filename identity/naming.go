package identity

// procStat is what the system's process table says of a process.
type procStat struct {
	comm            string
	parent, session int
	start           uint64
	exitStatus      int // on Linux, once it is exiting
}

// readImage works out the actor: the session of a harness, else the nearest label, else the outermost
// recognised agent, else the user. A process that is new becomes the child of its session.
func (ps *Processes) readImage(p *Process, stat procStat) *Image {
	image := &Image{
		Program: readProgram(ps.programs, p.PID, stat.comm), Actor: User, Session: stat.session,
		comm: stat.comm, env: readEnvironment(p.PID),
	}
	inherited, isNew := p.Image(), p.Image() == nil
	if isNew && p.Parent != nil {
		inherited = p.Parent.Image()
	}
	if inherited != nil {
		image.Actor, image.Label, image.InSession = inherited.Actor, inherited.Label, inherited.InSession || inherited.StandsIn
		image.placed = inherited.placed
	}
	// A server hands the label of the terminal that started it to every session's commands. That is no news.
	if label := image.env.label; label.Actor != "" && (inherited == nil || label != inherited.env.label) {
		image.Actor, image.Label = label.Actor, label
	}
	session := ps.Sessions.adopt(p, image)
	image.placed = image.placed || session != nil
	if session != nil && session.Image().Actor != image.Actor {
		image.Actor, image.Label, image.InSession = session.Image().Actor, session.Image().Label, true
		if isNew {
			p.Parent = session
		}
	}
	if image.Actor == User && image.Label.Actor == "" && image.Program.Is(Agent) {
		image.Actor = ps.Sessions.roster.nameProcess(p, image.Program.Name)
	}
	return image
}

// Enroll labels a process whose environment is about to change by an exec.
// Some programs hide their environment, so it may be unreadable afterwards.
func (ps *Processes) Enroll(p *Process, label Label) {
	image := *p.Image()
	image.Label, image.Actor, image.env.label = label, label.Actor, label
	p.image.Store(&image)
	ps.Sessions.enroll(p)
}

// reportExit calls onExit for p, and first for each session that has ended with it.
func (ps *Processes) reportExit(p *Process) {
	for _, ended := range ps.Sessions.exited(p) {
		ps.onExit(ended)
	}
}
