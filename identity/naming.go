package identity

import "strconv"

// procStat is what the system's process table says of a process.
type procStat struct {
	comm            string
	parent, session int
	start           uint64
	exitStatus      int // on Linux, once it is exiting
}

// Remember gives the recognised agent with this pid the name that it had under
// an earlier daemon, if that name is free.
func (ps *Processes) Remember(pid int, actor Actor) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.former[pid] = actor
}

// readImage works out the actor: the nearest label, else the outermost
// recognised agent, else the user.
func (ps *Processes) readImage(p *Process, stat procStat) *Image {
	image := &Image{
		Program: readProgram(ps.programs, p.PID, stat.comm),
		Label:   readLabel(p.PID), Actor: User, Session: stat.session, comm: stat.comm,
	}
	inherited := p.Image() // before an exec
	if inherited == nil && p.Parent != nil {
		inherited = p.Parent.Image()
	}
	if inherited != nil {
		image.Actor = inherited.Actor
		if image.Label.Actor == "" {
			image.Label = inherited.Label
		}
	}
	switch {
	case image.Label.Actor != "":
		image.Actor = image.Label.Actor
	case image.Actor == User && image.Program.Is(Agent):
		image.claims = true
		ps.Reap() // frees the name of an agent that has just ended
	}
	return image
}

// Enroll labels a process whose environment is about to change by an exec.
// Some programs hide their environment, so it may be unreadable afterwards.
func (ps *Processes) Enroll(p *Process, label Label) {
	image := *p.Image()
	image.Label, image.Actor, image.claims = label, label.Actor, false
	ps.reimage(p, &image)
}

func (ps *Processes) reimage(p *Process, image *Image) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if !p.Exited() {
		ps.install(p, image)
	}
}

// install sets p's image, and gives a newly recognised agent the first free name.
func (ps *Processes) install(p *Process, image *Image) {
	if old := p.Image(); old != nil && old.claims {
		ps.claimed[old.Actor]--
		image.claims = image.claims || image.Actor == old.Actor
	}
	if image.claims && image.Actor == User {
		name := ps.former[p.PID]
		delete(ps.former, p.PID)
		if name == "" || ps.claimed[name] > 0 {
			name = Actor(image.Program.Name)
		}
		for n := 2; ps.claimed[name] > 0; n++ {
			name = Actor(image.Program.Name + "-" + strconv.Itoa(n))
		}
		image.Actor = name
	}
	if image.claims {
		ps.claimed[image.Actor]++
	}
	p.image.Store(image)
}
