package history

import (
	"encoding/json"
	"slices"
	"time"
)

const (
	notesFile = "history/budget"
	// The drops of the last droppedLife are reported, and no more than maxDropped by name.
	droppedLife, maxDropped = 7 * 24 * time.Hour, 100
)

// Usage describes a store.
type Usage struct {
	// Bytes is all of the state folder.
	Bytes            int64
	Changes, Damaged int
	Notes
	// Unpacked counts the moved files that are not encrypted yet.
	Unpacked int
	// Locked is set if some content needs another user key, and Exposed if the workspace's key is not encrypted.
	Locked, Exposed bool
}

// Notes is what the budget has cost, for people to be told.
type Notes struct {
	// Dropped is the latest of the last copies that have gone for want of room, and DroppedCount counts them all.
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

// Excess is what one command has destroyed, if that is kept on top of the budget.
type Excess struct {
	// Path is that of the largest file.
	Path  []byte    `json:"path"`
	Files int       `json:"files"`
	Bytes int64     `json:"bytes"`
	Until time.Time `json:"until"`
}

// Usage reads the whole journal if it has not been read yet.
func (s *Store) Usage() (usage Usage, err error) {
	err = s.reading("", func(index *index) { usage.Changes, usage.Damaged = len(index.all), index.damaged })
	usage.Bytes, usage.Notes, usage.Unpacked = s.bytesIn("."), s.notes(), len(s.movedFiles())
	usage.Locked, usage.Exposed = s.IsLocked(), s.keys.Load().exposed
	if usage.Excess != nil && time.Now().After(usage.Excess.Until) {
		usage.Excess = nil
	}
	return usage, err
}

func (s *Store) notes() (notes Notes) {
	data, _ := s.state.ReadFile(notesFile, 1<<20)
	_ = json.Unmarshal(data, &notes) // there are none yet
	notes.Dropped = slices.DeleteFunc(notes.Dropped, func(d Dropped) bool { return time.Since(d.Time) > droppedLife })
	if len(notes.Dropped) == 0 {
		notes.DroppedCount = 0
	}
	return notes
}

func (n *Notes) add(dropped ...Dropped) {
	n.Dropped, n.DroppedCount = append(n.Dropped, dropped...), n.DroppedCount+len(dropped)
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

// NoteDropped notes that a file had to go without being kept.
func (s *Store) NoteDropped(path string, state State) error {
	return s.editNotes(func(n *Notes) { n.add(Dropped{[]byte(path), state.Version.Size, time.Now()}) })
}
