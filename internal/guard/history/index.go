package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/dshfs/dshfs/identity"
)

const maxDecoded = 4096

// These cannot be in a path or a JSON string, where their quotes would be escaped.
var lossesKey, bringsPastKey = []byte(`,"losses":[{"`), []byte(`,"bringsPast":true`)

// index finds changes by path. It is rebuilt from the journal, never stored.
type index struct {
	// only, if set, is the one path that is indexed: a command that asks about
	// one file need not parse the others' lines.
	only string
	// incomplete is set if that path came from another.
	incomplete bool

	all     []*entry
	refused []*entry
	lossy   []*entry
	paths   map[string]*chains
	actors  map[string]*identity.Actor
	damaged int
}

// chains holds the newest change, refusal and chmod of one path.
type chains struct{ change, refusal, chmod *entry }

// entry is immutable, so a chain can be walked without the lock.
type entry struct {
	id       ID
	journal  *journal
	actor    *identity.Actor
	previous *entry
}

// add indexes whole lines that continue a journal.
func (x *index) add(j *journal, lines []byte) {
	needle := fmt.Appendf(nil, "%q", x.only)
	for line := range bytes.Lines(lines) {
		id := ID(j.number)<<32 | ID(j.indexed)
		j.indexed += int64(len(line))
		if x.only != "" && !hasPath(line, needle) {
			continue
		}
		h, err := split(line)
		if err != nil {
			x.damaged++
			continue
		}
		e := &entry{id: id, journal: j, actor: x.actors[string(h.actor)]}
		if e.actor == nil {
			e.actor = new(identity.Actor(h.actor))
			x.actors[string(h.actor)] = e.actor
		}
		if Op(h.op) != Chmod {
			x.all = append(x.all, e)
		}
		if bytes.Contains(line, lossesKey) {
			x.lossy = append(x.lossy, e)
		}
		at := x.paths[string(h.path)]
		if at == nil {
			at = &chains{}
			x.paths[string(h.path)] = at
		}
		bringsPast := Op(h.op) == MoveIn && (at.change == nil || bytes.Contains(line, bringsPastKey))
		x.incomplete = x.incomplete || x.only != "" && bringsPast
		switch source := x.paths[string(h.other)]; {
		case Op(h.op) == Refuse:
			e.previous, at.refusal = at.refusal, e
			x.refused = append(x.refused, e)
		case Op(h.op) == Chmod:
			e.previous, at.chmod = at.chmod, e
		case bringsPast && source != nil:
			// A file that moves to a new name takes its past along.
			e.previous, at.change = source.change, e
		default:
			e.previous, at.change = at.change, e
		}
	}
}

// reading runs do on an index that has every change recorded so far: of path, or of all if it is empty.
func (s *Store) reading(path string, do func(*index)) error {
	return s.locked(func() error {
		if s.index == nil && s.lease == 0 {
			s.resetIndex(path)
		}
		for {
			if x := s.index; x == nil || x.only != "" && (x.only != path || x.incomplete) {
				s.resetIndex("")
			}
			for _, j := range s.journals {
				if err := s.index.load(j); err != nil {
					return err
				}
			}
			if !s.index.incomplete {
				do(s.index)
				return nil
			}
		}
	})
}

func (s *Store) resetIndex(only string) {
	clear(s.decoded)
	s.index = &index{only: only, paths: map[string]*chains{}, actors: map[string]*identity.Actor{}}
	for _, j := range s.journals {
		j.indexed = 0
	}
}

func (x *index) load(j *journal) error {
	var buffer []byte
	for size := int64(256 << 10); j.indexed < j.size; {
		rest := j.size - j.indexed
		buffer = slices.Grow(buffer[:0], int(min(size, rest)))[:min(size, rest)]
		if _, err := j.file.ReadAt(buffer, j.indexed); err != nil {
			return err
		}
		switch end := bytes.LastIndexByte(buffer, '\n'); {
		case end >= 0:
			x.add(j, buffer[:end+1])
		case size >= rest:
			return nil // a torn last line, which the next append will end
		default:
			size *= 2
		}
	}
	return nil
}

