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

// maxDecoded bounds the cache of decoded records.
const maxDecoded = 4096

// The index finds these fields by searching a line for them, without parsing it. They cannot match inside a path or
// a JSON string, where the quotes would be escaped.
var lossesKey, bringsPastKey = []byte(`,"losses":[{"`), []byte(`,"bringsPast":true`)

// index finds changes by path. It is rebuilt from the journal, never stored.
type index struct {
	// only, if set, is the one path that is indexed: a command that asks about
	// one file need not parse the others' lines.
	only string
	// incomplete is set if that file was renamed from another path, whose records are needed too.
	incomplete bool

	all        []*entry // every record but the chmods, oldest first
	refused    []*entry // the refusals
	withLosses []*entry // the changes that removed others' work
	paths      map[string]*chains
	actors     map[string]*identity.Actor // so that all entries of an actor share one string
	damaged    int                        // counts the lines that were skipped
}

// chains holds the newest change, refusal and chmod of one path.
type chains struct{ change, refusal, chmod *entry }

// entry locates one record, and links to the previous one in its chain. It is immutable, so a chain can be walked
// without the lock.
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
			x.withLosses = append(x.withLosses, e)
		}
		at := x.paths[string(h.path)]
		if at == nil {
			at = &chains{}
			x.paths[string(h.path)] = at
		}
		continuesSource := Op(h.op) == MoveIn && (at.change == nil || bytes.Contains(line, bringsPastKey))
		x.incomplete = x.incomplete || x.only != "" && continuesSource
		switch source := x.paths[string(h.other)]; {
		case Op(h.op) == Refuse:
			e.previous, at.refusal = at.refusal, e
			x.refused = append(x.refused, e)
		case Op(h.op) == Chmod:
			e.previous, at.chmod = at.chmod, e
		case continuesSource && source != nil:
			// The file's history goes on from the records under its old name.
			e.previous, at.change = source.change, e
		default:
			e.previous, at.change = at.change, e
		}
	}
}

// withIndex runs do with the lock, on an index of every change recorded so far. If path is set, that index may cover
// only this path.
func (s *Store) withIndex(path string, do func(*index)) error {
	return s.locked(func() error {
		if s.index == nil && s.lease == 0 {
			s.resetIndex(path) // a command may well ask about one file only, whereas the daemon will ask about all
		}
		for {
			if s.index == nil || !s.index.covers(path) {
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

// covers reports whether x can answer a question about path, or about all paths if that is empty.
func (x *index) covers(path string) bool { return x.only == "" || x.only == path && !x.incomplete }

func (s *Store) resetIndex(only string) {
	clear(s.decoded)
	s.index = &index{only: only, paths: map[string]*chains{}, actors: map[string]*identity.Actor{}}
	for _, j := range s.journals {
		j.indexed = 0
	}
}

// load indexes the lines of j that are not indexed yet.
func (x *index) load(j *journal) error {
	var buffer []byte
	for size := int64(256 << 10); j.indexed < j.size; {
		unread := j.size - j.indexed
		buffer = slices.Grow(buffer[:0], int(min(size, unread)))[:min(size, unread)]
		if _, err := j.file.ReadAt(buffer, j.indexed); err != nil {
			return err
		}
		switch end := bytes.LastIndexByte(buffer, '\n'); {
		case end >= 0:
			x.add(j, buffer[:end+1])
		case size >= unread:
			return nil // a torn last line, which the next append will end
		default:
			size *= 2 // one line is longer than the buffer
		}
	}
	return nil
}

// readRecord decodes the line that starts at offset.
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

// change reads the record of an entry. It returns false if that cannot be read.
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
	s.decryptLosses(&c)
	s.decoded[e] = c
	return c, true
}

// chain iterates over the one of path's chains that pick selects, newest first.
func (s *Store) chain(path string, pick func(*chains) *entry) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var e *entry
		_ = s.withIndex(path, func(x *index) { // on failure the chain is empty; Usage reports the error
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
	return s.list("", func(x *index) []*entry { return x.withLosses })
}

func (s *Store) list(actor identity.Actor, pick func(*index) []*entry) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var all []*entry
		_ = s.withIndex("", func(x *index) { all = pick(x) })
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
	err = s.withIndex("", func(x *index) {
		for path, at := range x.paths {
			e := at.change
			for e != nil && actor != "" && !actor.Includes(*e.actor) {
				e = e.previous
			}
			changedMode := at.chmod != nil && (actor == "" || actor.Includes(*at.chmod.actor))
			if e != nil || changedMode {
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
	_ = s.withIndex(path, func(x *index) {
		if at := x.paths[path]; at != nil {
			e = at.change
		}
	})
	for e != nil && !e.actor.IsAgent() {
		e = e.previous
	}
	return e != nil
}
