// Package save holds the state of one save while it is open: how far it has come, its staged bytes, and how long others
// must wait for it. It makes no verdicts and records nothing: package guard does that.
//
// Start with [Save], in save.go. A save goes through these states:
//
//	Begun → Writing ⇄ Flushed → Closed → (ended)
//
// When its timer runs out, a save in any of these states is ended or becomes Suspended. staging.go has the writes to
// the staging file, and queue.go the queue in which others wait to open the file.
package save

import (
	"time"

	"github.com/dshfs/dshfs/publish"
)

const (
	// LongestHold is how long a save may keep others waiting.
	LongestHold = time.Second
	// CloseGrace is how long a flushed save is given to end. The kernel sends RELEASE only after close has returned,
	// so the program's next request can arrive first.
	CloseGrace = 100 * time.Millisecond
)

// Kind is how a save changes a file.
type Kind uint8

const (
	// Replace truncates the file. The new content is staged.
	Replace Kind = iota
	// Rewrite truncates the file in place, because locks are held on its inode.
	Rewrite
	// Revise writes over the file's bytes from the start, as gofmt does: it writes first and truncates afterwards.
	// It is staged, on a copy of the file, if its result may be refused or merged.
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
	// Flushed saves have had a descriptor closed. More writes may come: `{ echo a; /bin/echo b; } > f` closes several.
	Flushed
	// Closed saves have no descriptor left, and are about to be committed.
	Closed
	// Suspended saves have been open for longer than LongestHold, but cannot be published in part. Others use the old
	// file again, and the writes are staged until the writer closes it.
	Suspended
)

// Save is one span of writes to one file by one writer. Its methods must not run concurrently.
type Save struct {
	Kind Kind

	state      State
	lastActive time.Time // of the latest write or flush
	wrote      bool
	// flushes counts the descriptors that have been closed so far.
	flushes int
	// writerKilled is set if the only close so far was that of a process being killed.
	writerKilled bool
	// writerGotError is set if the latest write or flush has returned an error.
	writerGotError bool

	// timer, if set, runs out after LongestHold.
	timer *time.Timer
	// holds is set if others must wait for the save.
	holds bool

	pending *publish.Pending // nil if the writes go in place
	staging
}

// New begins a save.
func New(kind Kind) *Save { return &Save{Kind: kind, lastActive: time.Now()} }

// State returns how far s has come.
func (s *Save) State() State { return s.state }

// Wrote reports whether anything has been written.
func (s *Save) Wrote() bool { return s.wrote }

// WriterGotError reports whether the writer has just been given an error.
func (s *Save) WriterGotError() bool { return s.writerGotError }

// Hold makes others wait for s from now on.
func (s *Save) Hold() { s.holds = true }

// Holds reports whether others must wait for s.
func (s *Save) Holds() bool { return s.holds }

// Timed reports whether s has a timer, and so cannot keep others waiting for long.
func (s *Save) Timed() bool { return s.timer != nil }

// StartTimer calls expire, on a goroutine of its own, when s has been open for LongestHold.
func (s *Save) StartTimer(expire func()) { s.timer = time.AfterFunc(LongestHold, expire) }

// ExtendTimer restarts the timer, to run out LongestHold after the latest write or flush. It returns false if that time
// has already passed.
func (s *Save) ExtendTimer() bool {
	left := LongestHold - time.Since(s.lastActive)
	if left > 0 {
		s.timer.Reset(left)
	}
	return left > 0
}

// enter notes activity, and moves s to state. A suspended save stays suspended.
func (s *Save) enter(state State) {
	if s.state != Suspended {
		s.state = state
	}
	s.lastActive = time.Now()
}

// Changing must be called before each change to the file's bytes.
func (s *Save) Changing() {
	s.enter(Writing)
	s.wrote = true
	s.writerKilled = false
	if s.Timed() && s.state != Suspended {
		s.holds = true
	}
}

// Flushing notes the close of a descriptor. result is what that close returns, and killed reports whether the closing
// process is being killed.
func (s *Save) Flushing(result error, killed func() bool) {
	s.enter(Flushed)
	s.flushes++
	// A program that is killed while it saves leaves half a file, which must not be published. But the output of a
	// killed `make > log` is wanted. There the shell has already closed a descriptor, so this is not the first flush.
	s.writerKilled = s.flushes == 1 && s.pending != nil && killed()
	s.writerGotError = result != nil
}

// WriterKilled reports whether the writer was killed before it closed the file, and nobody has written since.
func (s *Save) WriterKilled() bool { return s.writerKilled }

// Closing notes that the last descriptor is closed.
func (s *Save) Closing() { s.enter(Closed) }

// Suspend lets others use the file while s goes on.
func (s *Save) Suspend() {
	s.state = Suspended
	s.holds = false
}

// WaitTime returns how much longer somebody who needs the file should wait for s to end by itself. flushes says
// whether the kernel sends FLUSH for the writer's handle.
//
// The wait is very short if no FLUSH will announce the close. So it is if nothing has been written yet: a shell
// flushes before it writes, and that write may need a kernel lock that the waiting request holds.
func (s *Save) WaitTime(flushes bool) time.Duration {
	switch {
	case !s.wrote || !flushes:
		return CloseGrace/20 - time.Since(s.lastActive)
	case s.state == Writing:
		return 0 // it has not been flushed since its last write, so no close is on its way
	}
	return CloseGrace - time.Since(s.lastActive)
}

// End stops the timer, and removes the staged file unless that is to be kept for recovery.
func (s *Save) End(keep bool) {
	if s.timer != nil {
		s.timer.Stop()
	}
	switch {
	case s.pending == nil:
	case keep:
		s.pending.CloseAndKeep()
	default:
		s.pending.Discard()
	}
}
