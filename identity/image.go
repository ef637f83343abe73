package identity

// procStat is what the system's process table says of a process.
type procStat struct {
	comm            string
	parent, session int
	start           uint64
	exitStatus      int // on Linux, once it is exiting
}

// readImage reads what p is running, and works out its actor. That is the first of these that applies: the session
// of a harness that p works for, the nearest label, the outermost recognised agent above p, or the user. A new
// process that works for a session becomes the child of that session's process.
func (ps *Processes) readImage(p *Process, stat procStat) *Image {
	image := &Image{
		Program: readProgram(ps.programs, p.PID, stat.comm), Actor: User, Session: stat.session,
		comm: stat.comm, env: readEnvironment(p.PID),
	}
	inherited := p.Image() // after an exec, a process inherits from its own earlier image
	isNew := inherited == nil
	if isNew && p.Parent != nil {
		inherited = p.Parent.Image()
	}
	if inherited != nil {
		image.Actor, image.Label = inherited.Actor, inherited.Label
		image.InSession = inherited.InSession || inherited.Synthetic
		image.sessionFound = inherited.sessionFound
	}
	// A label counts only in the process where it first appears. A server passes the label of the terminal that
	// started it on to the commands of every session, and that must not replace the actor that they inherit.
	if label := image.env.label; label.Actor != "" && (inherited == nil || label != inherited.env.label) {
		image.Actor, image.Label = label.Actor, label
	}
	session := ps.Sessions.adopt(p, image)
	image.sessionFound = image.sessionFound || session != nil
	if session != nil && session.Image().Actor != image.Actor {
		image.Actor, image.Label = session.Image().Actor, session.Image().Label
		image.InSession = true
		if isNew {
			p.Parent = session
		}
	}
	if image.Actor == User && image.Label.Actor == "" && image.Program.Is(Agent) {
		image.Actor = ps.Sessions.registry.nameProcess(p, image.Program.Name)
	}
	return image
}

// Enroll gives p a label at once. `dshfs run` asks for that before it executes its command, because some programs
// hide their environment, and the label could then not be read from there.
func (ps *Processes) Enroll(p *Process, label Label) {
	image := *p.Image()
	image.Actor, image.Label = label.Actor, label
	image.env.label = label
	p.image.Store(&image)
	ps.Sessions.addLabelled(p)
}

// reportExit calls onExit for p, and first for each session that has ended with it.
func (ps *Processes) reportExit(p *Process) {
	for _, ended := range ps.Sessions.removeHarness(p) {
		ps.onExit(ended)
	}
}
