package policy

import "slices"

// Renamed says that a file has got a new name, and nothing else about it has changed.
type Renamed struct {
	Writer
	From, To string
	// File is what is now at To.
	File Copy
}

func (e Renamed) apply(s *State) {
	// The mover's read counts under the new name, as in `sed -i.bak … f; rm f.bak`.
	if o, h := s.lookUp(e.Writer, e.From); o != nil && o.read && o.SameBytes(e.File) {
		moved := *o
		moved.Copy = e.File
		moved.gone = false
		s.set(h, e.To, moved)
		// What the processes below h know of the new name would hide the read.
		for below := range s.ancestry(e.Writer, false) {
			if below == h {
				break
			}
			delete(below.observations, e.To)
		}
	}
	if agent := s.agents[e.Actor()]; agent != nil && agent.evidence[e.From] != nil {
		s.setEvidence(agent, e.To, *agent.evidence[e.From])
	}
}

// FolderRenamed says that the files of a folder have got new paths. Everybody's observations follow, since a program
// that works in the folder goes on under the new name.
type FolderRenamed struct {
	Writer
	// Files has the new path for each old one.
	Files map[string]string
	Time  Time
}

func (e FolderRenamed) apply(s *State) {
	movers := slices.Collect(s.ancestry(e.Writer, false))
	for h := range s.holders() {
		// Two folders can swap, so nothing is stored until all has been gathered.
		observations := underNewPaths(h.observations, e.Files)
		evidence := underNewPaths(h.evidence, e.Files)
		if slices.Contains(movers, h) {
			for from, to := range e.Files {
				if o := h.observations[from]; o != nil {
					s.set(h, from, o.followedBy(observation{Copy: Copy{o.Content, o.Version, e.Time}, gone: true}))
				}
				delete(h.observations, to)
			}
		}
		// Others keep the old observation too, because a program may well go on using the old path.
		for to, o := range observations {
			if held := h.observations[to]; !o.gone && (held == nil || held.At < o.At || held.At == e.Time) {
				s.set(h, to, *o)
			}
		}
		for to, known := range evidence {
			s.setEvidence(h, to, *known)
		}
	}
}

// underNewPaths returns the entries of known that have moved, by their new paths. It walks the smaller of the two maps.
func underNewPaths[T any](known map[string]T, moves map[string]string) map[string]T {
	moved := map[string]T{}
	if len(known) < len(moves) {
		for from, value := range known {
			if to, ok := moves[from]; ok {
				moved[to] = value
			}
		}
		return moved
	}
	for from, to := range moves {
		if value, ok := known[from]; ok {
			moved[to] = value
		}
	}
	return moved
}
