// Package policy decides whether a write may happen. It is told what each
// process reads and saves, and applies three rules:
//
//   - Version: a writer that opened other bytes than the file has is refused.
//   - Unread: so is an agent that would remove another's uncommitted work that it never read.
//   - Content: so is a save that takes back a change which its writer has not seen.
//
// Step applies one Event to the State. For an Attempt it returns a Decision,
// which holds all that is known of the writer, and judges the file and the new
// content by that. The package has no I/O, clock, lock or goroutine: events carry
// their time and process, and the caller supplies the file's past.
package policy

import (
	"sync/atomic"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Time is in Unix nanoseconds.
type Time = int64

// Event is something that a process has done.
type Event interface{ apply(*State) }

// Step applies an event. The Decision is of use only for an Attempt.
func Step(s *State, e Event) Decision {
	if attempt, ok := e.(Attempt); ok {
		return attempt.decide(s)
	}
	e.apply(s)
	return Decision{}
}

// Content stands for one run of identical bytes. Its hash is learned when the
// bytes pass by anyway, so that opening a file costs no reading.
type Content struct{ hash atomic.Pointer[history.Hash] }

// NewContent returns content with this hash, which may not be known.
func NewContent(hash history.Hash) *Content {
	c := &Content{}
	c.Learn(hash)
	return c
}

// Learn gives c its hash.
func (c *Content) Learn(hash history.Hash) {
	if hash.Known() {
		c.hash.Store(&hash)
	}
}

// Hash returns the zero Hash until it is learned.
func (c *Content) Hash() history.Hash {
	if c != nil {
		if hash := c.hash.Load(); hash != nil {
			return *hash
		}
	}
	return history.Hash{}
}

// Copy is a file as it was at one time.
type Copy struct {
	// Content is nil if there was no file.
	Content *Content
	// Version is zero for bytes that were never published, such as half of a save.
	Version identity.Version
	At      Time
}

// CopyOf returns the copy that a reader of this state holds.
func CopyOf(state history.State, at Time) Copy {
	if !state.Exists() {
		return Copy{At: at}
	}
	return Copy{NewContent(state.Hash), state.Version, at}
}

// Exists reports whether there was a file.
func (c Copy) Exists() bool { return c.Content != nil }

// State returns c as history names it.
func (c Copy) State() history.State { return history.State{Version: c.Version, Hash: c.Content.Hash()} }

func (c Copy) sameVersion(other Copy) bool { return c.Version.Exists() && c.Version == other.Version }

// SameBytes reports whether both are known to be of one content.
func (c Copy) SameBytes(other Copy) bool {
	return c.Exists() && (c.Content == other.Content || c.sameVersion(other) || c.Content.Hash().Same(other.Content.Hash()))
}
