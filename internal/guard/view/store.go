package view

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/dshfs/dshfs/identity"
)

// format is the version of everything in the store. It names the store's folder, so that
// two versions of dshfs never read each other's.
const format = "v1"

// Entries that no view is using are removed, oldest first, beyond these limits.
const (
	MaxBytes = 2 << 30
	maxAge   = 7 * 24 * time.Hour
	// alwaysKept spares the last view's base and copy, so that a project over MaxBytes still starts warm.
	alwaysKept = 2
)

// The kinds of entry.
const (
	baseKind    = "base"
	copyKind    = "copy"
	scratchKind = "run"
)

// store is a folder of entries named CHECKOUT-KIND-RANDOM. It is private to the user, since it
// has copies of files such as .env.
type store struct {
	dir string
	// checkout is a hash of the checkout's path.
	checkout string
}

// storeDirs lists the places for a store, best first. A sandbox may leave only one of them writable. dsh's sandbox
// allows its own cache folder, which is the second, and some allow nothing but the checkout, which has the last.
func storeDirs(top string) (dirs []string) {
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = []string{filepath.Join(cache, "dshfs", "views", format), filepath.Join(cache, "dsh", "views", format)}
	}
	for _, parent := range append(tempDirs(), filepath.Join(top, ".git")) {
		dirs = append(dirs, filepath.Join(parent, "dshfs-views-"+strconv.Itoa(os.Geteuid())+"-"+format))
	}
	return dirs
}

// tempDirs lists the folders for temporary files that exist here, each once.
func tempDirs() []string {
	dirs := []string{os.TempDir()}
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		if filepath.IsAbs(dir) && exists(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func checkoutID(top string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(top))) }

