package policy

import "github.com/dshfs/dshfs/identity"

// Exited says that a process has ended. Its observations are handed up to its parent. With its reads, the shell in
// `x=$(cat f); echo "$x" > f` can be judged. With its saves, a terminal is not made stale by its own commands.
type Exited struct{ Process *identity.Process }

func (e Exited) apply(s *State) {
	if h := s.processes[e.Process]; h != nil {
		s.handUpIfExited(h)
	}
}

// handUpIfExited hands up the observations of a process that has ended. It is also called after each new observation,
// because the kernel often reports a file's close after the process's exit.
func (s *State) handUpIfExited(h *holder) {
	if h.process == nil || !h.process.Exited() {
		return
	}
	delete(s.processes, h.process)
	child := writerOf(h.process)
	if child.Actor() != h.actor || len(h.observations) == 0 {
		return
	}
	recipient := s.recipient(child)
	shows := !child.Is(identity.Scanner) && h.reads <= scannerFiles
	for path, o := range h.observations {
		switch {
		case recipient != nil && shows && o.read && (o.own || passesReadsOn(child)):
			s.handUpRead(recipient, path, *o)
		case !o.wrote:
		default:
			if nearest := s.nearest(child, path); nearest != nil {
				s.handUpSave(nearest, path, *o)
			} else if recipient != nil && len(h.observations) < scannerFiles {
				// A reader that is still running, such as `tail -f f &`, will hand up an older copy later.
				s.set(recipient, path, o.asBlind())
			}
		}
	}
}

// passesReadsOn reports whether w takes its children's reads for its own, and hands them on in turn.
func passesReadsOn(w Writer) bool {
	return w.Is(identity.Shell|identity.Wrapper|identity.Agent) || w.isRoot()
}

// recipient returns the holder that gets a child's reads, or nil. That is its nearest ancestor that is still running
// or, after a `dshfs run` has ended, the agent.
func (s *State) recipient(child Writer) *holder {
	for p := child.Process.Parent; p != nil && child.SharesTerminal(p.Image()); p = p.Parent {
		parent := writerOf(p)
		if parent.Is(identity.NonObserving) || p.Exited() && (!passesReadsOn(parent) || parent.Is(identity.Scanner)) {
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

func (s *State) handUpRead(recipient *holder, path string, read observation) {
	held := recipient.observations[path]
	switch {
	case held == nil:
	case held.At <= read.At:
		s.noteChild(recipient, path, read)
		read.wrote = read.wrote || held.wrote
		read.reread = held.reread || !held.SameBytes(read.Copy)
	case held.blind:
		read = read.followedBy(*held) // the reader has outlived a save by its own terminal
	default:
		return
	}
	read.own = false
	read.previous = nil
	s.set(recipient, path, read)
}

func (s *State) handUpSave(h *holder, path string, save observation) {
	if held := h.observations[path]; held.At <= save.At {
		if save.over == nil {
			s.noteChild(h, path, save)
		}
		s.set(h, path, held.followedBy(save))
	}
}
