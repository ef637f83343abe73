package history

import (
	"crypto/cipher"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/publish"
)

const (
	// Dir is the state folder, at the root of a workspace.
	Dir = ".dshfs"
	// Format is the version of everything under Dir.
	Format = "2"

	// The length of generationFile grows whenever a process adds, replaces or removes a file that others may have
	// open. So one lseek tells them whether they must list the folder again.
	generationFile = "history/generation"

	// The extensions of the numbered files. A pack's table is stored as N.index; it has nothing to do with the type
	// index.
	journalKind, packKind, tableKind = "journal", "blobs", "index"

	// Space is freed one journal or pack at a time, so each is limited to a small part of the budget.
	filesPerBudget = 16
	maxFileSize    = 256 << 20
)

// Store is the history of one workspace. Several processes may have it open.
type Store struct {
	// lease is how long the flock is kept once taken. It spares a busy daemon the system calls of locking and of
	// looking for others' changes. It is zero unless this process is the daemon.
	lease       time.Duration
	spool       spool
	maintenance maintenance

	state          *publish.Root
	budget         config.History
	space          func() (free, total int64)
	lock           *os.File // locked by whoever appends
	generationFile *os.File
	usesUserKey    bool
	userKey        cipher.AEAD // nil until there is one; guarded by mu
	keys           atomic.Pointer[keyring]

	mu         sync.Mutex
	leased     bool              // the flock is held until a timer releases it
	generation int64             // when journals and packs were listed, or -1 to have them listed again
	journals   []*journal        // oldest first; never empty
	packs      []*pack           // likewise
	index      *index            // nil until needed
	decoded    map[*entry]Change // a cache of the records that have been read
	// waiting has the refusals of the unresolved conflicts by path. It is nil until needed.
	waiting map[string][]Change
	// unwritten has the lines that could not be appended yet.
	unwritten []byte
}

// Open opens the history in the folder state, and sets up an empty one.
func Open(state *publish.Root, budget config.History) (*Store, error) {
	return openStore(state, budget, true)
}

// OpenWithoutUserKey is Open, but stores the workspace's key unencrypted. It is for a state folder that the user's
// key would not protect: one that is in no checkout, or whose checkout contains the home folder, and so that key.
func OpenWithoutUserKey(state *publish.Root, budget config.History) (*Store, error) {
	return openStore(state, budget, false)
}

func openStore(state *publish.Root, budget config.History, usesUserKey bool) (*Store, error) {
	lock, err := state.Open("lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Store{
		state: state, budget: budget, usesUserKey: usesUserKey, space: state.Space, lock: lock,
		generation: -1, decoded: map[*entry]Change{},
	}
	if err = s.exclusively(func(bool) error { return s.setUp() }); err != nil {
		s.closeFiles()
		return nil, err
	}
	s.maintenance.running.Lock()
	defer s.maintenance.running.Unlock()
	// Migrating and trimming both fail on a full disk. History can be read without them, and the next Open tries
	// again.
	_ = s.migrate()
	if s.hasExpired() {
		_ = s.trim()
	}
	return s, nil
}

