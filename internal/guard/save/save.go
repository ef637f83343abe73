// Package save holds one save while it is open: its state, its staged bytes, how long
// others wait for it, and the queue in which they do. Package guard judges and records it.
//
//	Begun → Writing ⇄ Flushed → Closed → (ended)
//
// Its timer can end a save in any of these states, or make it Suspended.
package save

import (
	"time"

	"github.com/dshfs/dshfs/publish"
)

const (
	// LongestHold is how long a save may keep others waiting.
	LongestHold = time.Second
	// CloseGrace is how long a flushed save is given to end. The kernel reports
	// the last close only after it has returned, so the next request can overtake it.
	CloseGrace = 100 * time.Millisecond
)

// Kind is how a save changes a file.
type Kind uint8

const (
	// Replace truncates the file. The new content is staged.
	Replace Kind = iota
	// Rewrite truncates the file in place, because locks are held on its inode.
	Rewrite
	// Revise writes over the file's bytes from the start. It is staged, on a copy, if its
	// result may be refused or merged: gofmt saves by writing first and truncating after.
	Revise
	// Modify writes over some of the file's bytes, in place.
	Modify
	// Continue is Modify for a step that needs no verdict: more of a write that
	// was accepted earlier, or the writeback of a mapping.
	Continue
	// Append only adds to the end.
	Append
)

// State is how far a save has come.
type State uint8

const (
	// Begun saves have been allowed, and have changed nothing yet.
	Begun State = iota
	// Writing saves have had a write since their last flush.
	Writing
	// Flushed saves have had a descriptor closed. `{ echo a; /bin/echo b; } > f` closes several, so more may come.
	Flushed
	// Closed saves have no descriptor left, and are about to be committed.
	Closed
	// Suspended saves have outlasted their hold, but cannot be published in part. Others
	// use the old file again, and the writes are staged until the writer closes.
	Suspended
)

// Save is one span of writes to one file by one writer. Its methods must not run concurrently.
type Save struct {
	Kind Kind

	state  State
	active time.Time // of the latest write or flush
	wrote  bool
	// flushes counts the closes so far. cutOff is set if the only one was a killed writer's.
	flushes int
	cutOff  bool
	// rejected is set if its writer got an error from its latest write or flush.
	rejected bool

	// A timed save ends within LongestHold, and keeps others out once holds is set.
	timer *time.Timer
	holds bool

	pending *publish.Pending // nil if the writes go in place
	staging
}

// New begins a save.
func New(kind Kind) *Save { return &Save{Kind: kind, active: time.Now()} }

// State returns how far s has come.
func (s *Save) State() State { return s.state }

// Wrote reports whether anything has been written.
func (s *Save) Wrote() bool { return s.wrote }

// Rejected reports whether the writer has just been given an error.
func (s *Save) Rejected() bool { return s.rejected }

// Hold keeps others out from now on.
func (s *Save) Hold() { s.holds = true }

// Holds reports whether others must wait for s.
func (s *Save) Holds() bool { return s.holds }

// Timed reports whether s ends within LongestHold.
func (s *Save) Timed() bool { return s.timer != nil }

// StartTimer calls expire, on a goroutine of its own, when s has been open for LongestHold.
func (s *Save) StartTimer(expire func()) { s.timer = time.AfterFunc(LongestHold, expire) }

// Prolong runs the timer again, unless the writer has been idle for LongestHold.
func (s *Save) Prolong() bool {
	left := LongestHold - time.Since(s.active)
	if left > 0 {
		s.timer.Reset(left)
	}
	return left > 0
}

func (s *Save) enter(state State) {
	if s.state != Suspended {
		s.state = state
	}
	s.active = time.Now()
}

// Changing must be called before each change to the file's bytes.
func (s *Save) Changing() {
	s.enter(Writing)
	s.wrote, s.cutOff = true, false
	s.holds = s.holds || s.Timed() && s.state != Suspended
}

// Flushing notes the close of a descriptor, and what the writer is told then. killed is asked whether it is being killed.
func (s *Save) Flushing(result error, killed func() bool) {
	s.enter(Flushed)
	s.flushes++
	// Only a program that opened the file itself has never flushed before. What a shell redirects may be a log.
	s.cutOff = s.flushes == 1 && s.pending != nil && killed()
	s.rejected = result != nil
}

// CutOff reports whether the writer was killed before it closed the file, and nobody has written since.
func (s *Save) CutOff() bool { return s.cutOff }

// Closing notes that the last descriptor is closed.
func (s *Save) Closing() { s.enter(Closed) }

// Suspend lets others in while s goes on.
func (s *Save) Suspend() { s.state, s.holds = Suspended, false }

// Patience returns how much longer somebody who needs the file should wait for s to end by itself.
// If no flush will announce the close, or the writer has yet to write, that is only a moment: a
// shell flushes before it writes, and that write may need a lock that the waiter holds.
func (s *Save) Patience(flushes bool) time.Duration {
	switch {
	case !s.wrote || !flushes:
		return CloseGrace/20 - time.Since(s.active)
	case s.state == Writing:
		return 0
	}
	return CloseGrace - time.Since(s.active)
}

// End stops the timer, and removes the staged file unless that is to be kept for recovery.
func (s *Save) End(keep bool) {
	if s.timer != nil {
		s.timer.Stop()
	}
	switch {
	case s.pending == nil:
	case keep:
		s.pending.Leave()
	default:
		s.pending.Discard()
	}
}
