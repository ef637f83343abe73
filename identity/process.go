package identity

import (
	"fmt"
	"hash/fnv"
	"sync/atomic"
)

// Process is a running program, or one that has exited. Threads count as their process.
type Process struct {
	PID int
	// Start is the start time in the system's own units. It tells this process from a later one with the same PID.
	Start uint64
	// Started is when it started, in Unix nanoseconds, or a moment later.
	Started int64
	// Parent is the parent that it had when first seen, or nil.
	Parent *Process

	image  atomic.Pointer[Image]
	exited atomic.Bool
}

// Image is the part of a process that an exec can change.
type Image struct {
	Program Program
	Actor   Actor
	// Label is the one that the process carries or inherits, if any.
	Label Label
	// Session is the POSIX session.
	Session int

	// Synthetic is set for a synthetic process, which represents one session of a harness. See Sessions.
	Synthetic bool
	// InSession is set for the processes that such a session has started.
	InSession bool

	comm string // the kernel's name for the process; a new one shows that there has been an exec
	env  environment
	// sessionFound is set once the session of this process, or of an ancestor, is known. Codex starts each command
	// through a sandbox helper that is Codex again. This tells such a helper, which works for one session, from the
	// server, which works for all.
	sessionFound bool
}

// NewProcess describes a process that is not read from the system.
func NewProcess(pid int, parent *Process, image Image) *Process {
	p := &Process{PID: pid, Parent: parent}
	p.image.Store(&image)
	return p
}

// Image returns what the process was running when last looked at.
func (p *Process) Image() *Image { return p.image.Load() }

// Exited reports whether the process is known to have ended.
func (p *Process) Exited() bool { return p.exited.Load() }

// Exit marks the process as ended.
func (p *Process) Exit() { p.exited.Store(true) }

// DescendsFrom reports whether p is other or one of its descendants.
func (p *Process) DescendsFrom(other *Process) bool {
	for ; p != nil; p = p.Parent {
		if p == other {
			return true
		}
	}
	return false
}

// Command returns a short id shared by the processes of one typed command:
// git and the gits that it starts, or find and each rm under it.
func (p *Process) Command() string {
	for ; p.Parent != nil; p = p.Parent {
		own, above := p.Image(), p.Parent.Image()
		sameProgram := above.Program.Name == own.Program.Name && own.Program.Is(Scanner)
		sameCommand := sameProgram || above.Program.Is(Wrapper)
		if above.Actor != own.Actor || !sameCommand {
			break
		}
	}
	hash := fnv.New32a()
	fmt.Fprint(hash, p.PID, p.Start)
	return fmt.Sprintf("%08x", hash.Sum32())
}
