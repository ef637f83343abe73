package history

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
)

// Conflict is refused content. While it waits to be resolved, it has a file of its own, which also holds the content
// that it was based on. So no trim can drop it.
type Conflict struct {
	// Change is the refusal. Its Conflict field is the id.
	Change
	Content []byte
	// Base is what the writer had seen; HasBase is false if that is not known.
	Base    []byte
	HasBase bool
}

func conflictFile(id string) string { return "conflicts/" + path.Base(id) }

// Once a conflict has ended, it is stored like any other content, under one of these two keys. landedKey is for one
// whose writer has retried and succeeded, which has a lower priority.
func resolvedKey(id string) Hash { return Sum([]byte("resolved " + id)) }
func landedKey(id string) Hash   { return Sum([]byte("landed " + id)) }

// marshal returns the refusal's journal line, and a body with the base's length, the base and the refused content.
func (c Conflict) marshal() (line, body []byte, err error) {
	baseSize := len(c.Base)
	if !c.HasBase {
		baseSize = -1
	}
	line, err = encode(nil, c.Change)
	return line, slices.Concat(fmt.Appendf(nil, "%d\n", baseSize), c.Base, c.Content), err
}

func unmarshalConflict(line, body []byte) (Conflict, error) {
	change, err := decode(line)
	header, body, _ := bytes.Cut(body, []byte("\n"))
	var baseSize int
	_, scanErr := fmt.Sscan(string(header), &baseSize)
	if err != nil || scanErr != nil || baseSize > len(body) {
		return Conflict{}, errDamaged
	}
	baseEnd := max(baseSize, 0)
	return Conflict{Change: change, Base: body[:baseEnd], HasBase: baseSize >= 0, Content: body[baseEnd:]}, nil
}

func cutLine(data []byte) (line, rest []byte) {
	end := bytes.IndexByte(data, '\n') + 1
	return data[:end], data[end:]
}

// KeepConflict stores refused content under a new id, which it sets in refusal.
func (s *Store) KeepConflict(refusal *Change, content, base []byte, hasBase bool) error {
	var id [4]byte
	rand.Read(id[:])
	c := Conflict{*refusal, content, base, hasBase}
	c.Conflict = hex.EncodeToString(id[:])
	err := s.writeConflict(c, false)
	if err == nil {
		*refusal = c.Change
	}
	return err
}

func (s *Store) writeConflict(c Conflict, durable bool) error {
	line, body, err := c.marshal()
	if err != nil {
		return err
	}
	key, err := s.encryptionKey()
	if err != nil {
		return err
	}
	data := key.Seal(line, nil, encoder().EncodeAll(body, nil), nil)
	defer s.noteGrowth(len(data))
	return s.locked(func() error {
		if err := s.announceConflict(); err != nil {
			return err
		}
		if err := s.replaceFile(conflictFile(c.Conflict), data, durable); err != nil {
			return fmt.Errorf("history: %w", err)
		}
		if s.waiting != nil {
			s.unlist(c.Change)
			s.waiting[c.Path] = append(s.waiting[c.Path], c.Change)
		}
		return nil
	})
}

// announceConflict has other processes list the conflicts again. The daemon need not, because while it runs they ask
// it instead.
func (s *Store) announceConflict() error {
	if s.lease > 0 {
		return nil
	}
	return s.bumpGeneration()
}

// unlist removes a conflict from s.waiting. It needs the lock.
func (s *Store) unlist(refusal Change) {
	left := slices.DeleteFunc(s.waiting[refusal.Path], func(c Change) bool { return c.Conflict == refusal.Conflict })
	if len(left) == 0 {
		delete(s.waiting, refusal.Path)
	} else {
		s.waiting[refusal.Path] = left
	}
}

// Conflict reads a conflict that is waiting.
func (s *Store) Conflict(id string) (Conflict, error) {
	c, _, err := s.readConflict(id)
	return c, err
}

