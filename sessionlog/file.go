package sessionlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// ErrBusy means that another process is writing the session.
var ErrBusy = errors.New("another process is writing this session")

// file is the disk side of a Log. A new one appears with its first batch.
type file struct {
	path   string
	header []byte // the first line, until it is written
	lock   *flock.Flock
	f      *os.File
	size   int64
	dirty  bool     // written since the last sync
	fresh  []string // folders whose new entries are not yet synced
}

// acquire locks a side file, since the log itself is renamed into place. The
// kernel drops the lock when its holder dies.
func (f *file) acquire() error {
	f.lock = flock.New(filepath.Join(filepath.Dir(f.path), "session.lock"))
	if ok, err := f.lock.TryLock(); err != nil {
		return err
	} else if !ok {
		return fmt.Errorf("%s: %w", filepath.Dir(f.path), ErrBusy)
	}
	return nil
}

func (f *file) frame(lines []byte) []byte {
	if compressed(f.path) {
		return compressor().EncodeAll(lines, nil)
	}
	return lines
}

func (f *file) append(lines []byte) error {
	if f.f == nil {
		return f.create(append(f.frame(f.header), f.frame(lines)...))
	}
	n, err := f.f.WriteAt(f.frame(lines), f.size)
	if err != nil {
		return errors.Join(fmt.Errorf("session log: %w", err), f.f.Truncate(f.size))
	}
	f.size += int64(n)
	f.dirty = true
	return nil
}

// create publishes the header and first batch as one, so no reader finds a log without a header.
func (f *file) create(data []byte) error {
	dir := filepath.Dir(f.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("session log: %w", err)
	}
	if err := f.acquire(); err != nil {
		return err
	}
	if _, err := os.Lstat(f.path); err == nil {
		return fmt.Errorf("session log %s: %w", f.path, os.ErrExist)
	}
	staged := filepath.Join(dir, "session.new")
	if err := os.WriteFile(staged, data, 0o600); err != nil {
		return fmt.Errorf("session log: %w", err)
	}
	if err := os.Rename(staged, f.path); err != nil {
		return err
	}
	project := filepath.Dir(dir)
	f.dirty, f.fresh = true, []string{dir, project, filepath.Dir(project)}
	return f.open(int64(len(data)))
}

func (f *file) open(size int64) (err error) {
	f.size = size
	f.f, err = os.OpenFile(f.path, os.O_WRONLY, 0)
	return err
}

// reopen prepares an existing log for appending. A torn end is moved to a side file, not dropped.
func (f *file) reopen(s *Snapshot) error {
	if err := f.open(int64(s.sound)); err != nil || !s.Torn() {
		return err
	}
	kept := filepath.Join(filepath.Dir(f.path), "torn-"+NewID())
	if err := os.WriteFile(kept, s.torn, 0o600); err != nil {
		return err
	}
	if err := f.f.Truncate(f.size); err != nil || len(s.salvaged) == 0 {
		return err
	}
	return f.append(s.salvaged)
}

func (f *file) sync() error {
	if !f.dirty {
		return nil
	}
	err := f.f.Sync()
	for _, dir := range f.fresh {
		err = errors.Join(err, syncDir(dir))
	}
	f.dirty, f.fresh = false, nil
	return err
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and journals the entry anyway
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f *file) close() (err error) {
	if f.f != nil {
		err = f.f.Close()
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	return err
}
