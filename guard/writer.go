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

// Writer is the process that makes one request, with its actor. The guard uses it for readers too.
type Writer struct {
	policy.Writer
	thread int
	// arrived is when the request reached the guard, in Unix nanoseconds.
	arrived int64
	// locked are the paths on which it holds a lock.
	locked []string
	// intent is set if the writer has put a condition on its write.
	intent *Intent
	// announcement is set if such a write comes through the mount.
	announcement *Announcement
}

// The kernel reports pid 0 for every program outside the daemon's pid namespace, so the guard cannot tell what any one
// of them has read.
var errOtherPIDNamespace = errors.New("a program outside the daemon's pid namespace was not let write, " +
	"because it cannot be guarded: mount from the outer namespace")

// Access identifies the thread that is about to read or write the paths. It returns nil if the guard has no interest
// in any of them. Like Caller, it must be called before taking any lock that a request could wait for.
func (g *Guard) Access(thread int, writing bool, paths ...string) (*Writer, error) {
	tracked := false
	for _, path := range paths {
		class := g.Scope.Classify(path)
		tracked = tracked || class == scope.Guarded || class == scope.Kept && writing
	}
	announcing := writing && g.announcementCount.Load() > 0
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
		g.warn(errOtherPIDNamespace)
		return nil, syscall.EPERM
	}
	if !writing && w.Is(identity.Agent) && identity.IsIndexing(w.Process, thread) {
		// The harness is indexing the workspace, so its model does not see what this thread reads.
		scanner := *w.Image
		scanner.Program.Role |= identity.Scanner | identity.NonObserving
		w.Image = &scanner
		return w, nil
	}
	return w.as(g.Sessions.Acting(w.Process, writing, paths)), nil
}

// Caller identifies a thread. Call it before taking any lock that a request could wait for, because it reads /proc,
// which blocks while that process is in exec.
func (g *Guard) Caller(thread int, writing bool) (*Writer, error) {
	if writing {
		// In `x=$(cat f); echo "$x" > f`, the shell inherits cat's observation only once cat's exit is handled.
		g.processes.Reap()
	}
	process, err := g.processes.Lookup(thread, writing)
	if err != nil {
		return nil, err
	}
	return &Writer{
		Writer:  policy.Writer{Process: process, Image: process.Image()},
		thread:  thread,
		arrived: time.Now().UnixNano(),
	}, nil
}

// classify returns how path is treated when w changes it. Without a mount every path is guarded, and so is that of an
// announced write.
func (g *Guard) classify(w *Writer, path string) scope.Class {
	if g.Scope == nil || w.announcement != nil {
		return scope.Guarded
	}
	return g.Scope.Classify(path)
}

// Enroll gives w's process a label from now on.
func (g *Guard) Enroll(w *Writer, label identity.Label) {
	g.processes.Enroll(w.Process, label)
	g.applyEvent(policy.Started{Writer: policy.Writer{Process: w.Process, Image: w.Process.Image()}, Time: w.arrived})
}

// as returns the same request as if p had made it. p is the process that stands for w's session.
func (w *Writer) as(p *identity.Process) *Writer {
	if p == w.Process {
		return w
	}
	return &Writer{Writer: policy.Writer{Process: p, Image: p.Image()}, thread: w.thread, arrived: w.arrived}
}

// As returns a copy of w that acts for the label's actor, or w itself if the label has none. This lets one process
// write for several actors.
func (w *Writer) As(label identity.Label) *Writer {
	if label.Actor == "" {
		return w
	}
	named := *w
	named.Named = true
	named.Image = &identity.Image{
		Program: identity.Program{Name: w.Image.Program.Name}, Actor: label.Actor, Label: label,
	}
	return &named
}

// WithLock returns a copy of w that is known to hold a lock on path.
func (w *Writer) WithLock(path string) *Writer {
	holder := *w
	holder.locked = append(slices.Clip(w.locked), path)
	return &holder
}

// HoldsLock reports whether w holds a lock that covers path.
func (w *Writer) HoldsLock(path string) bool {
	return slices.ContainsFunc(w.locked, func(locked string) bool { return policy.LockCovers(locked, path) })
}

// IsShell reports whether w is a shell. In `cmd > f` the shell opens the file, but cmd writes to it.
func (w *Writer) IsShell() bool { return w != nil && w.Is(identity.Shell) }

// IsOrDescendsFrom reports whether w has the same actor as other, and is other's process or a descendant of it.
func (w *Writer) IsOrDescendsFrom(other *Writer) bool {
	return w != nil && other != nil && w.Actor() == other.Actor() && w.Process.DescendsFrom(other.Process)
}

// SameProcess reports whether w and other are the same process, with the same actor.
func (w *Writer) SameProcess(other *Writer) bool {
	return w.IsOrDescendsFrom(other) && other.IsOrDescendsFrom(w)
}

// Author returns w as the journal names it.
func (w *Writer) Author() history.Author {
	return history.Author{
		Actor: w.Actor(), Program: w.Image.Program.Name, PID: w.Process.PID, Command: w.Process.Command(),
	}
}

// OnBehalfOf returns a writer for a change that dshfs makes during a command. The lines that it writes count as the
// actor's.
func OnBehalfOf(actor identity.Actor, command *identity.Process) *Writer {
	image := &identity.Image{Program: identity.Program{Name: identity.Self, Role: identity.NonObserving}, Actor: actor}
	return &Writer{Writer: policy.Writer{Process: command, Image: image, Named: true}, arrived: time.Now().UnixNano()}
}

// Restorer is OnBehalfOf for bringing back old content, whose lines keep their authors.
func Restorer(actor identity.Actor, command *identity.Process) *Writer {
	w := OnBehalfOf(actor, command)
	w.Image.Program.Role |= identity.Restorer
	return w
}

// WriterFor returns a writer, with a made-up process, for an actor that is not the caller.
func WriterFor(actor identity.Actor) *Writer {
	p := identity.NewProcess(0, nil, identity.Image{Program: identity.Program{Role: identity.Agent}, Actor: actor})
	p.Started = time.Now().UnixNano()
	return &Writer{Writer: policy.Writer{Process: p, Image: p.Image()}, arrived: p.Started}
}
