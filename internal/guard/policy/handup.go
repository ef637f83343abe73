package policy

import "github.com/dshfs/dshfs/identity"

// Exited says that a process has ended. It hands up what it has read, so that `x=$(cat f); echo "$x" > f`
// is judged, and what it has saved, so that its terminal is not made stale by its own commands.
type Exited struct{ Process *identity.Process }

func (e Exited) apply(s *State) {
	if h := s.processes[e.Process]; h != nil {
		s.handUpIfExited(h)
	}
}

// handUpIfExited also follows each new observation, because the kernel often reports a close after the exit.
func (s *State) handUpIfExited(h *holder) {
	if h.process == nil || !h.process.Exited() {
		return
	}
	delete(s.processes, h.process)
	child := writerOf(h.process)
	if child.Actor() != h.actor || len(h.observations) == 0 {
		return
	}
	heir := s.heir(child)
	shows := !child.Is(identity.Scanner) && h.reads <= scannerFiles
	for path, o := range h.observations {
		switch {
		case heir != nil && shows && o.read && (o.own || passesOn(child)):
			s.handUpRead(heir, path, *o)
		case !o.wrote:
		default:
			if nearest := s.nearest(child, path); nearest != nil {
				s.handUpSave(nearest, path, *o)
			} else if heir != nil && len(h.observations) < scannerFiles {
				s.set(heir, path, o.asBlind()) // for a reader that is still running, such as `tail -f f &`
			}
		}
	}
}

func passesOn(w Writer) bool {
	return w.Is(identity.Shell|identity.Wrapper|identity.Agent) || w.isRoot()
}

// heir returns the holder that gets a child's reads, or nil.
func (s *State) heir(child Writer) *holder {
	for p := child.Process.Parent; p != nil && child.SharesTerminal(p.Image()); p = p.Parent {
		parent := writerOf(p)
		if parent.Is(identity.Unseeing) || p.Exited() && (!passesOn(parent) || parent.Is(identity.Scanner)) {
			return nil
		}
		if !p.Exited() {
			return s.holderOf(parent, 0)
		}
	}
	if child.isAgent() && child.Image.Label.Actor != "" {
		return s.namedAgent(child.Actor())
	}
	return nil
}

// nearest returns the first holder in w's ancestry that knows anything of path.
func (s *State) nearest(w Writer, path string) *holder {
	for h := range s.ancestry(w, false) {
		if h.observations[path] != nil {
			return h
		}
	}
	return nil
}

func (s *State) handUpRead(heir *holder, path string, read observation) {
	held := heir.observations[path]
	switch {
	case held == nil:
	case held.At <= read.At:
		s.weighChild(heir, path, read)
		read.wrote, read.reread = read.wrote || held.wrote, held.reread || !held.SameBytes(read.Copy)
	case held.blind:
		read = read.followedBy(*held) // the reader has outlived a save by its own terminal
	default:
		return
	}
	read.own, read.previous = false, nil
	s.set(heir, path, read)
}

func (s *State) handUpSave(h *holder, path string, save observation) {
	if held := h.observations[path]; held.At <= save.At {
		if save.over == nil {
			s.weighChild(h, path, save)
		}
		s.set(h, path, held.followedBy(save))
	}
}
