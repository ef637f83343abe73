// Package policy decides whether a write may happen. It is told what each process reads and saves, and applies three
// rules:
//
//   - Version (version.go): a writer is refused if the file has changed since it read it.
//   - Unread (unread.go): an agent is refused if it would remove another's uncommitted work that it never read.
//   - Content (content.go): a save is refused if it takes back a change which its writer has not seen.
//
// Start at Step, which applies one Event to the State. Reads and saves update two kinds of knowledge. An observation
// (observation.go) is the copy of a file that a process last opened, and is all that the version rule needs. Evidence
// (evidence.go) is which changes a writer has really seen, since a program can open a file and never show it to anyone.
//
// For an Attempt to change a file, Step returns a Decision (attempt.go), which holds all that is known of the writer.
// Its Judge methods (judge.go) apply the exemptions and the rules to the File, and return a Verdict.
//
// To add a rule, write a method like versionRule, and call it from judgeWriter, or from judgeContent if it needs the
// new content. A new Reason also needs its wording in package guard. Test the rule with a row in one of the tables;
// world_test.go shows how.
//
// The package has no I/O, clock, lock or goroutine: events carry their time and process, and the caller supplies the
// file's past.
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

// Step applies an event to the state. For any event but an Attempt, it returns the zero Decision.
func Step(s *State, e Event) Decision {
	if attempt, ok := e.(Attempt); ok {
		return attempt.decide(s)
	}
	e.apply(s)
	return Decision{}
}

// Content identifies a file's bytes without holding them: two copies with the same pointer have the same bytes. The
// hash is filled in when somebody reads or writes the whole file anyway, so that opening a file costs no reading.
type Content struct{ hash atomic.Pointer[history.Hash] }

// NewContent returns content with this hash. Pass the zero Hash if it is not known yet.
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

// Copy is a file as somebody read or wrote it at the time At.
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

// SameBytes reports whether both copies are known to have the same content. It is false if that cannot be told.
func (c Copy) SameBytes(other Copy) bool {
	if !c.Exists() {
		return false
	}
	return c.Content == other.Content || c.sameVersion(other) || c.Content.Hash().Same(other.Content.Hash())
}
