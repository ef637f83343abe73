package history

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"math"
	"path"
	"slices"
)

// Conflict is refused content. It is stored apart from the segments, with the
// content that it was based on, so that no budget ever drops it.
type Conflict struct {
	// Change is the refusal. Its Conflict field is the id.
	Change
	Content []byte
	// Base is what the writer had seen; HasBase is false if that is not known.
	Base    []byte
	HasBase bool
}

// KeepConflict stores refused content under a new id, which it sets in refusal.
func (s *Store) KeepConflict(refusal *Change, content, base []byte, hasBase bool) error {
	var id [4]byte
	rand.Read(id[:])
	stored := *refusal
	stored.Conflict = hex.EncodeToString(id[:])
	data, err := encode(nil, stored)
	if err != nil {
		return err
	}
	baseSize := len(base)
	if !hasBase {
		baseSize = -1
	}
	data = encoder().EncodeAll(slices.Concat(fmt.Appendf(nil, "%d\n", baseSize), base, content), data)
	if err := s.writeFile("conflicts/"+stored.Conflict, data); err != nil {
		return fmt.Errorf("history: %w", err)
	}
	*refusal = stored
	return nil
}

// Conflict reads one conflict.
func (s *Store) Conflict(id string) (Conflict, error) {
	data, err := s.state.ReadFile("conflicts/"+path.Base(id), math.MaxInt64)
	if err != nil {
		return Conflict{}, err
	}
	end := bytes.IndexByte(data, '\n') + 1
	change, err := decode(data[:end])
	if err == nil {
		data, err = decoder().DecodeAll(data[end:], nil)
	}
	header, body, _ := bytes.Cut(data, []byte("\n"))
	var baseSize int
	if _, scanErr := fmt.Sscan(string(header), &baseSize); err != nil || scanErr != nil || baseSize > len(body) {
		return Conflict{}, fmt.Errorf("conflict %s: %w", id, errDamaged)
	}
	return Conflict{Change: change, Base: body[:max(baseSize, 0)], HasBase: baseSize >= 0, Content: body[max(baseSize, 0):]}, nil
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

// DropConflict marks a conflict resolved. Its content moves into the budget.
func (s *Store) DropConflict(id string) error {
	if conflict, err := s.Conflict(id); err == nil {
		if err := s.Put(Sum(conflict.Content), conflict.Content); err != nil {
			return err
		}
	}
	return s.state.Remove("conflicts/" + path.Base(id))
}
