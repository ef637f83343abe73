package history

import (
	"encoding/json"
	"slices"
	"time"
)

const (
	notesFile = "history/budget"
	// droppedLife is how long a dropped last copy is reported.
	droppedLife = 7 * 24 * time.Hour
	// maxDropped is how many of them are reported by name.
	maxDropped = 100
)

// Usage describes a store.
type Usage struct {
	// Bytes is the size of the whole state folder.
	Bytes int64
	// Changes counts the records, and Damaged the lines that could not be read.
	Changes, Damaged int
	Notes
	// Unpacked counts the moved files that are not encrypted yet.
	Unpacked int
	// Locked is set if some content needs another user key, and Exposed if the workspace's key is not encrypted.
	Locked, Exposed bool
}

// Notes is what `dshfs status` tells people about the budget: what was dropped, and what is kept over it.
type Notes struct {
	// Dropped lists the last copies that were most recently dropped to make room. DroppedCount also counts those
	// that no longer fit in the list.
	Dropped      []Dropped `json:"dropped,omitzero"`
	DroppedCount int       `json:"droppedCount,omitzero"`
	Excess       *Excess   `json:"excess,omitzero"`
}

// Dropped is uncommitted work that was deleted or overwritten, and cannot be brought back any more.
type Dropped struct {
	Path  []byte    `json:"path"`
	Bytes int64     `json:"bytes"`
	Time  time.Time `json:"time"`
}

// Excess describes the content that one command has destroyed, if that is kept on top of the budget.
type Excess struct {
	// Path is that of the largest file.
	Path  []byte    `json:"path"`
	Files int       `json:"files"`
	Bytes int64     `json:"bytes"`
	Until time.Time `json:"until"`
}

// Usage describes the store. It reads the whole journal if that has not been read yet.
func (s *Store) Usage() (usage Usage, err error) {
	err = s.withIndex("", func(index *index) { usage.Changes, usage.Damaged = len(index.all), index.damaged })
	usage.Bytes = s.bytesIn(".")
	usage.Notes = s.notes()
	usage.Unpacked = len(s.movedFiles())
	usage.Locked = s.IsLocked()
	usage.Exposed = s.keys.Load().exposed
	if usage.Excess != nil && time.Now().After(usage.Excess.Until) {
		usage.Excess = nil
	}
	return usage, err
}

func (s *Store) notes() (notes Notes) {
	data, _ := s.state.ReadFile(notesFile, 1<<20)
	_ = json.Unmarshal(data, &notes) // a missing or damaged file means no notes
	notes.Dropped = slices.DeleteFunc(notes.Dropped, func(d Dropped) bool { return time.Since(d.Time) > droppedLife })
	if len(notes.Dropped) == 0 {
		notes.DroppedCount = 0
	}
	return notes
}

func (n *Notes) add(dropped ...Dropped) {
	n.DroppedCount += len(dropped)
	n.Dropped = append(n.Dropped, dropped...)
	n.Dropped = n.Dropped[max(0, len(n.Dropped)-maxDropped):]
}

func (s *Store) editNotes(edit func(*Notes)) error {
	return s.locked(func() error {
		notes := s.notes()
		edit(&notes)
		data, err := json.Marshal(notes)
		if err != nil {
			return err
		}
		return s.writeFile(notesFile, data)
	})
}

// NoteDropped records that a file was removed or replaced, and its content could not be kept.
func (s *Store) NoteDropped(path string, state State) error {
	return s.editNotes(func(n *Notes) { n.add(Dropped{[]byte(path), state.Version.Size, time.Now()}) })
}
