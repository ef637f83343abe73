package history

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"time"

	"github.com/dshfs/dshfs/identity"
)

// Hash identifies content. The zero Hash means that it is not known.
type Hash [sha256.Size]byte

// Sum hashes content.
func Sum(content []byte) Hash { return sha256.Sum256(content) }

// Known reports whether h is not the zero Hash.
func (h Hash) Known() bool { return h != Hash{} }

// Same reports whether both hashes are known and equal.
func (h Hash) Same(other Hash) bool { return h.Known() && h == other }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return fmt.Errorf("malformed hash %q", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// State is a file at one moment. The zero State is a missing file.
type State struct {
	Version identity.Version `json:"version,omitzero"`
	Hash    Hash             `json:"hash,omitzero"`
	Mode    fs.FileMode      `json:"mode,omitzero"`
}

// Exists reports whether there was a file.
func (s State) Exists() bool { return s.Version.Exists() }

// SameBytes reports whether both states are known to have the same content.
func (s State) SameBytes(other State) bool {
	return s.Version == other.Version || s.Hash.Same(other.Hash)
}

// Op is the kind of a change.
type Op string

// The kinds of change.
const (
	Create Op = "create"
	Write  Op = "write"
	// Append left the earlier bytes in place, so they were not stored.
	Append Op = "append"
	Delete Op = "delete"
	// MoveIn and MoveOut are the two ends of a rename.
	MoveIn  Op = "move-in"
	MoveOut Op = "move-out"
	// Rmdir removed an empty folder.
	Rmdir Op = "rmdir"
	// Chmod made a file executable, or not. Records leaves it out, and ModeChanges returns it.
	Chmod Op = "chmod"
	// Refuse is a change that did not happen: Before is what the writer had
	// seen, and After is what was there.
	Refuse Op = "refuse"
)

// Author is who made a change.
type Author struct {
	Actor   identity.Actor `json:"-"`
	Program string         `json:"program,omitzero"`
	PID     int            `json:"pid,omitzero"`
	// Command is shared by the changes of one typed command.
	Command string `json:"command,omitzero"`
}

// String formats a for people: "A (vim)".
func (a Author) String() string {
	if a.Program == "" || a.Program == string(a.Actor) {
		return string(a.Actor)
	}
	return fmt.Sprintf("%s (%s)", a.Actor, a.Program)
}

// Change is one record of the journal.
type Change struct {
	ID   ID     `json:"-"`
	Op   Op     `json:"-"`
	Path string `json:"-"`
	// Other is the other end of a rename.
	Other string    `json:"-"`
	Time  time.Time `json:"time"`
	Author
	Before State `json:"before,omitzero"`
	After  State `json:"after,omitzero"`
	// Restores is set if the program brings back old content, as git does.
	Restores bool `json:"restores,omitzero"`
	// Undoes is the actor whose uncommitted changes this one takes back.
	Undoes identity.Actor `json:"undoes,omitzero"`
	// Operation is the id of the remedy that made the change.
	Operation string `json:"operation,omitzero"`
	// Reverts is the id of the remedy that the change takes back.
	Reverts string `json:"reverts,omitzero"`
	// SetsAside is set if git has taken uncommitted work out of the file, which it may bring back later.
	SetsAside bool `json:"setsAside,omitzero"`
	// BringsPast is set if a MoveIn continues the history of the moved file, although the new name has earlier
	// records. Otherwise it continues those.
	BringsPast bool `json:"bringsPast,omitzero"`
	// Rejoins is set if this creation and the removal before it are one save, as in `mv f f.bak; cp new f`.
	Rejoins bool `json:"rejoins,omitzero"`
	// Ignored is set if git ignores the file.
	Ignored bool `json:"ignored,omitzero"`
	// Formats is set if the program is a formatter.
	Formats bool `json:"formats,omitzero"`
	// Presumed is set if the actor is a guess. Without a mount, a change that is found after an agent's command is
	// recorded as that agent's, although another may have made it.
	Presumed bool `json:"presumed,omitzero"`
	// Tools names the tools that made this content without reading the file: the writer, and those that ran it.
	Tools []string `json:"tools,omitzero"`
	// Losses is the uncommitted work of others that the change removed.
	Losses []Loss `json:"losses,omitzero"`

	// The remaining fields describe a refusal.
	Code     string  `json:"code,omitzero"`
	Reason   string  `json:"reason,omitzero"`
	Against  Parties `json:"against,omitzero"`
	Conflict string  `json:"conflict,omitzero"`
	// Files are those that a refusal of git is about.
	Files []string `json:"files,omitzero"`
	// Since is the time of the earliest change that the writer had not seen, in Unix nanoseconds.
	Since int64 `json:"since,omitzero"`
}

// Loss is what one actor has lost to a change.
type Loss struct {
	Actor identity.Actor `json:"actor"`
	// Count is the number of lines.
	Count int `json:"count"`
	// Lines has the first of them, marked as in a diff: "-" if it was removed, "+" if it was put back.
	Lines []string `json:"lines,omitzero"`
	// Encrypted is Lines as the journal has them. It is never set in a change that the store returns.
	Encrypted []byte `json:"encrypted,omitzero"`
}

// Losers names those who have lost work to c.
func (c Change) Losers() (losers Parties) {
	for _, loss := range c.Losses {
		losers = append(losers, Party{Actor: loss.Actor})
	}
	return losers
}

// ID locates a change. The high 32 bits are its journal's number, and the low 32 its offset there, so later changes
// have greater ids.
type ID uint64

func (id ID) journal() uint32 { return uint32(id >> 32) }
func (id ID) offset() int64   { return int64(uint32(id)) }