// setUp creates what is missing in the state folder. It first checks the format, so that a folder from a later dshfs
// is left untouched.
func (s *Store) setUp() error {
	format, err := s.state.ReadFile("format", 64)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	found := strings.TrimSpace(string(format))
	if found != "" && found != firstFormat && found != Format {
		return fmt.Errorf("%s has format %q, and this dshfs reads format %s: upgrade dshfs", Dir, found, Format)
	}
	for _, dir := range []string{"history", "conflicts", "staging"} {
		if err := s.state.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	switch found {
	case "":
		err = errors.Join(s.writeFile(".gitignore", []byte("*\n")), s.writeFile("format", []byte(Format+"\n")))
	case firstFormat:
		err = s.raiseFormat()
	default:
		err = nil
	}
	if err != nil {
		return err
	}
	if s.generationFile, err = s.state.Open(generationFile, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	return s.refresh()
}

// writeFile puts a small file in place whole.
func (s *Store) writeFile(name string, data []byte) error { return s.replaceFile(name, data, false) }

// replaceFile is writeFile. If durable is set, a power cut leaves the old content or the new, and never an empty file.
func (s *Store) replaceFile(name string, data []byte, durable bool) error {
	file, err := s.state.Open(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = s.state.Remove(name + ".new")
		return err
	}
	return s.state.Rename(name+".new", name)
}

// Close packs the spool and the moved files, so that nothing stays unencrypted, and releases the files.
func (s *Store) Close() {
	s.packSpool()
	s.spool.close()
	s.stopMaintenance()
	s.closeFiles()
}

func (s *Store) closeFiles() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.journals {
		j.file.Close()
	}
	for _, p := range s.packs {
		p.close()
	}
	s.generationFile.Close()
	s.lock.Close()
}

// exclusively runs do with the lock. The argument of do is true if another process may have had the lock since this
// one last did.
func (s *Store) exclusively(do func(shared bool) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leased {
		return do(false)
	}
	if err := lockFile(s.lock); err != nil {
		return err
	}
	s.leased = s.lease > 0
	if s.leased {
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

// locked runs do with the lock, after catching up with what other processes have changed.
func (s *Store) locked(do func() error) error {
	return s.exclusively(func(shared bool) error {
		if shared || s.generation < 0 {
			if err := s.refresh(); err != nil {
				return err
			}
		}
		return do()
	})
}

// tryRefresh catches up with what other processes have changed. If that fails, the caller goes on with what is
// known.
func (s *Store) tryRefresh() { _ = s.locked(func() error { return nil }) }

// refresh catches up with other processes. While the generation is the same, they can only have appended to the
// newest journal and pack. It needs the lock.
func (s *Store) refresh() error {
	generation, err := s.generationFile.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if generation == s.generation {
		return errors.Join(s.newestJournal().readSize(), s.newestPack().readSize())
	}
	s.generation = -1 // until all has been read
	s.waiting = nil
	entries, err := s.state.ReadDir("history")
	if err != nil {
		return err
	}
	err = errors.Join(s.loadKeys(), s.openJournals(numbersOf(entries, journalKind, 1)), s.openPacks(entries))
	if err != nil {
		return err
	}
	s.generation = generation
	return nil
}

// bumpGeneration tells other processes to list the folder again. Call it before changing the files: if we were
// killed between a change and this call, the others would never learn of that change.
func (s *Store) bumpGeneration() error {
	if err := s.generationFile.Truncate(s.generation + 1); err != nil {
		return err
	}
	s.generation++
	return nil
}

// restructure runs a step that adds, replaces or removes journals or packs. It needs the lock.
func (s *Store) restructure(step func() error) error {
	err := s.bumpGeneration()
	if err == nil {
		err = step()
	}
	s.generation = -1
	return errors.Join(err, s.refresh())
}

// createNumbered starts a journal or a pack, by creating an empty file of each kind. It needs the lock.
func (s *Store) createNumbered(number uint32, kinds ...string) error {
	return s.restructure(func() error {
		for _, kind := range kinds {
			file, err := s.state.Open(numberedFile(number, kind), os.O_RDWR|os.O_CREATE, 0o600)
			if err != nil {
				return err
			}
			file.Close()
		}
		return nil
	})
}

// fileSize is the size at which a journal or a pack is ended, and the next one started.
func (s *Store) fileSize() int64 { return min(int64(s.budget.MaxSize)/filesPerBudget, maxFileSize) }

func numberedFile(number uint32, kind string) string {
	return fmt.Sprintf("history/%06d.%s", number, kind)
}

// numbersOf returns, sorted, the numbers of the files of one kind. If there are none, it returns fallback.
func numbersOf(entries []fs.DirEntry, kind string, fallback ...uint32) (numbers []uint32) {
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), "."+kind); ok {
			if number, err := strconv.ParseUint(name, 10, 32); err == nil {
				numbers = append(numbers, uint32(number))
			}
		}
	}
	if len(numbers) == 0 {
		return fallback
	}
	slices.Sort(numbers)
	return numbers
}

// isStillAt reports whether an open file is still the one with that name, and has not been replaced.
func (s *Store) isStillAt(file *os.File, name string) bool {
	open, err := publish.Stat(file)
	there, _ := s.state.Stat(name)
	return err == nil && open.SameInode(there.Version)
}
