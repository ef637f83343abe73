//go:build !linux

package identity

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// reapInterval bounds how long an exit goes unnoticed when nobody calls Reap.
const reapInterval = time.Second

// Processes maps process ids to processes, their ancestors and their actors.
// It notices exits by asking the process table again.
type Processes struct {
	Sessions *Sessions

	programs Programs
	onExit   func(*Process)
	closed   chan struct{}

	reaping sync.Mutex // held while exits are reported

	mu    sync.Mutex
	byPID map[int]*Process
}

// WatchProcesses starts tracking. onExit is called once for each process that ends. registry may be nil.
func WatchProcesses(programs Programs, registry *Registry, onExit func(*Process)) (*Processes, error) {
	ps := &Processes{
		programs: programs, onExit: onExit, closed: make(chan struct{}),
		byPID: map[int]*Process{}, Sessions: newSessions(registry),
	}
	go func() {
		for ticks := time.Tick(reapInterval); ; {
			select {
			case <-ticks:
				ps.Reap()
			case <-ps.closed:
				return
			}
		}
	}()
	return ps, nil
}

// Close stops tracking.
func (ps *Processes) Close() {
	ps.reaping.Lock()
	defer ps.reaping.Unlock()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byPID != nil {
		close(ps.closed)
		ps.byPID = nil
	}
}

// Reap reports every exit that has happened by now, and returns when that is done.
func (ps *Processes) Reap() {
	ps.reaping.Lock()
	defer ps.reaping.Unlock()
	ps.mu.Lock()
	known := slices.Collect(maps.Values(ps.byPID))
	ps.mu.Unlock()
	for _, p := range known {
		if stat, err := readStat(p.PID); err != nil || stat.start != p.Start {
			ps.forget(p)
			ps.reportExit(p)
		}
	}
}

func (ps *Processes) forget(p *Process) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.byPID, p.PID)
	p.Exit()
}

// Lookup returns the process that has this id now. It always notices an exec.
func (ps *Processes) Lookup(pid int, _ bool) (*Process, error) {
	stat, err := readStat(pid)
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", pid, err)
	}
	ps.mu.Lock()
	p := ps.byPID[pid]
	ps.mu.Unlock()
	switch {
	case p == nil:
		return ps.discover(pid, stat), nil
	case p.Start != stat.start:
		ps.Reap()
		return ps.discover(pid, stat), nil
	case p.Image().comm != stat.comm:
		p.image.Store(ps.readImage(p, stat))
	}
	return p, nil
}

func (ps *Processes) discover(pid int, stat procStat) *Process {
	p := &Process{PID: pid, Start: stat.start, Started: time.Now().UnixNano()}
	if stat.parent > 0 {
		// Windows keeps the id of a parent that has ended, even once a younger process has been given that id. So a
		// parent that started after its child is not the real one.
		if parent, err := readStat(stat.parent); err == nil && parent.start <= stat.start {
			p.Parent, _ = ps.Lookup(stat.parent, false)
		}
	}
	p.image.Store(ps.readImage(p, stat))

	ps.mu.Lock()
	defer ps.mu.Unlock()
	if first := ps.byPID[pid]; first != nil {
		return first // another request got here first
	}
	if ps.byPID != nil {
		ps.byPID[pid] = p
	}
	return p
}

// CommandLine returns nothing: it is implemented only on Linux.
func CommandLine(int) (args []string, dir string) { return nil, "" }

// WriteToStderr does nothing: only Linux lets one process reach another's stderr.
func WriteToStderr(int, string) {}

func threadName(int, int) string { return "" }

// AgentsIn returns nothing: it is implemented only on Linux.
func (Programs) AgentsIn(string) map[string]bool { return nil }