func readRecord(file *os.File, offset int64) (Change, error) {
	for size := 1024; ; size *= 8 {
		buffer := make([]byte, size)
		n, err := file.ReadAt(buffer, offset)
		if end := bytes.IndexByte(buffer[:n], '\n'); end >= 0 {
			return decode(buffer[:end+1])
		}
		if errors.Is(err, io.EOF) {
			return Change{}, errDamaged
		} else if err != nil {
			return Change{}, err
		}
	}
}

// change returns false if the change cannot be read.
func (s *Store) change(e *entry) (Change, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c, ok := s.decoded[e]; ok {
		return c, true
	}
	c, err := readRecord(e.journal.file, e.id.offset())
	if err != nil {
		return Change{}, false
	}
	if len(s.decoded) == maxDecoded {
		clear(s.decoded)
	}
	c.ID = e.id
	s.revealLines(&c)
	s.decoded[e] = c
	return c, true
}

func (s *Store) chain(path string, pick func(*chains) *entry) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var e *entry
		_ = s.reading(path, func(x *index) { // an unreadable history is an empty one; Usage reports it
			if at := x.paths[path]; at != nil {
				e = pick(at)
			}
		})
		for ; e != nil; e = e.previous {
			if c, ok := s.change(e); ok && !yield(c) {
				return
			}
		}
	}
}

// Records returns the changes of one file as recorded, newest first, across renames.
func (s *Store) Records(path string) iter.Seq[Change] {
	return s.chain(path, func(at *chains) *entry { return at.change })
}

// Refusals returns the refusals of one path, newest first.
func (s *Store) Refusals(path string) iter.Seq[Change] {
	return s.chain(path, func(at *chains) *entry { return at.refusal })
}

// ModeChanges returns the chmods of one path, newest first.
func (s *Store) ModeChanges(path string) iter.Seq[Change] {
	return s.chain(path, func(at *chains) *entry { return at.chmod })
}

// All returns every record by actor (by anyone, if it is empty), newest first.
func (s *Store) All(actor identity.Actor) iter.Seq[Change] {
	return s.list(actor, func(x *index) []*entry { return x.all })
}

// AllRefusals is All for refusals alone.
func (s *Store) AllRefusals(actor identity.Actor) iter.Seq[Change] {
	return s.list(actor, func(x *index) []*entry { return x.refused })
}

// AllLosses is All for the changes that removed others' work.
func (s *Store) AllLosses() iter.Seq[Change] {
	return s.list("", func(x *index) []*entry { return x.lossy })
}

func (s *Store) list(actor identity.Actor, pick func(*index) []*entry) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var all []*entry
		_ = s.reading("", func(x *index) { all = pick(x) })
		for _, e := range slices.Backward(all) {
			if actor != "" && !actor.Includes(*e.actor) {
				continue
			}
			if c, ok := s.change(e); ok && !yield(c) {
				return
			}
		}
	}
}

// Paths returns, sorted, the paths that actor has changed (that anyone has, if it is empty).
func (s *Store) Paths(actor identity.Actor) (paths []string, err error) {
	err = s.reading("", func(x *index) {
		for path, at := range x.paths {
			e := at.change
			for e != nil && actor != "" && !actor.Includes(*e.actor) {
				e = e.previous
			}
			if e != nil || at.chmod != nil && (actor == "" || actor.Includes(*at.chmod.actor)) {
				paths = append(paths, path)
			}
		}
	})
	slices.Sort(paths)
	return paths, err
}

// First returns the first change of a sequence.
func First(changes iter.Seq[Change]) (Change, bool) {
	for c := range changes {
		return c, true
	}
	return Change{}, false
}

// ChangedByAgent reports whether any agent has changed path.
func (s *Store) ChangedByAgent(path string) bool {
	var e *entry
	_ = s.reading(path, func(x *index) {
		if at := x.paths[path]; at != nil {
			e = at.change
		}
	})
	for e != nil && !e.actor.IsAgent() {
		e = e.previous
	}
	return e != nil
}
