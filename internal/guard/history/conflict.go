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

// Conflict is refused content. While it waits it is stored apart, with the
// content that it was based on, so that no budget ever drops it.
type Conflict struct {
	// Change is the refusal. Its Conflict field is the id.
	Change
	Content []byte
	// Base is what the writer had seen; HasBase is false if that is not known.
	Base    []byte
	HasBase bool
}

func conflictFile(id string) string { return "conflicts/" + path.Base(id) }

// A conflict that waits no more is content like any other. It is worth less if its writer's retry has landed.
func resolvedKey(id string) Hash { return Sum([]byte("resolved " + id)) }
func landedKey(id string) Hash   { return Sum([]byte("landed " + id)) }

// marshal returns the refusal's line, and the contents.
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
	if _, scanErr := fmt.Sscan(string(header), &baseSize); err != nil || scanErr != nil || baseSize > len(body) {
		return Conflict{}, errDamaged
	}
	return Conflict{Change: change, Base: body[:max(baseSize, 0)], HasBase: baseSize >= 0, Content: body[max(baseSize, 0):]}, nil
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
	key, err := s.encrypter()
	if err != nil {
		return err
	}
	data := key.Seal(line, nil, encoder().EncodeAll(body, nil), nil)
	defer s.grew(len(data))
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

// announceConflict has other processes list the conflicts again. While there is a daemon, they ask it.
func (s *Store) announceConflict() error {
	if s.lease > 0 {
		return nil
	}
	return s.announce()
}

func (s *Store) unlist(refusal Change) {
	left := slices.DeleteFunc(s.waiting[refusal.Path], func(c Change) bool { return c.Conflict == refusal.Conflict })
	if len(left) == 0 {
		delete(s.waiting, refusal.Path)
	} else {
		s.waiting[refusal.Path] = left
	}
}

// Conflict reads one that is waiting.
func (s *Store) Conflict(id string) (Conflict, error) {
	c, _, err := s.readConflict(id)
	return c, err
}

// readConflict also reports whether the file is as format 1 had it.
func (s *Store) readConflict(id string) (c Conflict, plain bool, err error) {
	data, err := s.state.ReadFile(conflictFile(id), math.MaxInt64)
	if err != nil {
		return c, false, err
	}
	_ = s.locked(func() error { return nil }) // another process may have made its key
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

// Refused is Conflict, but also finds one that has been resolved or discarded.
func (s *Store) Refused(id string) (Conflict, error) {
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
	_ = s.locked(func() error { // they are then left waiting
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

// DropConflict marks a conflict resolved. Its content moves into the budget, where Refused finds it.
func (s *Store) DropConflict(id string) error { return s.endConflict(id, resolvedKey(id)) }

// SupersedeConflict is DropConflict for one whose writer has saved the file after all.
func (s *Store) SupersedeConflict(id string) error { return s.endConflict(id, landedKey(id)) }

// endConflict also takes one that has ended already: the write that resolves a conflict counts as its retry.
func (s *Store) endConflict(id string, key Hash) error {
	c, err := s.Refused(id)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		if err := s.retire(c, key); err != nil {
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

func (s *Store) retire(c Conflict, key Hash) error {
	line, body, err := c.marshal()
	if err != nil {
		return err
	}
	return s.Put(key, append(line, body...))
}

// ReopenConflict takes DropConflict back.
func (s *Store) ReopenConflict(id string) error {
	c, err := s.Refused(id)
	if err != nil {
		return fmt.Errorf("conflict %s: %w", id, ErrNotKept)
	}
	return s.writeConflict(c, false)
}
