package history

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Forgotten describes what Forget has erased, or would erase.
type Forgotten struct {
	// Paths are the files that had the content: those that were asked for, their earlier names, and copies such as
	// an editor's backup.
	Paths               []string
	Versions, Conflicts int
}

// erasure is the plan for forgetting a path.
type erasure struct {
	Forgotten
	records   map[ID]bool   // those that quote the content or refer to it
	keys      map[Hash]bool // those under which it is stored
	conflicts []Change
}

func isWithin(dir, path string) bool { return dir == "." || strings.HasPrefix(path+"/", dir+"/") }

// planErasure collects the keys of all that path has ever contained, and then every record and conflict that refers
// to one of them.
func (s *Store) planErasure(path string) (*erasure, error) {
	e := &erasure{records: map[ID]bool{}, keys: map[Hash]bool{}}
	names := map[string]bool{}
	add := func(c Change) {
		e.records[c.ID] = true
		for _, key := range keysOf(c) {
			e.keys[key] = true
		}
	}
	err := s.eachRecord(func(_ *journal, c Change) {
		if isWithin(path, c.Path) {
			names[c.Path] = true
			add(c)
		}
	})
	for name := range names {
		for c := range s.Records(name) {
			add(c) // under its earlier names
		}
	}
	delete(e.keys, Sum(nil)) // or every file that was once empty would count as a copy
	err = errors.Join(err, s.eachRecord(func(_ *journal, c Change) {
		if e.records[c.ID] || slices.ContainsFunc(keysOf(c), func(key Hash) bool { return e.keys[key] }) {
			e.records[c.ID] = true
			names[c.Path] = true
		}
	}))
	err = errors.Join(err, s.locked(func() error {
		for name, refusals := range s.listWaiting() {
			for _, refusal := range refusals {
				if isWithin(path, name) || e.keys[resolvedKey(refusal.Conflict)] {
					e.conflicts = append(e.conflicts, refusal)
					names[name] = true
				}
			}
		}
		return nil
	}))
	for key := range e.keys {
		if _, kept := s.part(key, 0); kept {
			e.Versions++
		}
	}
	e.Paths = slices.Sorted(maps.Keys(names))
	e.Conflicts = len(e.conflicts)
	return e, err
}

// WouldForget returns what Forget would erase.
func (s *Store) WouldForget(path string) (Forgotten, error) {
	e, err := s.planErasure(path)
	return e.Forgotten, err
}

// Forget erases every content of a file, or of the files in a folder. Their records stay, without hashes or quoted
// lines. Content that no record names goes too, since it might be that file's, unless its hash is in inUse.
//
// If there is a daemon, only it may call Forget, because the spool must be emptied. The records are edited last, so
// that a Forget that was cut short can be repeated.
func (s *Store) Forget(path string, inUse []Hash) (Forgotten, error) {
	s.maintenance.running.Lock()
	defer s.maintenance.running.Unlock()
	s.maintenance.packing.Lock()
	defer s.maintenance.packing.Unlock()
	e, err := s.planErasure(path)
	if err != nil {
		return Forgotten{}, err
	}
	if err := s.drainSpool(); err != nil {
		return Forgotten{}, err
	}
	for _, refusal := range e.conflicts {
		if err := s.removeConflict(refusal.Conflict, refusal.Path); err != nil {
			return Forgotten{}, err
		}
	}
	if err := s.erase(e.keys, inUse); err != nil {
		return Forgotten{}, err
	}
	if excess := s.notes().Excess; excess != nil && slices.Contains(e.Paths, string(excess.Path)) {
		defer s.noteGrowth(0) // the next trim works out what is left of it
		if err := s.editNotes(func(n *Notes) { n.Excess = nil }); err != nil {
			return Forgotten{}, err
		}
	}
	return e.Forgotten, s.editRecords(func(c *Change) bool {
		if !e.records[c.ID] {
			return false
		}
		for _, state := range []*State{&c.Before, &c.After} {
			if e.keys[state.Hash] {
				state.Hash = Hash{} // a short secret can be guessed from its hash
			}
		}
		for i := range c.Losses {
			c.Losses[i].Lines, c.Losses[i].Encrypted = nil, nil
		}
		return true
	})
}

// erase drops the content under the keys, and whatever neither a record nor inUse refers to.
func (s *Store) erase(keys map[Hash]bool, inUse []Hash) error {
	v, err := s.takeInventory()
	if err != nil {
		return err
	}
	for _, key := range inUse {
		v.find(key)
	}
	err = s.eachRecord(func(_ *journal, c Change) {
		for _, key := range keysOf(c) {
			v.find(key)
		}
	})
	if err != nil {
		return err
	}
	going := v.unreferenced()
	for key := range keys {
		if it := v.find(key); it != nil {
			going = append(going, it)
		}
	}
	return s.drop(v, going)
}