// openStore returns the first store that can be written to.
func openStore(top string) (*store, error) {
	var failures []error
	for _, dir := range storeDirs(top) {
		s := &store{dir: dir, checkout: checkoutID(top)}
		err := s.create(top)
		if err == nil {
			return s, nil
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("there is no folder to keep a view in: the cache folder, those for temporary files "+
		"and .git are all closed to writing here (%w): set TMPDIR to one that is open, outside the checkout",
		failures[0])
}

func (s *store) create(top string) error {
	resolved, err := identity.Resolve(top, s.dir)
	path, inside := identity.Within(top, resolved.Key)
	if err == nil && inside && !strings.HasPrefix(path, ".git/") {
		return fmt.Errorf("%s is inside the checkout", s.dir) // as when the home folder is a repository
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if !isPrivate(s.dir) {
		return fmt.Errorf("%s is not a private folder of this user", s.dir)
	}
	probe, err := os.OpenFile(s.mutex().Path(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return probe.Close()
}

// mutex returns the lock that is held to lock, make or remove an entry of the checkout. All checkouts share 256 lock
// files, so that those never need cleaning up.
func (s *store) mutex() *flock.Flock { return flock.New(filepath.Join(s.dir, "lock."+s.checkout[:2])) }

func (s *store) locked(do func() error) error {
	mutex := s.mutex()
	if err := mutex.Lock(); err != nil {
		return err
	}
	defer mutex.Close()
	return do()
}

// entries returns those whose names start with prefix, the last used first.
func (s *store) entries(prefix string) (found []*entry) {
	listing, _ := os.ReadDir(s.dir)
	for _, item := range listing {
		info, err := item.Info()
		isEntry := item.IsDir() && strings.Count(item.Name(), "-") == 2
		if err == nil && isEntry && strings.HasPrefix(item.Name(), prefix) {
			found = append(found, newEntry(filepath.Join(s.dir, item.Name()), info.ModTime()))
		}
	}
	slices.SortFunc(found, func(a, b *entry) int { return b.used.Compare(a.used) })
	return found
}

// take returns an entry of this kind, locked for the caller alone. It reuses an idle base or copy.
func (s *store) take(kind string) (e *entry, err error) {
	err = s.locked(func() error {
		e, err = s.idleOrNew(kind)
		return err
	})
	return e, err
}

// idleOrNew is take for a caller that holds the mutex.
func (s *store) idleOrNew(kind string) (*entry, error) {
	prefix := s.checkout + "-" + kind + "-"
	if kind != scratchKind {
		for _, e := range s.entries(prefix) {
			if e.tryLock() {
				return e, nil
			}
		}
	}
	dir, err := os.MkdirTemp(s.dir, prefix)
	if err != nil {
		return nil, err
	}
	e := newEntry(dir, time.Now())
	return e, e.lock.Lock()
}

// sweep removes what killed views left, and what is over the limits.
func (s *store) sweep() {
	var bytes int64
	kept := 0
	for _, e := range s.entries("") {
		size := e.size()
		fits := kept < alwaysKept || bytes+size <= MaxBytes
		if e.kind() != scratchKind && fits && time.Since(e.used) < maxAge {
			bytes += size
			kept++
			continue
		}
		s.removeIfIdle(e)
	}
}

// removeIfIdle does not wait for the mutex, whose holder may be checking out a large tree. The next sweep tries again.
func (s *store) removeIfIdle(e *entry) {
	// The entry may be another checkout's. Its name starts with that checkout's hash.
	mutex := (&store{dir: s.dir, checkout: filepath.Base(e.dir)}).mutex()
	defer mutex.Close()
	if locked, _ := mutex.TryLock(); !locked {
		return
	}
	if e.tryLock() {
		e.remove()
	}
}

// Usage is what the views of one checkout keep on disk.
type Usage struct {
	// Count is the number of trees that are kept. Bytes includes what running views have written.
	Count int
	Bytes int64
}

// UsageOf returns the usage of the checkout that dir is in. It is zero if that has no views.
func UsageOf(dir string) (usage Usage) {
	top := dir
	for !exists(filepath.Join(top, ".git")) && top != filepath.Dir(top) {
		top = filepath.Dir(top)
	}
	for _, dir := range storeDirs(top) {
		for _, e := range (&store{dir: dir}).entries(checkoutID(top)) {
			if e.kind() == scratchKind {
				usage.Bytes += diskUse(e.dir)
			} else {
				usage.Count++
				usage.Bytes += e.size()
			}
		}
	}
	return usage
}

// entry is a folder of the store. Whoever uses it holds its lock.
type entry struct {
	dir  string
	used time.Time
	lock *flock.Flock
}

// What an entry holds.
const (
	lockName = "lock"
	sizeName = "size"
	treeName = "tree"
)

func newEntry(dir string, used time.Time) *entry {
	return &entry{dir, used, flock.New(filepath.Join(dir, lockName))}
}

func (e *entry) path(names ...string) string { return filepath.Join(e.dir, filepath.Join(names...)) }

func (e *entry) kind() string { return strings.Split(filepath.Base(e.dir), "-")[1] }

func (e *entry) tryLock() bool {
	free, _ := e.lock.TryLock()
	return free
}

// release marks the entry as just used, and unlocks it.
func (e *entry) release() {
	_ = os.Chtimes(e.dir, time.Time{}, time.Now()) // at worst it is evicted early
	e.lock.Close()
}

func (e *entry) remove() {
	err := removeAll(e.dir)
	e.lock.Close()
	if err != nil { // Windows does not remove the lock while it is open
		_ = removeAll(e.dir) // the next sweep tries again
	}
}

// measure records the entry's size, which would take a sweep too long to find.
func (e *entry) measure() {
	// Without the file, size measures the entry itself.
	_ = os.WriteFile(e.path(sizeName), strconv.AppendInt(nil, diskUse(e.dir), 10), 0o600)
}

func (e *entry) size() int64 {
	text, _ := os.ReadFile(e.path(sizeName))
	size, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil && e.kind() != scratchKind {
		return diskUse(e.dir)
	}
	return size
}

// diskUse counts whole blocks, since most files in a checkout are smaller than one.
func diskUse(dir string) (bytes int64) {
	const block = 4096
	_ = filepath.WalkDir(dir, func(_ string, item fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := item.Info(); err == nil {
			bytes += (info.Size() + block - 1) / block * block
		}
		return nil
	})
	return bytes
}

// removeAll also removes folders without write permission, such as Go's module cache and overlayfs's own.
func removeAll(name string) error {
	if err := os.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(name, func(name string, item fs.DirEntry, err error) error {
		if err == nil && item.IsDir() {
			_ = os.Chmod(name, 0o700) // RemoveAll reports a failure
		}
		return nil
	})
	return os.RemoveAll(name)
}