// readConflict also reports whether the file is unencrypted, as in format 1.
func (s *Store) readConflict(id string) (c Conflict, plain bool, err error) {
	data, err := s.state.ReadFile(conflictFile(id), math.MaxInt64)
	if err != nil {
		return c, false, err
	}
	s.tryRefresh() // another process may have made the key for it
	line, stored := cutLine(data)
	frame, encrypted := s.decrypt(stored, nil)
	if !encrypted {
		frame = stored
	}
	body, err := decoder().DecodeAll(frame, nil)
	if err == nil {
		c, err = unmarshalConflict(line, body)
	}
	if err != nil {
		return Conflict{}, false, fmt.Errorf("conflict %s: %w", id, errDamaged)
	}
	return c, !encrypted, nil
}

// FindConflict is Conflict, but also finds one that has been resolved or discarded.
func (s *Store) FindConflict(id string) (Conflict, error) {
	c, err := s.Conflict(id)
	if !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	for _, key := range []Hash{resolvedKey(id), landedKey(id)} {
		if data, ok := s.part(key, 0); ok {
			return unmarshalConflict(cutLine(data))
		}
	}
	return c, err
}

// ConflictIDs lists the unresolved conflicts.
func (s *Store) ConflictIDs() ([]string, error) {
	entries, err := s.state.ReadDir("conflicts")
	var ids []string
	for _, entry := range entries {
		if path.Ext(entry.Name()) == "" {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Waiting returns the refusals of one path whose conflicts are unresolved. It is cheap enough to ask at every save.
func (s *Store) Waiting(path string) (refusals []Change) {
	_ = s.locked(func() error { // on failure none is returned, so they go on waiting
		if s.waiting == nil {
			s.waiting = s.listWaiting()
		}
		refusals = slices.Clone(s.waiting[path])
		return nil
	})
	return refusals
}

func (s *Store) listWaiting() map[string][]Change {
	waiting := map[string][]Change{}
	ids, _ := s.ConflictIDs()
	for _, id := range ids {
		file, err := s.state.Open(conflictFile(id), os.O_RDONLY, 0)
		if err != nil {
			continue
		}
		if refusal, err := readRecord(file, 0); err == nil {
			refusal.Conflict = id
			waiting[refusal.Path] = append(waiting[refusal.Path], refusal)
		}
		file.Close()
	}
	return waiting
}

// DropConflict marks a conflict resolved. Its content is then subject to the budget, and FindConflict finds it.
func (s *Store) DropConflict(id string) error { return s.endConflict(id, resolvedKey(id)) }

// SupersedeConflict is DropConflict for one whose writer has saved the file after all.
func (s *Store) SupersedeConflict(id string) error { return s.endConflict(id, landedKey(id)) }

// endConflict stores a conflict under key, and removes its file. It accepts one that has ended already, because the
// write that resolves a conflict can count as its retry, and so end it first.
func (s *Store) endConflict(id string, key Hash) error {
	c, err := s.FindConflict(id)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		if err := s.archiveConflict(c, key); err != nil {
			return err
		}
	}
	return s.removeConflict(id, c.Path)
}

func (s *Store) removeConflict(id, path string) error {
	return s.locked(func() error {
		if err := errors.Join(s.announceConflict(), ignoreMissing(s.state.Remove(conflictFile(id)))); err != nil {
			return err
		}
		s.unlist(Change{Path: path, Conflict: id})
		return nil
	})
}

// archiveConflict stores a conflict as ordinary content.
func (s *Store) archiveConflict(c Conflict, key Hash) error {
	line, body, err := c.marshal()
	if err != nil {
		return err
	}
	return s.Put(key, append(line, body...))
}

// ReopenConflict makes a conflict that has ended wait again.
func (s *Store) ReopenConflict(id string) error {
	c, err := s.FindConflict(id)
	if err != nil {
		return fmt.Errorf("conflict %s: %w", id, ErrNotKept)
	}
	return s.writeConflict(c, false)
}
