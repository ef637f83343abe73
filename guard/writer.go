package guard

import (
	"errors"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/scope"
	"github.com/dshfs/dshfs/identity"
)

// Writer is the caller of one operation.
type Writer struct {
	// Locked is set if it holds a lock on the file.
	Locked bool

	process *identity.Process
	image   *identity.Image
	thread  int
	// arrived is when its request came. Time spent in the queue is not time spent reading.
	arrived int64
	// seated is set if it acts for a label, not as its process.
	seated       bool
	intent       *Intent
	announcement *Announcement
}

// Caller identifies a thread. Call it before taking any lock that a request
// could wait for: it reads /proc, which blocks while that process is in exec.
func (g *Guard) Caller(thread int, writing bool) (*Writer, error) {
	if writing {
		g.processes.Reap() // so that children have handed up what they read
	}
	process, err := g.processes.Lookup(thread, writing)
	if err != nil {
		return nil, err
	}
	return &Writer{process: process, image: process.Image(), thread: thread, arrived: time.Now().UnixNano()}, nil
}

// Enroll gives w's process a label from now on.
func (g *Guard) Enroll(w *Writer, label identity.Label) { g.processes.Enroll(w.process, label) }

// As returns w acting for the label, if that is set. One process can act for several.
func (w *Writer) As(label identity.Label) *Writer {
	if label.Actor == "" {
		return w
	}
	seated := *w
	seated.seated = true
	seated.image = &identity.Image{Program: identity.Program{Name: w.image.Program.Name}, Actor: label.Actor, Label: label}
	return &seated
}

// Actor returns who is credited with w's changes.
func (w *Writer) Actor() identity.Actor { return w.image.Actor }

// Under reports whether w is other's process, or descends from it, as the same actor.
func (w *Writer) Under(other *Writer) bool {
	return w != nil && other != nil && w.Actor() == other.Actor() && w.process.DescendsFrom(other.process)
}

// Beside reports whether w and other are one process.
func (w *Writer) Beside(other *Writer) bool { return w.Under(other) && other.Under(w) }

// sharesTerminal reports whether image is of the same agent as w, or of the user in the same POSIX session.
func (w *Writer) sharesTerminal(image *identity.Image) bool {
	return image.Actor == w.Actor() && (w.Actor().IsAgent() || image.Session == w.image.Session)
}

func (w *Writer) is(roles identity.Role) bool { return w.image.Program.Is(roles) }

func (w *Writer) author() history.Author {
	return history.Author{Actor: w.Actor(), Program: w.image.Program.Name, PID: w.process.PID, Command: w.process.Command()}
}

// The kernel gives pid 0 for all such programs, so nobody can tell what one of them has read.
var errUnseenWriter = errors.New("a program outside the daemon's pid namespace was not let write, because it cannot be guarded: mount from the outer namespace")

// Access returns the caller of an operation on the paths, or nil if the guard
// has no interest in any of them. See Caller for when it may be called.
func (g *Guard) Access(thread int, writing bool, paths ...string) (*Writer, error) {
	tracked := false
	for _, path := range paths {
		class := g.Scope.Classify(path)
		tracked = tracked || class == scope.Guarded || class == scope.Kept && writing
	}
	announcing := writing && g.announcing.Load() > 0
	if !tracked && !announcing {
		return nil, nil
	}
	w, err := g.Caller(thread, writing)
	if err != nil {
		return nil, err
	}
	for i := 0; announcing && i < len(paths); i++ {
		if announcer := g.announcer(w, paths[i]); announcer != nil {
			return announcer, nil
		}
	}
	if !tracked {
		return nil, nil
	}
	if writing && thread == 0 {
		g.warn(errUnseenWriter)
		return nil, syscall.EPERM
	}
	return w, nil
}

func (g *Guard) classify(w *Writer, path string) scope.Class {
	if g.Scope == nil || w.announcement != nil {
		return scope.Guarded
	}
	return g.Scope.Classify(path)
}
