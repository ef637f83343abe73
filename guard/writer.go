package guard

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Writer is the caller of one operation.
type Writer struct {
	policy.Writer
	thread int
	// arrived is when its request came.
	arrived int64
	// locked are the paths on which it holds a lock.
	locked       []string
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
	return &Writer{Writer: policy.Writer{Process: process, Image: process.Image()}, thread: thread, arrived: time.Now().UnixNano()}, nil
}

// as returns w's request as made by another process: the one that stands for its session.
func (w *Writer) as(p *identity.Process) *Writer {
	if p == w.Process {
		return w
	}
	return &Writer{Writer: policy.Writer{Process: p, Image: p.Image()}, thread: w.thread, arrived: w.arrived}
}

// Enroll gives w's process a label from now on.
func (g *Guard) Enroll(w *Writer, label identity.Label) {
	g.processes.Enroll(w.Process, label)
	g.step(policy.Started{Writer: policy.Writer{Process: w.Process, Image: w.Process.Image()}, Time: w.arrived})
}

// As returns w acting for the label, if that is set. One process can act for several.
func (w *Writer) As(label identity.Label) *Writer {
	if label.Actor == "" {
		return w
	}
	named := *w
	named.Named = true
	named.Image = &identity.Image{Program: identity.Program{Name: w.Image.Program.Name}, Actor: label.Actor, Label: label}
	return &named
}

// Holding returns w with a lock on path.
func (w *Writer) Holding(path string) *Writer {
	holder := *w
	holder.locked = append(slices.Clip(w.locked), path)
	return &holder
}

// Locks reports whether w holds a lock that covers path.
func (w *Writer) Locks(path string) bool {
	return slices.ContainsFunc(w.locked, func(locked string) bool { return policy.LockCovers(locked, path) })
}

// Redirects reports whether others may write through what w opens, as a shell's commands do.
func (w *Writer) Redirects() bool { return w != nil && w.Is(identity.Shell) }

// Under reports whether w is other's process, or descends from it, as the same actor.
func (w *Writer) Under(other *Writer) bool {
	return w != nil && other != nil && w.Actor() == other.Actor() && w.Process.DescendsFrom(other.Process)
}

// Beside reports whether w and other are one process.
func (w *Writer) Beside(other *Writer) bool { return w.Under(other) && other.Under(w) }

// Author returns w as history names it.
func (w *Writer) Author() history.Author {
	return history.Author{Actor: w.Actor(), Program: w.Image.Program.Name, PID: w.Process.PID, Command: w.Process.Command()}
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
	if !writing && w.Is(identity.Agent) && identity.IsIndexing(w.Process, thread) {
		scanner := *w.Image
		scanner.Program.Role |= identity.Scanner | identity.Unseeing
		w.Image = &scanner
		return w, nil
	}
	return w.as(g.Sessions.Acting(w.Process, writing, paths)), nil
}

func (g *Guard) classify(w *Writer, path string) scope.Class {
	if g.Scope == nil || w.announcement != nil {
		return scope.Guarded
	}
	return g.Scope.Classify(path)
}
