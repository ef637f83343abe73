package sessionlog

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// Store is a folder of sessions: Root/<project>/<id>/session.jsonl[.zstd].
type Store struct {
	Root  string
	Plain bool // write new logs without compression
}

// Create starts a session, filling in the header's type, time and, if empty, id.
// Nothing reaches the disk before the first event does.
func (s Store) Create(h Header) (*Log, error) {
	h.Type = "session"
	h.Version = FormatVersion
	h.CreatedAt = time.Now().UnixMilli()
	if h.ID == "" {
		h.ID = "session-" + NewID()
	}
	line, err := Marshal(h)
	if err != nil {
		return nil, err
	}
	name := compressedName
	if s.Plain {
		name = plainName
	}
	path := filepath.Join(s.Root, projectDir(h.Cwd), idDir(h.ID), name)
	return &Log{Header: h, file: &file{disk: realDisk{}, path: path, header: append(line, '\n')}}, nil
}

// Resume opens a log for writing, and repairs what a crash left unfinished.
func Resume(path string) (*Log, error) { return resume(realDisk{}, path) }

func resume(d disk, path string) (*Log, error) {
	f := &file{disk: d, path: path}
	if err := f.acquire(); err != nil {
		return nil, err
	}
	snap, err := Load(path)
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	if err := f.reopen(snap); err != nil {
		return nil, errors.Join(cannotWrite(err), f.close())
	}
	log := &Log{Header: snap.Header, Past: snap.Events, state: snap.State, file: f}
	if err := log.seal(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

// Whole asks Fork for every event. A turn that is still open ends as interrupted in the copy.
const Whole = -1

// Fork starts a session with the parent's events up to and including boundary,
// which may not be inside a turn.
func (s Store) Fork(parent *Snapshot, boundary int) (*Log, error) {
	seed := parent.Events
	if boundary != Whole {
		if boundary < 0 || boundary >= len(seed) {
			return nil, fmt.Errorf("INVALID_BOUNDARY: the session has events 0 to %d", len(seed)-1)
		}
		seed = seed[:boundary+1]
		for _, e := range slices.Backward(seed) {
			if e.Type == TurnEnd {
				break
			}
			if e.Type == TurnStart {
				return nil, fmt.Errorf("OPEN_TURN: event %d is inside the turn that event %d starts", boundary, e.Seq)
			}
		}
	}
	h := parent.Header
	return s.seeded(Header{Cwd: h.Cwd, AgentPreset: h.AgentPreset, ParentSession: h.ID}, seed)
}

// seeded starts a session whose first events are those of another.
func (s Store) seeded(h Header, seed []Event) (*Log, error) {
	h.SeedLength = len(seed)
	log, err := s.Create(h)
	if err != nil {
		return nil, err
	}
	log.Past = seed
	log.mu.Lock()
	for i := 0; i < len(seed) && err == nil; i++ {
		err = log.record(seed[i])
	}
	log.mu.Unlock()
	if err == nil {
		err = log.seal()
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}
