package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/guard/config"
	"github.com/dshfs/dshfs/publish"
)

const (
	// Dir is the state folder, at the root of a workspace.
	Dir = ".dshfs"
	// Format is the version of everything under Dir.
	Format = "1"

	maxUnwritten = 1 << 20
)

// Store is the history of one workspace. Several processes may have it open.
type Store struct {
	// lease is how long the lock is kept once taken. It spares a busy daemon
	// the system calls of locking and of looking for others' changes.
	lease time.Duration
	spool spool

	state  *publish.Root
	budget config.History
	lock   *os.File // locked by whoever appends

	mu       sync.Mutex
	leased   bool
	segments []*segment // oldest first; never empty
	index    *index     // nil until needed
	decoded  map[ID]Change
	// unwritten is lines that could not be appended yet.
	unwritten []byte
}

// Open opens the history in the folder state, and sets up an empty one.
func Open(state *publish.Root, budget config.History) (*Store, error) {
	lock, err := state.Open("lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Store{state: state, budget: budget, lock: lock, decoded: map[ID]Change{}}
	err = s.exclusively(func(bool) error {
		if err := s.checkFormat(); err != nil {
			return err
		}
		if err := s.openSegments(); err != nil {
			return err
		}
		s.dropOldest()
		return nil
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// checkFormat refuses state from a later dshfs before anything in it is changed.
func (s *Store) checkFormat() error {
	format, err := s.state.ReadFile("format", 64)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	found := strings.TrimSpace(string(format))
	if found != "" && found != Format {
		return fmt.Errorf("%s has format %q, and this dshfs reads format %s: upgrade dshfs", Dir, found, Format)
	}
	for _, dir := range []string{"history", "conflicts", "staging"} {
		if err := s.state.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if found != "" {
		return nil
	}
	return errors.Join(s.writeFile(".gitignore", []byte("*\n")), s.writeFile("format", []byte(Format+"\n")))
}

// writeFile puts a small file in place whole.
func (s *Store) writeFile(name string, data []byte) error {
	file, err := s.state.Open(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = s.state.Remove(name + ".new")
		return err
	}
	return s.state.Rename(name+".new", name)
}

// Close releases the files.
func (s *Store) Close() {
	s.packSpool()
	s.spool.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range s.segments {
		segment.close()
	}
	s.lock.Close()
}

// exclusively runs do with other goroutines and processes shut out. It is told
// whether another process may have had the lock since the last time.
func (s *Store) exclusively(do func(shared bool) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leased {
		return do(false)
	}
	if err := lockFile(s.lock); err != nil {
		return err
	}
	if s.leased = s.lease > 0; s.leased {
		time.AfterFunc(s.lease, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.unlock()
		})
	} else {
		defer s.unlock()
	}
	return do(true)
}

func (s *Store) unlock() {
	s.leased = false
	_ = unlockFile(s.lock) // fails only once it is closed
}

// extend runs do on the newest segment, which may first have to be started.
func (s *Store) extend(do func(*segment) error) error {
	return s.exclusively(func(shared bool) (err error) {
		if shared {
			err = s.newest().measure()
		}
		if err == nil && (shared || s.isFull(s.newest())) {
			err = s.rotate()
		}
		if err != nil {
			return err
		}
		return do(s.newest())
	})
}

// Append records changes, all in one write.
func (s *Store) Append(changes ...Change) error {
	var lines []byte
	for _, change := range changes {
		var err error
		if lines, err = encode(lines, change); err != nil {
			return err
		}
	}
	return s.extend(func(newest *segment) (err error) {
		// The change has been made, so a record that the disk refuses is tried again, now and with the next.
		s.unwritten = append(s.unwritten, lines...)
		if err = newest.appendLines(s.unwritten); err != nil {
			err = newest.appendLines(s.unwritten)
		}
		if err == nil || len(s.unwritten) > maxUnwritten {
			s.unwritten = nil
		}
		return err
	})
}

// Reserve makes sure that the journal has room, so that a change that is
// allowed to happen can be recorded afterwards even if it fills the disk.
func (s *Store) Reserve() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest().reserve()
}

// Usage describes a store.
type Usage struct {
	Bytes            int64
	Changes, Damaged int
}

// Usage reads the whole journal if it has not been read yet.
func (s *Store) Usage() (usage Usage, err error) {
	err = s.reading("", func(index *index) {
		usage.Changes, usage.Damaged = len(index.all), index.damaged
		for _, segment := range s.segments {
			usage.Bytes += segment.size()
		}
	})
	spool, _ := s.state.Stat(spoolFile)
	usage.Bytes += spool.Size
	return usage, err
}
