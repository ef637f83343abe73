package sessionlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrBusy means that another process is writing the session.
var ErrBusy = errors.New("another process is writing this session")

// file is the disk side of a Log. A new one appears with its first batch.
type file struct {
	disk   disk
	path   string
	header []byte // the first line, until it is written
	lock   *flock.Flock
	f      handle
	size   int64
	synced int64 // how much of it this process has synced
}

func (f *file) beside(name string) string { return filepath.Join(filepath.Dir(f.path), name) }

// acquire locks a side file, since the log itself is renamed into place. The
// kernel drops the lock when its holder dies.
func (f *file) acquire() error {
	f.lock = flock.New(f.beside("session.lock"))
	locked, err := f.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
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
		return errors.Join(err, f.f.Truncate(f.size))
	}
	f.size += int64(n)
	return nil
}

// create publishes the header and first batch as one, so no reader finds a log without a header.
func (f *file) create(data []byte) error {
	if err := f.disk.mkdirAll(filepath.Dir(f.path)); err != nil {
		return err
	}
	if err := f.acquire(); err != nil {
		return err
	}
	if _, err := os.Lstat(f.path); err == nil {
		return fmt.Errorf("%s: %w", f.path, os.ErrExist)
	}
	if err := writeWhole(f.disk, f.beside(stagedName), f.path, data, false); err != nil {
		return err
	}
	return f.open(int64(len(data)))
}

func (f *file) open(size int64) (err error) {
	f.size = size
	f.f, err = f.disk.open(f.path, 0)
	return err
}

// reopen prepares an existing log for appending. A torn end is moved to a side file, not dropped.
func (f *file) reopen(s *Snapshot) error {
	if err := f.open(int64(s.intact)); err != nil || !s.Torn() {
		return err
	}
	if err := writeWhole(f.disk, f.beside(stagedName), f.beside("torn-"+NewID()), s.torn, true); err != nil {
		return err
	}
	if err := f.f.Truncate(f.size); err != nil || len(s.salvaged) == 0 {
		return err
	}
	return f.append(s.salvaged)
}

func (f *file) sync() error {
	if f.synced == f.size {
		return nil
	}
	if err := f.f.Sync(); err != nil {
		f.rewriteUnsynced()
		return err
	}
	// The first sync also covers the folders. That holds after a resume too, since the process that made them may have
	// died before it synced them.
	if f.synced == 0 {
		const folders = 4 // of the session, the project, the store and its parent
		dir := f.path
		for range folders {
			dir = filepath.Dir(dir)
			if err := f.disk.syncDir(dir); err != nil {
				return err
			}
		}
	}
	f.synced = f.size
	return nil
}

// rewriteUnsynced follows a failed sync, after which Linux counts the pages as written. The
// next process to sync would otherwise succeed, and leave a hole in the middle of the log.
func (f *file) rewriteUnsynced() {
	unsynced := make([]byte, f.size-f.synced)
	if _, err := f.f.ReadAt(unsynced, f.synced); err == nil {
		_, _ = f.f.WriteAt(unsynced, f.synced) // the sync's error is the one to report
	}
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
