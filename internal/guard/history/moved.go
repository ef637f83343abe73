package history

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// A file that leaves its path unread is kept by moving its inode here. That takes neither time nor free space.
// It is packed later, away from any request.

const movedDir = "history/moved"

// movedFile is one that is not packed yet.
type movedFile struct {
	key Hash
	// size is the disk space that it takes.
	size int64
	stat identity.Stat
}

func movedName(key Hash) string { return path.Join(movedDir, hex.EncodeToString(key[:])) }

// Move keeps a file that is about to be removed or replaced. link must give it another name, which is relative
// to the state folder. Call the result if the file stays where it is after all.
func (s *Store) Move(state State, link func(name string) error) (undo func(), err error) {
	name := movedName(state.key())
	if err = link(name); errors.Is(err, fs.ErrNotExist) {
		if err = s.state.MkdirAll(movedDir, 0o700); err == nil {
			err = link(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return func() {}, nil
	} else if err != nil {
		return nil, err
	}
	// On a full disk, whoever removes a large file wants the space, and at once.
	if size := s.state.Allocated(name); size > s.roomOnDisk(size) {
		return nil, errors.Join(syscall.ENOSPC, s.state.Remove(name))
	}
	s.grew(0)
	return func() { _ = s.state.Remove(name) }, nil
}

// Copy keeps a file that cannot be moved: it has another hard link, through which it can still be changed, or is on another disk.
func (s *Store) Copy(state State, file *os.File) error {
	// Until its record is there, a trim would take the parts for content that nobody needs.
	s.upkeep.running.Lock()
	s.upkeep.copying.Add(1)
	s.upkeep.running.Unlock()
	defer time.AfterFunc(upkeepDelay, func() { s.upkeep.copying.Add(-1) })
	defer s.grew(0)
	return s.packFile(state.key(), file, state.Version.Size)
}

// PackMoved packs the moved files now. One that the disk has no room for stays as it is.
func (s *Store) PackMoved() (err error) {
	s.upkeep.packing.Lock()
	defer s.upkeep.packing.Unlock()
	for _, file := range s.movedFiles() {
		if failure := s.packMoved(file); !IsDiskFull(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// IsDiskFull reports whether err is for want of space.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func (s *Store) movedFiles() (files []movedFile) {
	entries, _ := s.state.ReadDir(movedDir) // it is made at first need
	for _, entry := range entries {
		var file movedFile
		if file.key.UnmarshalText([]byte(entry.Name())) != nil {
			continue
		}
		name := movedName(file.key)
		file.stat, _ = s.state.Stat(name)
		if file.stat.Exists() {
			file.size = s.state.Allocated(name)
			files = append(files, file)
		}
	}
	return files
}

// justMoved reports whether the file's record may be yet to come.
func (f movedFile) justMoved() bool { return time.Since(time.Unix(0, f.stat.CtimeNs)) < time.Minute }

func (s *Store) openMoved(key Hash) (*os.File, error) {
	name := movedName(key)
	file, err := s.state.Open(name, os.O_RDONLY, 0)
	if !errors.Is(err, fs.ErrPermission) {
		return file, err
	}
	// Removing a file needs no right to read it. The mode is in its record.
	if stat, _ := s.state.Stat(name); stat.Links != 1 || !stat.Mode.IsRegular() || os.Chmod(s.state.Path(name), 0o600) != nil {
		return nil, err
	}
	return s.state.Open(name, os.O_RDONLY, 0)
}

func readPart(file *os.File, n int, buffer []byte) ([]byte, error) {
	size, err := file.ReadAt(buffer, int64(n)*partSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:size], err
}

func (s *Store) movedPart(key Hash, n int) ([]byte, bool) {
	file, err := s.openMoved(key)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	stat, err := publish.Stat(file)
	if err != nil || n < 0 || int64(n) > stat.Size/partSize {
		return nil, false
	}
	part, err := readPart(file, n, make([]byte, min(partSize, stat.Size-int64(n)*partSize)))
	return part, err == nil
}

var zeroFrame = sync.OnceValue(func() []byte { return encoder().EncodeAll(make([]byte, partSize), nil) })

func (s *Store) packMoved(moved movedFile) error {
	file, err := s.openMoved(moved.key)
	if err != nil {
		return ignoreMissing(err) // another process has packed it
	}
	defer file.Close()
	if err := s.packFile(moved.key, file, moved.size); err != nil {
		return err
	}
	return ignoreMissing(s.state.Remove(movedName(moved.key)))
}

// packFile stores the first part last, so that content whose first part is in a pack is all there. It may take this much space.
func (s *Store) packFile(key Hash, file *os.File, space int64) error {
	stat, err := publish.Stat(file)
	if err != nil {
		return err
	}
	if free, total := s.space(); total > 0 && space > free/2 {
		return fmt.Errorf("history: %w", syscall.ENOSPC)
	}
	buffer := make([]byte, min(stat.Size, partSize))
	for n := int(max(stat.Size-1, 0) / partSize); n >= 0; n-- {
		var frame []byte
		if end := int64(n+1) * partSize; end <= stat.Size && publish.IsHole(file, end-partSize, end) {
			frame = zeroFrame()
		} else {
			part, err := readPart(file, n, buffer)
			if err != nil {
				return fmt.Errorf("history: %w", err)
			}
			frame = encoder().EncodeAll(part, nil)
		}
		if err := s.packFrame(partKey(key, n).short(), frame); err != nil {
			return err
		}
		s.upkeep.grown.Add(int64(len(frame)))
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
